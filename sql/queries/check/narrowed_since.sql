-- One row per card of `$cards`, which now have `$lanes`: its first copy since it last had more.
with copies as (
    select device_id, measured_at, pcie_width > $lanes[list_position($cards, device_id)] as is_wider
    from results
    where benchmark in ('transfer.h2d', 'transfer.d2h') and status = 'ok' and pcie_width > 0
        and list_contains($cards, device_id)
),

wide as (
    select device_id, max(measured_at) filter (where is_wider) as wide_at from copies group by device_id
)

select device_id, min(measured_at) as since
from copies join wide using (device_id)
where (measured_at <= wide_at) is not true
group by device_id
