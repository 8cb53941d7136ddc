-- Computes `latest` and `best` once, as tables, for a connection that reads them many times. Samples are left out.
drop view latest;
create table latest as select * replace (null::double[] as samples) from latest_as_of(null);
drop view best;
create table best as from best_as_of(null)
