-- One row per row of `best`, or of `groups` unless `per` is 'device', set against its reference: the reading's
-- best value among the entries that match the glob `baseline`, or among all if that is null.
-- Retired machines and cards count only with `retired`.
create macro comparison(baseline := null, per := 'device', as_of := null, retired := false) as table

with past as not materialized (from best_as_of(as_of)),

per_device as not materialized (
    -- The present is read from `best`, which a connection may have stored as a table.
    from query_table(if(as_of is null, 'main.best', 'past')) where retired or not is_retired
),

per_group as not materialized (from groups(per, as_of := as_of, retired := retired)),

scored as materialized (
    select
        *,
        case when status = 'ok' and value > 0 and isfinite(value) then
            case when higher_is_better then value else 1 / value end
        end as score,
        baseline is null or len(list_filter(
            [machine, device, device_id, backend, driver, source],
            lambda name: is_called(name, baseline::varchar)
        )) > 0 as in_baseline,
        -- Back ends and drivers are compared only on the same model.
        case per
            when 'backend' then hash(reading, device)
            when 'driver' then hash(reading, device, backend, platform)
            else reading
        end as compared_with
    from query_table(case
        when per = 'device' then 'per_device'
        when per in ('machine', 'model', 'backend', 'driver') then 'per_group'
        else error('per must be device, machine, model, backend or driver')
    end)
),

reference_rows as (
    select
        compared_with,
        arg_min(
            {'entry': entry, 'score': score, 'noise_pct': noise_pct, 'method': method},
            (-score, machine, device_id, backend, entry)
        ) as reference
    from scored
    where in_baseline and score is not null
    group by compared_with
)

select
    * exclude (score, compared_with, reference),
    -- Above 1 is better, for rates and times alike.
    score / reference.score as ratio,
    coalesce(entry = reference.entry, false) as is_reference,
    -- Closer than twice the standard deviation of the difference between two samples.
    coalesce(
        not is_reference and 100 * abs(ratio - 1) <= 2 * sqrt(noise_pct ** 2 + reference.noise_pct ** 2),
        false
    ) as within_noise,
    ratio is not null and method is distinct from reference.method as other_method,
    lake.is_misdated(measured_at, source) as is_misdated,
    if(is_misdated, null, measured_at < coalesce(as_of::timestamptz, now()) - interval 14 days) as is_old
from scored
left join reference_rows using (compared_with);
