-- One row per run of `$runs` that the lake has. It reads `results`, since a newer run may have replaced it in `best`.
select run_id, bool_or(status = 'ok') as has_value, any_value(source_version) as version
from results
where run_id in (select unnest($runs::varchar[]))
group by run_id
