-- One row per series as it is now: `latest`, corrected by what discovery has found since.
-- The rows of a card that has died turn into failures. The discovery row goes once its slot works again.
create macro standing_as_of(as_of, per_driver := false) as table

with past as not materialized (from latest_as_of(as_of, per_driver := per_driver)),

-- The present is read from `latest`, which a connection may have stored as a table.
newest as materialized (from query_table(if(as_of is null and not per_driver, 'main.latest', 'past'))),

measurements as (
    select * from newest where benchmark <> lake.discovery_benchmark()
),

-- A dead card cannot tell its UUID, so it is known by its slot.
discoveries as (
    select
        *,
        coalesce(machine || ' ' || pci_address, device_id) as slot,
        lake.recency(date_is_guess, measured_at) as recency
    from newest
    where benchmark = lake.discovery_benchmark()
    qualify row_number() over (partition by slot order by recency desc, run_id desc) = 1
),

cards as (
    select
        device_id,
        coalesce(arg_max(machine || ' ' || pci_address, lake.recency(date_is_guess, measured_at)), device_id) as slot,
        max(lake.recency(date_is_guess, measured_at)) as recency
    from measurements
    group by device_id
),

deaths as (
    select cards.device_id, discoveries.run_id, discoveries.measured_at, discoveries.status, discoveries.reason
    from cards
    join discoveries on cards.slot = discoveries.slot and cards.recency < discoveries.recency
    -- What a card did under past drivers stays true.
    where not per_driver
)

select measurements.*
from measurements
anti join deaths using (device_id)

union all by name

select
    series, machine, machine_is_guess, device, device_id, device_kind, serial, pci_address, backend, platform, source,
    benchmark, params, tuning_axes, part, unit, higher_is_better, timer, method,
    deaths.run_id,
    deaths.measured_at,
    deaths.status,
    deaths.reason
from measurements
join deaths using (device_id)

union all by name

select discoveries.* exclude (slot, recency)
from discoveries
anti join cards on cards.slot = discoveries.slot and cards.recency > discoveries.recency;

create view standing as from standing_as_of(null);
