-- One row: the most runs that a series has, of `$machine` or of all machines.
select coalesce(max(runs), 0) as runs from (
    select count(distinct measured_at) as runs
    from timeline semi join (from checked where $machine is null or machine = $machine) using (series)
    where value is not null
    group by series
)
