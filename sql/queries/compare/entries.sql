-- One row per entry of the chosen readings: its newest row, which gives it its name.
select entry, benchmark, driver, machine, machine_is_guess, device, device_id, pci_address, backend, platform, source
from compared
where rowid in (
    select arg_max(compared.rowid, lake.recency(date_is_guess, measured_at, position))
    from compared join readings using (reading) group by entry
)
