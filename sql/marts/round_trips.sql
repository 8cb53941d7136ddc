-- One row per entry (device_id, backend, platform, source), library, product and memory mode: its latest
-- gemm.roundtrip, as times, set against the fastest mode.
create view round_trips as

with axes as (
    select *, unnest(gemm_axes(params)), lake.without_axis(params, 'memory') as product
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
    "order", trans_a, trans_b, lda, ldb, ldc, offset_a, offset_b, offset_c, alpha, beta, duration_s,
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
window modes as (partition by device_id, backend, platform, source, timer, method, product);
