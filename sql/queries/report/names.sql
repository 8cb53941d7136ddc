-- One row per card: what a person may know it by.
select device_id, unnest(arg_max(
    {'machine': machine, 'serial': serial, 'pci_address': pci_address, 'is_retired': is_retired},
    lake.recency(date_is_guess, measured_at, series)
))
from standing
group by device_id
order by device_id
