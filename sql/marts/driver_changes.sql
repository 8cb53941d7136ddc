-- One row per series and change of its driver, a return to an earlier one included: the medians of up to
-- five values on either side. A series whose method came with the driver is set against the method before it.
-- `history` names `timeline`, or a table with some of its series.
create macro lake.driver_changes(history) as table

with with_driver as not materialized (
    select series, measured_at, run_id, driver, value from query_table(history) where driver is not null
),

described as materialized (
    select
        series, machine, device, device_id, backend, platform, source, benchmark, params, unit, higher_is_better,
        method,
        hash(device_id, backend, platform, source, benchmark, params, timer, unit) as point
    from latest
),

changed as (
    select series, point
    from (select series, min(driver) as least, max(driver) as most from with_driver group by series)
    join described using (series)
    qualify min(least) over (partition by point) <> max(most) over (partition by point)
),

flagged as (
    select
        *,
        driver is distinct from lag(driver) over (partition by point order by measured_at, run_id, series) as is_new
    from with_driver
    join changed using (series)
),

numbered as (
    select *, sum(is_new::integer) over (partition by point order by measured_at, run_id, series) as period
    from flagged
),

-- One row per series and driver's period, so that no median mixes two methods.
periods as materialized (
    select
        point,
        series,
        period,
        driver,
        min(measured_at) as began_at,
        max(measured_at) as ended_at,
        arg_min(value, measured_at, 5) filter (where value is not null) as first_values,
        arg_max(value, measured_at, 5) filter (where value is not null) as last_values,
        row_number() over (partition by point, period order by count(value) = 0, began_at, series) = 1 as is_first
    from numbered
    group by point, series, period, driver
),

pairs as (
    select
        later.series,
        earlier.series as series_before,
        later.began_at as changed_at,
        earlier.driver as driver_before,
        later.driver as driver_after,
        earlier.last_values,
        later.first_values
    from periods as earlier
    join periods as later on later.point = earlier.point and later.period = earlier.period + 1
    -- A method that came only later says nothing about the driver.
    where later.series = earlier.series or later.is_first
    qualify row_number() over (
        partition by later.series, later.period
        order by earlier.last_values is null, later.series <> earlier.series, earlier.ended_at desc, earlier.series
    ) = 1
)

select
    machine, device, device_id, backend, platform, source, benchmark, params, unit, series,
    changed_at, driver_before, driver_after,
    list_median(last_values) as value_before,
    list_median(first_values) as value_after,
    -- Negative is worse, for rates and times alike.
    100 * lake.score(value_after / nullif(value_before, 0) - 1, higher_is_better) as change_pct,
    coalesce(len(last_values), 0) as points_before,
    coalesce(len(first_values), 0) as points_after,
    method_before,
    method as method_after
from pairs
join described using (series)
join (select series as series_before, method as method_before from described) using (series_before);

create view driver_changes as from lake.driver_changes('main.timeline');
