-- One row per card whose link had fewer lanes than its slot in every copy of its last run. An idle link may be narrow.
with runs as (
    select
        device_id, max(pcie_width) as lanes, max(pcie_slot_width) as slot_lanes, max(measured_at) as seen_at
    from checked
    where benchmark in ('transfer.h2d', 'transfer.d2h') and status = 'ok' and pcie_width > 0
    group by device_id, run
    qualify row_number() over (partition by device_id order by lake.recency(false, seen_at) desc) = 1
)

from runs where lanes < slot_lanes order by device_id
