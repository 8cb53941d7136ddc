-- One row per row that an earlier import added. importers/duplicates.py fills the braces.
-- Retracted imports count too, or a drop folder would bring them back every night. --again leaves them out.
-- `early` is null except for the rows that release 0.2 took from logs.
create table imported (key, origin, is_measured, early, is_retracted) as
select {remembered}, {early}, run_id in (select unnest({retracted})) as is_retracted
from (
    from lake.read_rows({files})
    union all by name
    from lake.read_rows({packs}) where run_id in (select unnest({damaged}))
)
where import_key is not null and not ({again} and is_retracted)
