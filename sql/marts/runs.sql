-- One row per run and machine. Only an import puts several machines in one run.
create view runs as

select
    run_id,
    machine,
    min(measured_at) as started_at,
    max(measured_at) as ended_at,
    bool_or(date_is_guess is true) as date_is_guess,
    min(source) as source,
    min(source_file) as source_file,
    min(sweep) as sweep,
    count(distinct device_id) as devices,
    count(*) as points,
    count(*) filter (where status = 'ok') as ok,
    count(*) filter (where in_trouble(status)) as failed
from results
group by run_id, machine;
