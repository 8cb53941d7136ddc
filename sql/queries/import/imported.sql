-- One row per row that an earlier import added. importers/duplicates.py fills the braces.
-- Retracted imports count too, or a drop folder would bring them back every night. --again leaves them out.
create table imported (key, machine, second, is_measured, is_retracted) as
select import_key, {stated}, {is_measured}, run_id in (select unnest({retracted})) as is_retracted
from lake.read_rows({files})
where import_key is not null and not ({again} and is_retracted)
