-- How many failed discoveries came late: the file of newest rows lacks them, but has later rows of their slot.
-- lake/packs.py fills in the files to search, and that file.
select count(*)
from (
    from lake.read_rows({rows}) anti join (select run_id from lake.read_rows({newest})) using (run_id)
    where benchmark = lake.discovery_benchmark()
) as failure
semi join lake.read_rows({newest}) as later on later.machine = failure.machine
    and later.pci_address = failure.pci_address and later.measured_at > failure.measured_at
