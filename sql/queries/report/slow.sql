-- The table `slow`: one row per card, benchmark and part that the check finds slow, from the table `slow_series`.
insert into slow
select distinct device_id, benchmark, part_of(benchmark, params, part)
from latest semi join slow_series using (series)
