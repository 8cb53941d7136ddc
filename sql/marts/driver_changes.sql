-- One row per series and change of its driver, a return to an earlier one included: the medians of up to
-- five values on either side. `history` names `timeline`, or a table with some of its series.
create macro lake.driver_changes(history) as table

with with_driver as not materialized (
    select series, measured_at, run_id, driver, value from query_table(history) where driver is not null
),

changed as (
    select series from with_driver group by series having min(driver) <> max(driver)
),

flagged as (
    select *, driver is distinct from lag(driver) over (partition by series order by measured_at, run_id) as is_new
    from with_driver
    semi join changed using (series)
),

numbered as (
    select *, sum(is_new::integer) over (partition by series order by measured_at, run_id) as period
    from flagged
),

periods as (
    select
        series,
        period,
        driver,
        min(measured_at) as began_at,
        arg_min(value, measured_at, 5) filter (where value is not null) as first_values,
        arg_max(value, measured_at, 5) filter (where value is not null) as last_values
    from numbered
    group by series, period, driver
)

select
    machine, device, device_id, backend, platform, source, benchmark, params, unit, series,
    later.began_at as changed_at,
    earlier.driver as driver_before,
    later.driver as driver_after,
    list_median(earlier.last_values) as value_before,
    list_median(later.first_values) as value_after,
    -- Negative is worse, for rates and times alike.
    100 * lake.score(value_after / nullif(value_before, 0) - 1, higher_is_better) as change_pct,
    coalesce(len(earlier.last_values), 0) as points_before,
    coalesce(len(later.first_values), 0) as points_after
from periods as earlier
join periods as later using (series)
join latest using (series)
where later.period = earlier.period + 1;

create view driver_changes as from lake.driver_changes('main.timeline');
