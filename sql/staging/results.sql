-- One row per planned point of every run that is not retracted.
create view results as

select *
from lake.read_rows(lake.history_files())
anti join retracted_runs using (run_id);
