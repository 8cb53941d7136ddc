-- One row per device: where and when it was last seen.
-- A dead card counts as seen while discovery reports its slot: it is a failure, not a missing device.
select device_id, unnest(arg_max(
    {'machine': machine, 'device': device, 'pci_address': pci_address, 'seen_at': measured_at},
    (measured_at, position)
)), bool_and(benchmark = lake.discovery_benchmark()) as is_slot, bool_and(is_archived) as is_archived
from checked
where date_is_guess is not true
group by device_id
order by device_id
