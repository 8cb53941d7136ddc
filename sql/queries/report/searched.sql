-- The table `searched`: the series of a large lake that are checked against their past.
-- These are the charted ones, and those whose latest row looks wrong.
create or replace temp table searched as
with watching as materialized (
    select series, benchmark, point, peers, device_id, source, status, measured_at, value, higher_is_better,
        coalesce($lags[list_position($parts, part_of(benchmark, params, part))], $other_lag) as least_lag
    from watched
),
usual as (
    select peers, median(value) as typical from watching where status = 'ok' group by peers
),
broken as (
    select point from watching where in_trouble(status) or (status <> 'ok' and peers in (select peers from usual))
),
lagging as (
    select series, benchmark
    from (
        select *, if(higher_is_better, value / typical, typical / value) as share
        from watching join usual using (peers)
    )
    where share < exp(-least_lag)
    order by share, series
    limit 2000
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
union from lagging
union from one_per_device
