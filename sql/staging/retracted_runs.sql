-- One row per run that is retracted now.
create view retracted_runs as

select subject as run_id, noted_at as retracted_at, why, author
from notes
where kind = lake.retract_kind() and in_force;
