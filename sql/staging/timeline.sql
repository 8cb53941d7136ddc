-- One row per row of `results` whose date is known. Whatever follows values over time starts here.
create view timeline as

select * from results where date_is_guess is not true;
