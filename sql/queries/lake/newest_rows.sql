-- The rows that can be the latest of their series at any time after the Unix time in braces, which lake/packs.py fills.
-- Rows dated later do not count yet, but each will when its time comes.
from latest_as_of(to_timestamp({now}))
union all by name
from results where (measured_at <= to_timestamp({now})) is not true
order by benchmark
