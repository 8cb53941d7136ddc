-- Adds the series `$series` to `charted`. A finding may be about another width than the best.
insert into charted
select series, e, r, latest.benchmark
from (from latest where series in (select unnest($series::varchar[]))) as latest
join entries on same_entry(entries, latest)
join readings on (readings.benchmark, readings.unit, readings.timer)
    is not distinct from (latest.benchmark, latest.unit, latest.timer)
    and readings.params is not distinct from lake.only_axes(latest.params, tuning_axes, false)
anti join charted using (series)
