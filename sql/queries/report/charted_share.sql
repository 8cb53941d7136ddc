-- One row: how many of the latest values have their history in the page.
select count(*) as possible, count(*) filter (where series in (select series from charted)) as charted
from best where status <> 'unsupported' and entry in (select entry from entries)
