-- The table `compared`: one row per row of `comparison`, with the columns that the command needs.
create temp table compared as
select {columns}, entry, reading, in_baseline, higher_is_better
from comparison(baseline := $baseline, per := $per, as_of := $as_of, retired := $retired)
