-- One row per charted reading and group of peers: the range of their values on each day.
-- A card counts once a day, with the series that it has in the tables.
with members as (
    select series, r, lake.peers(best, r) as peers from charted join best using (series)
),
cards as (
    select peers, measured_at::date as day, arg_max(value, measured_at) as value
    from short_timeline join members using (series)
    where value is not null
    group by peers, day, series
),
days as (
    select peers, epoch(day)::bigint // 60 as minute, quantile_cont(value, [0.1, 0.5, 0.9]) as levels
    from cards group by all having count(*) >= lake.least_peers()
)
select * exclude (peers)
from (select peers, any_value(r) as r, list(series) as series from members group by peers)
join (
    select peers, list(minute order by minute) as minute,
        list([brief(level) for level in levels] order by minute) as levels
    from days group by peers
) using (peers)
