-- Gives each of several equal rows in `staged` a key of its own: KEY, KEY/2, KEY/3.
update staged set import_key = staged.import_key || '/' || nth
from (
    select position, row_number() over (partition by import_key order by position) as nth
    from staged
    where import_key in (select import_key from staged group by all having count(*) > 1)
) as equals
where staged.position = equals.position and nth > 1
