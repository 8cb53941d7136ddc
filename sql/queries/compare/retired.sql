-- One row: how many devices are left out as retired. A dead card has a second id, which is not counted.
with devices as (
    select
        coalesce(any_value(lake.slot(machine, pci_address)), device_id) as slot,
        bool_and(benchmark = lake.discovery_benchmark()) as is_dead
    from standing_as_of($as_of)
    group by device_id
    having bool_and(is_retired)
)
select count(*) as devices from devices where not is_dead or slot not in (select slot from devices where not is_dead)
