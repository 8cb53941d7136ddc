-- The table `readings`: one row per reading that one of the globs `$only` asks for, with its place in the output.
create temp table readings as
select
    reading, benchmark, params, unit, timer,
    row_number() over (order by benchmark, lake.axes_order(params), unit, timer) as position
from (from compared where rowid in (select min(rowid) from compared group by reading))
where $only = [] or len(list_filter($only::varchar[], lambda pattern: is_called(benchmark, pattern))) > 0
