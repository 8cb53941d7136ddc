-- One row per row of `best` that has a value and a known hardware limit.
create view share_of_limit as

select
    machine, device, device_id, backend, platform, source, benchmark, params, width, value, hardware_limit, unit,
    100 * value / hardware_limit as share_pct,
    clock_mhz, throttle_reasons, measured_at
from best
where value is not null and hardware_limit > 0;
