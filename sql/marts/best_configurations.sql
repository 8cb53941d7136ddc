-- One row per entry and reading of a benchmark that has tuning axes: their best values, and what they gave.
create view best_configurations as

select
    machine, device, device_id, backend, platform, benchmark, params, configuration,
    value, unit, noise_pct, method, measured_at
from best
where status = 'ok' and tuning_axes is not null;
