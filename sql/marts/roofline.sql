-- One row per entry and compute.* or matrix.* benchmark: its peak, the memory's, and where the two roofs meet.
create view roofline as

with readings as materialized (
    select * from best
),

streams as (
    select entry, value, try_cast(params['size'] as bigint) as size
    from readings
    where benchmark in ('memory.read', 'memory.write', 'memory.copy', 'memory.triad') and unit = 'GB/s'
        and status <> 'unsupported'
        -- Smaller ones measure a cache. Other tools state no size, and mean the device's memory.
        and coalesce(size >= 256 * 2 ** 20, true)
    qualify size is not distinct from max(size) over (partition by entry)
),

bandwidths as (
    select entry, max(value) as bandwidth_gb_s from streams where value > 0 group by entry
)

select
    machine, device, device_id, backend, platform, source, benchmark, params,
    value as peak,
    unit,
    bandwidth_gb_s,
    value / bandwidth_gb_s as ridge_ops_per_byte
from readings
join bandwidths using (entry)
where (benchmark like 'compute.%' or benchmark like 'matrix.%') and unit in ('GFLOP/s', 'GOP/s') and value > 0
qualify row_number() over (partition by entry, benchmark order by value desc, series) = 1;
