-- One row per note that a user has left, up to the time `as_of` if that is not null.
-- Of those of one kind on one subject, the newest decides.
create macro notes_as_of(as_of) as table

select
    *,
    not is_undo
    and row_number() over (partition by kind, subject order by noted_at desc, note_id desc) = 1 as in_force
-- Someone may have copied a note's file.
from (select distinct * from lake.read_notes(lake.notes_files()))
where as_of is null or noted_at <= as_of::timestamptz;

create view notes as from notes_as_of(null);
