-- One row per charted series: its newest `$most` values, and its changes of driver.
with histories as (
    select series, count(*) as points, list_reverse(
        arg_max({'minute': epoch(measured_at)::bigint // 60, 'value': brief(value)}, measured_at, $most)
    ) as newest
    from short_timeline
    semi join charted using (series)
    group by series
),
drivers as (
    select series, list({
        'minute': epoch(changed_at)::bigint // 60, 'before': driver_before, 'after': driver_after,
        'change_pct': one_decimal(change_pct)
    }) as drivers
    from lake.driver_changes('short_timeline')
    group by series
)
select series, e, r, points, drivers, [point.value for point in newest] as value,
    -- Minutes since the value before, which compress far better than times.
    [pair[1].minute - coalesce(pair[2].minute, 0) for pair in list_zip(newest, [null] || newest, true)] as steps,
    lake.axes_text(lake.only_axes(params, tuning_axes, true)) as configuration,
    part_of(latest.benchmark, params, part) as part
from histories join charted using (series) join latest using (series) left join drivers using (series)
order by r, e, series
