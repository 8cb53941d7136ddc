-- One row per row of `best`, set against its reading's reference: the best value among the entries whose
-- machine, device, device_id or back end matches the glob `baseline`, or among all if that is null.
create macro comparison(baseline := null) as table

with scored as (
    select
        *,
        case when status = 'ok' and value > 0 and isfinite(value) then
            case when higher_is_better then value else 1 / value end
        end as score,
        baseline is null or len(list_filter(
            [machine, device, device_id, backend],
            lambda name: name = baseline::varchar or lower(name) glob lower(baseline::varchar)
        )) > 0 as in_baseline
    from best
),

referenced as (
    select
        *,
        first_value(
            case when in_baseline and score is not null then
                {'series': series, 'score': score, 'noise_pct': noise_pct, 'method': method}
            end
        ) over (
            partition by benchmark, params, unit, timer
            order by case when in_baseline then score end desc nulls last, machine, device_id, backend, series
        ) as reference
    from scored
)

select
    * exclude (score, reference),
    -- Above 1 is better, for rates and times alike.
    score / reference.score as ratio,
    coalesce(series = reference.series, false) as is_reference,
    -- Closer than twice the standard deviation of the difference between two samples.
    coalesce(
        not is_reference and 100 * abs(ratio - 1) <= 2 * sqrt(noise_pct ** 2 + reference.noise_pct ** 2),
        false
    ) as within_noise,
    ratio is not null and method is distinct from reference.method as other_method,
    measured_at < now() - interval 14 days as is_old
from referenced;
