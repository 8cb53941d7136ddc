-- One row per series: its newest, of any status, up to the time `as_of` if that is not null.
-- With `per_driver`, one for each driver.

-- For the present, this has at least the rows that queries/lake/newest_rows.sql keeps. Otherwise it has all.
create macro lake.rows_as_of(as_of, per_driver) as table
from lake.read_rows(if(as_of is null and not per_driver, lake.recent_files(), lake.history_files()))
anti join retracted_runs using (run_id)
where as_of is null or measured_at <= as_of::timestamptz;

create macro latest_as_of(as_of, per_driver := false) as table

with candidates as not materialized (
    select
        *,
        if(per_driver, concat(series, driver), series) as lineage,
        lake.recency(date_is_guess, measured_at, run_id) as recency
    from lake.rows_as_of(as_of, per_driver)
),

-- Found from a few columns first, so that the others are held for these rows only.
newest as (
    select lineage, max(recency) as recency from candidates group by lineage
)

select * exclude (lineage, recency)
from candidates
semi join newest using (lineage, recency)
-- A run may hold a series twice, and the choice must not depend on the order of files.
qualify row_number() over (partition by lineage order by value nulls first, status) = 1;

create view latest as from latest_as_of(null);
