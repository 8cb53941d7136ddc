-- One row per device, tool, back end and day: when it reported, where, and with which driver.
-- What is no evidence has a row of its own.
select
    device_id, source, backend, is_evidence(status) as is_evidence,
    bool_or(status in ('wrong', 'timeout', 'failed')) is true as has_failure,
    epoch_us(min(measured_at)) as began, epoch_us(max(measured_at)),
    arg_max(machine, measured_at), arg_max_null(driver, measured_at),
    bool_or(job_gpus is not null) as has_job,
    bool_and(job_id is not null or sweep is not distinct from 'health') as is_by_chance
from query_table($timeline)
group by device_id, source, backend, is_evidence, epoch_us(measured_at) // $day
order by began, device_id, source, backend
