-- One row per row of `best` that is a rate and has a power draw or a power limit.
create view per_watt as

with rates as (
    select
        *,
        -- A GPU's sensor averages over about a second, so after a short point it shows what ran before.
        if(
            source = 'peakflow',
            list_median([moment.power_w for moment in trace if moment.elapsed_s >= 2]),
            power_w
        ) as draw_w
    from best
    where higher_is_better and value is not null
)

select
    machine, device, device_id, backend, platform, source, benchmark, params, value, unit, draw_w, power_limit_w,
    value / nullif(draw_w, 0) as per_watt,
    value / nullif(power_limit_w, 0) as per_watt_of_limit,
    measured_at
from rates
where draw_w > 0 or power_limit_w > 0;
