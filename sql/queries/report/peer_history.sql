-- One row per group of peers: its charted series, and the range of the peers' values on each day.
-- A card counts once a day. `outside` has the charted series that are not among the peers themselves.
with cards as (
    select peers, series, measured_at::date as day, max(measured_at) as last_at, arg_max(value, measured_at) as value
    from short_timeline join peer_members using (series)
    where value is not null and is_sampled
    group by all
),
days as (
    select peers, epoch(max(last_at))::bigint // 60 as minute, quantile_cont(value, [0.1, 0.5, 0.9]) as levels
    from cards group by peers, day
),
members as (
    select peers, list(series) filter (where is_charted) as series,
        coalesce(list(series) filter (where not is_sampled), []) as outside,
        bool_or(is_slow and is_sampled) as are_slow
    from peer_members group by peers having count(*) > 1
)
select * exclude (peers)
from members
join (select peers, count(distinct series) as cards from cards group by peers) using (peers)
join (
    select peers, list(minute order by minute) as minute,
        list([brief(level) for level in levels] order by minute) as levels
    from days group by peers
) using (peers)
