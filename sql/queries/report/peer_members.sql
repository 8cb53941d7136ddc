-- The table `peer_members`: for each charted series, its peers. They are from the whole lake, charted or not.
-- At most `most_peers` of a group are sampled, a card of each machine first, so that no one machine sets the level.
create temp table peer_members as
select
    series, benchmark, peers,
    series in (select series from charted) as is_charted,
    row_number() over (partition by peers order by turn, hash(series)) <= getvariable('most_peers') as is_sampled
from (
    select series, benchmark, peers, row_number() over (partition by peers, machine order by hash(series)) as turn
    from watched
    where not is_replaced
    qualify bool_or(series in (select series from charted)) over (partition by peers)
)
qualify is_charted or is_sampled;

create temp table unread as
select series, benchmark from peer_members
where is_sampled and series not in (select series from charted union select series from searched)
