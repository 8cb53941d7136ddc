-- The table `searched`: the series of a large lake that are checked against their past.
-- These are the charted ones, those whose latest row looks wrong, and all of a card that the page is evidence for.
create or replace temp table searched as
with watching as materialized (
    select series, benchmark, point, peers, device_id, source, status, measured_at, value, higher_is_better,
        part, coalesce($lags[list_position($parts, part)], $other_lag) as least_lag
    from (select * replace (part_of(benchmark, params, part) as part) from watched)
),
usual as (
    select peers, median(value) as typical from watching where status = 'ok' group by peers
),
broken as (
    select point from watching where in_trouble(status) or (status <> 'ok' and peers in (select peers from usual))
),
shares as materialized (
    select series, benchmark, device_id, part, least_lag, if(higher_is_better, value / typical, typical / value) as share
    from watching join usual using (peers)
),
lagging as (
    select series, benchmark from shares where share < exp(-least_lag) order by share, series limit 2000
),
-- The series of a part are evidence for one verdict. From a sample of them, it would get a wrong date and cause.
behind_together as (
    select series, benchmark
    from shares
    where (device_id, part) in (
        select (device_id, part) from shares group by device_id, part having median(share) < exp(-max(least_lag) / 2)
    ) or (device_id, part, benchmark) in (
        select (device_id, part, benchmark) from shares
        group by device_id, part, benchmark having median(share) < exp(-max(least_lag))
    )
),
-- Any one series shows whether its device has stopped reporting.
one_per_device as (
    select unnest(arg_max({'series': series, 'benchmark': benchmark}, lake.recency(false, measured_at, series)))
    from watching
    group by device_id, source
    having not bool_or(series in (select series from charted))
)
select series, benchmark from charted
union select series, benchmark from watching where point in (from broken)
union select series, benchmark from latest where benchmark = lake.discovery_benchmark()
union select series, benchmark from watching where list_contains(getvariable('only'), device_id)
union from lagging
union from behind_together
union from one_per_device
