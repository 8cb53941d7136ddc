-- One row per entry (device_id, backend, platform, source) and reading (benchmark, params without width,
-- unit, timer): the row of its best width, or of its failure where no width has a value.
create view best as

with widths as (
    select
        * replace (
            map_from_entries(list_filter(map_entries(params), lambda axis: axis.key <> 'width')) as params
        ),
        params['width'] as width,
        status not in ('ok', 'unsupported') as in_trouble
    from standing
),

newest_method as (
    select *
    from widths
    qualify method is not distinct from first_value(method) over (
        partition by device_id, backend, platform, source, benchmark, params, unit, timer
        order by measured_at desc, run_id desc, method desc
    )
)

select
    * exclude (in_trouble),
    -- Beside a value, the widths that gave none, so that they cannot hide behind it.
    case when status = 'ok' then
        list_sort(list(width || ': ' || status) filter (where in_trouble) over reading)
    end as failed_widths
from newest_method
window reading as (partition by device_id, backend, platform, source, benchmark, params, unit, timer)
qualify row_number() over (
    reading
    order by
        status = 'ok' desc,
        case when higher_is_better then value else -value end desc nulls last,
        in_trouble desc,
        measured_at desc,
        series
) = 1;
