-- The table `curve_points`: one row per entry, kind of copy or stream `c`, and size.
-- A curve has two sizes or more, all of one method.
create temp table curve_points as
select
    dense_rank() over (order by curve) - 1 as c, e, size_curves.benchmark, axes, timer, size_bytes, gb_s,
    dense_rank() over (order by alike) - 1 as model
from (
    select *, like_cards(device, compute_units, mig, backend, platform, source, method) as alike
    from size_curves
    qualify count(*) over (partition by curve, entry, method) > 1
) as size_curves
join entries using (entry);

select benchmark, axes as params, 'GB/s' as unit, timer from curve_points
where rowid in (select min(rowid) from curve_points group by c) order by c
