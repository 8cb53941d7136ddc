-- One row with the id of the run that a file holds, or null if it holds none or several.
select if(min(run_id) = max(run_id), min(run_id), null) as run_id from {rows}
