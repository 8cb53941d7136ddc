-- One row per reading, back end, machine and model in the runs `$runs`. A node's equal cards give a range.
select
    benchmark, lake.axes_text(params) as params, backend, unit, timer, machine, device,
    min(value) as least, max(value) as most,
    list_sort(list(distinct status) filter (where status <> 'ok')) as statuses
from best
where run_id in (select unnest($runs::varchar[]))
group by benchmark, best.params, backend, unit, timer, machine, device
order by benchmark, lake.axes_order(best.params), backend, unit, timer
