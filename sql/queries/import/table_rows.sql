-- One row per row of a plain table, in the lake's columns and units. importers/table.py fills the braces.
with converted as (
    select
        *,
        case
            when status <> 'ok' then status
            when value is null then 'failed'
            when isfinite(value) and isfinite(value * factor) and value > 0 then 'ok'
            else 'implausible'
        end as our_status,
        if(factor = 1, value, printf('%.15g', value * factor)::double) as our_value
    from typed join points on {same_point}
)

select position, 0 as file, {columns}
from (
    select * replace (
        coalesce(machine, {machine}) as machine,
        coalesce(measured_at, {date}::timestamptz) as measured_at,
        coalesce(machine_is_guess, machine is null and {machine_is_guess}) as machine_is_guess,
        coalesce(date_is_guess, measured_at is null and {date_is_guess}) as date_is_guess,
        coalesce(device_id, coalesce(machine, {machine}) || '/' || coalesce(pci_address, device || '/0')) as device_id,
        our_benchmark as benchmark, our_params as params, coalesce(timer, our_timer) as timer,
        our_unit as unit, more_is_better as higher_is_better, our_status as status,
        if(our_status = 'ok', our_value, null) as value,
        coalesce([x * factor for x in samples], if(isfinite(value * factor), [our_value], null)) as samples,
        hardware_limit * factor as hardware_limit,
        coalesce(reason, case when coalesce(status, 'ok') = 'ok' and our_status <> 'ok'
            then 'the table has ' || coalesce(value::varchar, 'no value') end) as reason,
        coalesce(source, 'table') as source,
        -- The unit is no part of a series, so this keeps a rate and a time of one name apart.
        coalesce(method, concat_ws(' ', 'table', our_unit)) as method,
        coalesce(source_file, {path}) as source_file,
        coalesce(source_file_id, {file_id}) as source_file_id
    )
    from converted
)
