-- One row per series and way of failing that it has shown in its last ten runs: how often, and whether it comes back.
with failed_once as (
    select distinct series from query_table($timeline) where status in ('wrong', 'timeout', 'failed')
),

runs as materialized (
    select
        series, measured_at, status,
        row_number() over newest_first as age,
        lead(status) over newest_first is distinct from status as is_onset
    from query_table($timeline)
    semi join failed_once using (series)
    where is_evidence(status)
    window newest_first as (partition by series order by measured_at desc, status desc)
),

failed as (
    select
        *,
        coalesce(lag(age) over oldest_first - age, 'inf'::double) as pause,
        -- A hang or a crash can be another job's doing, so it takes one more.
        count_if(is_onset) over (oldest_first range 29 preceding) >= if(status = 'wrong', 2, 3) as recurs
    from runs
    where status in ('wrong', 'timeout', 'failed')
    window oldest_first as (partition by series, status order by age desc)
),

marked as (
    select *, pause <= 10 and lag(recurs) over (partition by series, status order by age desc) as was_open
    from failed
),

spells as (
    select
        series, status as failure,
        max(measured_at) filter (where pause >= 30) as since,
        max(measured_at) filter (where is_onset and not was_open) as opened_at,
        max(measured_at) as failed_at,
        count(*) filter (where age <= 30) as failed_runs,
        arg_min(recurs, age) as recurs
    from marked
    group by series, status
    having min(age) <= 10
),

others as (
    select
        series, failure,
        least(count(*), 30) as runs,
        bool_or(status = 'ok' and measured_at > failed_at) as has_worked_since,
        list(measured_at) filter (where status not in ('ok', failure) and measured_at > since) as otherwise_at
    from runs join spells using (series)
    group by series, failure
)

from checked join spells using (series) join others using (series, failure)
where not is_replaced and not is_misdated and (failure = 'wrong' or (recurs and source = 'peakflow'))
order by position, failure
