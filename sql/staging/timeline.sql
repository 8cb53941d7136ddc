-- One row per row of `results` whose date is known. Whatever follows values over time starts here.
create view timeline as

select * from results where date_is_guess is not true and not lake.is_misdated(measured_at, source);
