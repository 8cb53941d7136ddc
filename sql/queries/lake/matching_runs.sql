-- One row per run whose id is or contains $run. It reads the files, since a retracted run is in no view.
select
    run_id,
    count(*) as row_count,
    if(count(distinct machine) = 1, min(machine), count(distinct machine) || ' machines') as machines,
    run_id in (select run_id from retracted_runs) as is_retracted
from lake.read_rows(lake.history_files())
where contains(run_id, $run)
group by run_id
qualify run_id = $run or not bool_or(run_id = $run) over ()
order by run_id
