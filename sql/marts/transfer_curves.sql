-- One row per entry and kind of copy: what its latest rates at all sizes say of the link.
create view transfer_curves as

with sized as (
    select *, try_cast(params['size'] as bigint) as size, lake.without_axis(params, 'size') as axes
    from best
    where benchmark in ('transfer.h2d', 'transfer.d2h', 'transfer.d2d') and unit = 'GB/s' and value > 0 and size > 0
),

curves as (
    select
        arg_max(machine, lake.recency(date_is_guess, measured_at)) as machine,
        min(device) as device,
        device_id, backend, platform, source, benchmark,
        axes as params,
        timer, method,
        list({'size': size, 'rate': value} order by size) as points,
        max(value) as peak
    from sized
    group by device_id, backend, platform, source, benchmark, axes, timer, method
),

crossings as (
    select
        *,
        list_position([point.rate >= peak / 2 for point in points], true) as crossing,
        points[crossing - 1] as below,
        points[crossing] as above,
        -- Smaller copies do not fill a link.
        points[-1].size >= 4 * 2 ** 20 as is_saturated
    from curves
)

select
    machine, device, device_id, backend, platform, source, benchmark,
    params['memory'] as memory,
    params['access'] as access,
    try_cast(params['blocking'] as boolean) as blocking,
    params, timer, method,
    len(points) as sizes,
    -- Up to a page, the bytes themselves take next to no time.
    if(points[1].size <= 4096, points[1].size / points[1].rate / 1000, null) as latency_us,
    if(is_saturated, peak, null) as peak_gb_s,
    -- A copy's time is a fixed cost plus one for each byte, so 1/rate is linear in 1/size between two points.
    if(is_saturated, round(1 / (
        1 / above.size
        + (1 / below.size - 1 / above.size) * (2 / peak - 1 / above.rate) / (1 / below.rate - 1 / above.rate)
    ))::bigint, null) as half_bandwidth_bytes
from crossings;
