-- The table `readings`: one row per reading that some device supports. `r` is its index in the page.
create temp table readings as
with counted as (
    select
        reading, min(rowid) as example, median(value) as typical,
        count(*) filter (where status <> 'unsupported') as entries
    from best
    where entry in (select entry from entries)
    group by reading
    having entries > 0
)
select
    -- Size comes last, so that the sizes of one kind of copy stay together.
    row_number() over (
        order by benchmark, list_sort([(axis[1] = 'size', axis) for axis in lake.axes_order(params)]), unit, timer
    ) - 1 as r,
    counted.reading, benchmark, params, unit, timer, higher_is_better,
    -- The reading that stands for its benchmark: the most widely measured, at a size that is past the caches.
    row_number() over (
        partition by benchmark
        order by entries desc, try_cast(params['size'] as bigint) desc,
            params['precision'] is distinct from 'fp32', -lake.score(typical, higher_is_better), counted.reading
    ) = 1 as leads,
    -- The benchmarks that people ask about first.
    if(leads, list_position([
        'compute.fp32', 'memory.read', 'transfer.h2d', 'matrix.fp16', 'transfer.d2h', 'gemm.kernel', 'compute.fp64',
        'launch.roundtrip'
    ], benchmark), null) as headline
from counted
join best on best.rowid = example;

from readings order by r
