-- Whether a status means that a point should have had a value and has none.
create macro in_trouble(status) as status not in ('ok', 'unsupported');
