-- The table `peer_members`: for each charted series, its peers. They are from the whole lake, charted or not.
-- At most `most_peers` of a group are sampled, a card of each machine first, so that no one machine sets the level.
create temp table peer_members as
with alike as (
    select series, benchmark, peers, machine, peer_rank(device_id, benchmark) as rank,
        series in (select series from charted) as is_charted
    from watched
    where not is_replaced
    qualify bool_or(is_charted) over (partition by peers)
)
select
    series, benchmark, peers, is_charted, rank >= 2 as is_slow,
    rank = min(rank) over (partition by peers)
        and row_number() over (partition by peers order by rank, turn, hash(series)) <= getvariable('most_peers')
        as is_sampled
from (select *, row_number() over (partition by peers, machine order by rank, hash(series)) as turn from alike)
qualify is_charted or is_sampled;

create temp table unread as
select series, benchmark from peer_members
where is_sampled and series not in (select series from charted union select series from searched)
