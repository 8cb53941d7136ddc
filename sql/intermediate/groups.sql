-- One row per reading and group of cards: their median. `per` is 'machine', 'model', 'backend' or 'driver'.
-- A group never mixes models, tools or methods. Per machine or model, a card counts with its best back end.
-- Retired machines and cards count only with `retired`.
create macro groups(per, as_of := null, retired := false) as table

with members as (
    select
        * exclude (entry) replace (
            if(per = 'machine', machine, null) as machine,
            if(per in ('backend', 'driver'), backend, null) as backend,
            if(per in ('backend', 'driver'), platform, null) as platform,
            if(per = 'driver', driver, null) as driver
        )
    from best_as_of(as_of, per_driver := per = 'driver')
    where (retired or not is_retired) and if(
        per in ('machine', 'model', 'backend', 'driver'),
        benchmark <> lake.discovery_benchmark(),
        error('per must be machine, model, backend or driver')
    )
),

newest_method as (
    select *, hash(machine, device, backend, platform, driver, source) as entry
    from members
    qualify method is not distinct from first_value(method) over (
        partition by entry, reading order by lake.recency(date_is_guess, measured_at, run_id) desc, method desc
    )
),

cards as (
    select *
    from newest_method
    qualify row_number() over (
        partition by entry, reading, device_id
        order by lake.score(value, higher_is_better) desc nulls last, in_trouble(status) desc, series
    ) = 1
)

select
    entry, reading, machine, device, backend, platform, driver, source, benchmark,
    any_value(params) as params,
    unit, timer, method,
    bool_or(higher_is_better) as higher_is_better,
    median(value) as value,
    min(value) as least,
    max(value) as most,
    -- Differences between cards count as noise too. 1.4826 turns a median deviation into a standard deviation.
    greatest(median(noise_pct), if(count(value) > 1, 148.26 * mad(value) / nullif(median(value), 0), null))
        as noise_pct,
    count(value) as devices,
    count(*) filter (where in_trouble(status)) as failed_devices,
    arg_max(status, (status = 'ok', in_trouble(status), series)) as status,
    arg_max_null(reason, (status = 'ok', in_trouble(status), series)) as reason,
    arg_max(measured_at, lake.recency(date_is_guess, measured_at)) as measured_at,
    bool_and(date_is_guess is true) as date_is_guess,
    per = 'machine' and bool_or(machine_is_guess is true) as machine_is_guess,
    null::varchar as device_id
from cards
group by entry, reading, machine, device, backend, platform, driver, source, benchmark, unit, timer, method;
