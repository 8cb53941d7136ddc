-- One row per device of `$machine` that has no UUID: where it was last measured, the newest first.
select device_id, arg_max_null(pci_address, measured_at) as pci_address
from latest
where source = 'peakflow' and starts_with(device_id, $machine || '/') and benchmark <> lake.discovery_benchmark()
group by device_id
order by max(measured_at) desc
