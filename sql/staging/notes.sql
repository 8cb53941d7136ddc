-- One row per note that a user has left. Of those of one kind on one subject, the newest decides.
create view notes as

select
    *,
    not is_undo
    and row_number() over (partition by kind, subject order by noted_at desc, note_id desc) = 1 as in_force
from lake.read_notes(lake.notes_files());
