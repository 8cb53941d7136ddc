-- One row per entry (device_id, backend, platform, source) and reading (benchmark, params without width or
-- tuning axes, unit, timer): the row of its best configuration, or of its failure where none has a value.
create macro best_as_of(as_of, per_driver := false) as table

with without_width as (
    select
        * replace (lake.only_axes(params, tuning_axes, false) as params),
        params['width'] as width,
        if(tuning_axes is null, null, lake.only_axes(params, tuning_axes, true)) as configuration
    from standing_as_of(as_of, per_driver := per_driver)
),

widths as materialized (
    select
        *,
        -- Numbers, since sorting and joining on maps is slow.
        hash(device_id, backend, platform, source, if(per_driver, driver, null)) as entry,
        hash(benchmark, params, unit, timer) as reading
    from without_width
),

methods as (
    select
        entry,
        reading,
        max(lake.recency(date_is_guess, measured_at, (run_id, method))) as recency,
        arg_max(series, (
            -- A card that has moved is judged by its present machine.
            not is_retired,
            status = 'ok',
            coalesce(lake.score(value, higher_is_better), '-infinity'),
            in_trouble(status),
            lake.recency(date_is_guess, measured_at, series)
        )) as series,
        list(coalesce(configuration::varchar, width, 'unstated') || ': ' || status)
            filter (where in_trouble(status)) as failed_widths
    from widths
    group by entry, reading, method
),

newest_method as (
    select entry, arg_max(series, recency) as series, arg_max_null(failed_widths, recency) as failed_widths
    from methods
    group by entry, reading
)

select
    widths.*,
    -- Beside a value, the widths that gave none, so that they cannot hide behind it.
    if(status = 'ok', list_sort(failed_widths), null) as failed_widths
from widths
join newest_method using (entry, series);

create view best as from best_as_of(null);
