-- One row per group of peers: its charted series, and the range of the group's values on each day.
-- A card counts once a day.
with cards as (
    select peers, measured_at::date as day, arg_max(value, measured_at) as value
    from short_timeline join peer_members using (series)
    where value is not null and is_sampled
    group by peers, day, series
),
days as (
    select peers, epoch(day)::bigint // 60 as minute, quantile_cont(value, [0.1, 0.5, 0.9]) as levels
    from cards group by all having count(*) > 1
)
select * exclude (peers)
from (select peers, list(series) as series from peer_members where is_charted group by peers)
join (
    select peers, list(minute order by minute) as minute,
        list([brief(level) for level in levels] order by minute) as levels
    from days group by peers
) using (peers)
