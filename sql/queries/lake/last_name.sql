-- At most one row: which of the lower-case $names the last run had, in its own spelling.
select machine
from latest
where source = 'peakflow' and list_contains($names, lower(machine))
order by lake.recency(date_is_guess, measured_at, run_id) desc
limit 1
