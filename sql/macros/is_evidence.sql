-- Whether a status says anything about the card. These three say only that it was not measured.
create macro is_evidence(status) as status not in ('busy', 'disturbed', 'interrupted');
