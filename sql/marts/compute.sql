-- One row per row of `results` for compute.* and matrix.*, with the axes as columns.
create view compute as

select
    *,
    split_part(benchmark, '.', 2) as type,
    try_cast(params['width'] as integer) as width,
    params['accumulate'] as accumulate,
    params['format'] as format,
    params['instruction'] as instruction,
    try_cast(params['duration'] as bigint) as duration_s
from results
where benchmark like 'compute.%' or benchmark like 'matrix.%';
