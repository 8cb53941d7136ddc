-- One row per run of the jobs `$jobs`. A requeued job has several. The dates keep out older jobs of the same id.
select
    machine, job_id, run_id,
    any_value(job_gpus) as gpus,
    list(distinct device_id) as device_ids,
    bool_and(status <> 'interrupted') as is_whole,
    case
        when bool_or(in_trouble(status)) then concat(
            count(*) filter (where in_trouble(status)), ' of ', count(*), ' points have no value, such as ',
            min(concat(benchmark, ': ', status, ': ', split_part(reason, chr(10), 1))) filter (where in_trouble(status))
        )
        when not bool_or(status = 'ok') then 'nothing was measured: every point is unsupported here'
    end as fault
from results
where job_gpus is not null and job_id in (select unnest($jobs::varchar[])) and measured_at > now() - interval 14 days
group by machine, job_id, run_id
order by run_id
