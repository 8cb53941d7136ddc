-- Creates or adds to the table `short_timeline`: the rows of `timeline` for the series in the table `$series`, with the columns that
-- the check and the page read. Reading all of a fleet's history again for each query would take too long.
{statement}
select series, run_id, measured_at, machine, device_id, pci_address, source, backend, driver, benchmark,
    status, value, unit, job_id, job_gpus, sweep
from ({timeline})
semi join query_table($series) using (series)
