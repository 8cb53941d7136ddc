-- Makes one note. It is dated after the earlier notes on its subject, even if their writer's clock was ahead.
insert into lake.no_notes by name
select
    $note_id as note_id, greatest(now(), max(noted_at) + interval 1 microsecond) as noted_at,
    $kind as kind, $subject as subject, $is_undo as is_undo, $why as why, $author as author,
    map($names::varchar[], $values::varchar[]) as details
from notes
where notes.kind = $kind and notes.subject = $subject
