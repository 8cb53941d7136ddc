-- One row per run in the views that repeats a row of the retracted run $run.
select distinct results.run_id
from results
semi join (from lake.read_rows(lake.history_files()) where run_id = $run) as retracted
    on results.series = retracted.series
    and results.measured_at = retracted.measured_at
    and results.value is not distinct from retracted.value
order by all
