-- One row per series that fails now, with its reason and its last good value.
-- A series whose method has been replaced will never run again, and is left out.
create view failures as

with failing as materialized (
    select *
    from standing
    qualify in_trouble(status) and method is not distinct from first_value(method) over (
        partition by device_id, backend, platform, source, benchmark, params, timer
        order by lake.recency(date_is_guess, measured_at, run_id) desc
    )
),

last_good as (
    select series, max(measured_at) as last_ok_at, arg_max(value, measured_at) as last_ok_value
    from timeline
    semi join failing using (series)
    where status = 'ok'
    group by series
)

select
    machine, device, device_id, pci_address, backend, platform, driver, source, benchmark, params, status, reason,
    measured_at, date_is_guess, run_id, last_ok_at, last_ok_value, unit, series
from failing
left join last_good using (series);
