-- One row per series that `peakflow check` watches: `standing`, without the machines and cards that are retired.
create view watched as

with retired as (
    select subject from notes where kind = 'retire' and in_force
),

flagged as materialized (
    select
        *,
        'machine ' || machine in (from retired) or 'device ' || device_id in (from retired) as is_retired,
        machine || ' ' || pci_address as slot
    from standing
)

select
    * exclude (is_retired, slot),
    -- What is measured, by whatever method.
    hash(device_id, backend, platform, source, benchmark, params, timer) as point,
    lake.peers(flagged, hash(benchmark, params, timer, unit)) as peers,
    method is distinct from first_value(method) over (
        partition by point order by lake.recency(date_is_guess, measured_at, run_id) desc
    ) as is_replaced
from flagged
where is_retired is not true
    -- A retired card that has died is known only by its slot.
    and not (benchmark = lake.discovery_benchmark() and coalesce(slot in (
        select slot from flagged group by slot
        having arg_max(coalesce(is_retired, false), lake.recency(date_is_guess, measured_at))
            filter (where benchmark <> lake.discovery_benchmark())
    ), false));
