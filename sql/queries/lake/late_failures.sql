-- The failed discoveries that the file of newest rows, in braces, does not have, though it has later rows of their slot.
select count(*)
from (
    from results anti join (select run_id from lake.read_rows({newest})) using (run_id)
    where benchmark = lake.discovery_benchmark()
) as failure
semi join lake.read_rows({newest}) as later on later.machine = failure.machine
    and later.pci_address = failure.pci_address and later.measured_at > failure.measured_at
