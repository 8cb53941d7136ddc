-- The table `charted`: the series whose history the page holds, about `$room` of them.
-- A reading is taken for all cards or none: first on each card's first back end, then on the others.
create temp table charted as
with candidates as (
    select series, e, r, best.benchmark, leads, headline,
        e > min(e) over (partition by best.device_id, r) as is_second
    from best join entries using (entry) join readings using (reading)
    where status <> 'unsupported' and not is_retired
),
blocks as (
    select r, is_second, count(*) as series,
        sum(count(*)) over (order by headline is null, not leads, is_second, headline, r) as so_far
    from candidates group by r, is_second, leads, headline
)
select series, e, r, benchmark
from candidates
semi join (from blocks where so_far <= $room or so_far = series) using (r, is_second)
