-- One row per entry (device_id, backend, platform, source), library, product and memory mode: its latest
-- gemm.roundtrip, as times, set against the fastest mode.
create view round_trips as

with axes as (
    select
        *,
        params['library'] as library,
        params['memory'] as memory,
        params['precision'] as precision,
        try_cast(params['m'] as bigint) as m,
        try_cast(params['n'] as bigint) as n,
        try_cast(params['k'] as bigint) as k,
        list_filter(map_entries(params), lambda axis: axis.key <> 'memory') as product
    from best
    where benchmark = 'gemm.roundtrip'
),

timed as (
    select
        *,
        -- In doubles, since the largest sides overflow a bigint.
        case when unit = 'GFLOP/s' and value > 0 then
            if(precision like 'complex%', 8, 2)::double * m * n * k / value / 1e6
        end as total_ms
    from axes
)

select
    machine, device, device_id, backend, platform, source, library, memory, precision, m, n, k,
    params['order'] as "order",
    params['trans_a'] as trans_a,
    params['trans_b'] as trans_b,
    try_cast(params['lda'] as bigint) as lda,
    try_cast(params['ldb'] as bigint) as ldb,
    try_cast(params['ldc'] as bigint) as ldc,
    try_cast(params['offset_a'] as bigint) as offset_a,
    try_cast(params['offset_b'] as bigint) as offset_b,
    try_cast(params['offset_c'] as bigint) as offset_c,
    -- Text, since they may be complex.
    params['alpha'] as alpha,
    params['beta'] as beta,
    try_cast(params['duration'] as bigint) as duration_s,
    status, reason, value, unit, noise_pct, total_ms,
    phases_us['allocate'] / 1000 as allocate_ms,
    phases_us['upload'] / 1000 as upload_ms,
    phases_us['multiply'] / 1000 as multiply_ms,
    phases_us['download'] / 1000 as download_ms,
    phases_us['release'] / 1000 as release_ms,
    -- What a perfect overlap of copies and product would leave.
    greatest(upload_ms, multiply_ms, download_ms) as floor_ms,
    total_ms / min(total_ms) over modes as slowdown,
    total_ms is not null and row_number() over (modes order by total_ms nulls last, memory) = 1 as is_fastest,
    run_id, measured_at, method
from timed
window modes as (partition by device_id, backend, platform, source, timer, product);
