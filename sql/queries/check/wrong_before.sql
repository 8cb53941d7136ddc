-- One row per series that is ok now and gave a wrong answer in its last ten runs: how often, in its last thirty.
with once_wrong as (
    select distinct series from query_table($timeline) where status = 'wrong'
),

runs as (
    select
        series, measured_at, status,
        row_number() over newest_first as age,
        status = 'wrong' and lead(status) over newest_first is distinct from 'wrong' as is_onset
    from query_table($timeline)
    semi join once_wrong using (series)
    where is_evidence(status)
    window newest_first as (partition by series order by measured_at desc, status desc)
),

counted as (
    select
        series,
        min(measured_at) filter (where status = 'wrong') as since,
        max(measured_at) filter (where status = 'wrong') as wrong_at,
        count(*) filter (where status = 'wrong' and age <= 30) as wrong_runs,
        count(*) filter (where is_onset and age <= 30) as onsets,
        least(count(*), 30) as runs
    from runs
    where age <= 30
    group by series
    having bool_or(status = 'wrong' and age <= 10)
)

from checked join counted using (series) where status = 'ok' and not is_replaced and not is_misdated order by position
