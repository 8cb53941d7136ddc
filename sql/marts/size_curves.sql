-- One row per row of `best` that is a bandwidth at a known size. Rows that share `curve` differ only in size and entry.
create view size_curves as

select
    entry, machine, device, device_id, backend, platform, source, method, compute_units, mig, benchmark,
    lake.without_axis(params, 'size') as axes,
    timer,
    hash(benchmark, axes, timer) as curve,
    try_cast(params['size'] as bigint) as size_bytes,
    value as gb_s
from best
where split_part(benchmark, '.', 1) in ('transfer', 'memory', 'nccl') and unit = 'GB/s' and value > 0 and size_bytes > 0
    -- Some tools state no size, and are filed under our default one.
    and not coalesce(launch_shape like 'size is nominal%', false);
