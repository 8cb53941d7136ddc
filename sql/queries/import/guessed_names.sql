-- One row per file whose machine an earlier import guessed from its path. A retracted guess is not repeated.
select distinct origin.file, origin.machine
from imported
where origin.is_guess and not is_retracted
    and list_has_all(string_split(origin.file, '/') || [parse_filename(origin.file, true)], string_split(origin.machine, '/'))
order by all
