-- One row: how much the check has seen, of `$machine` or of all machines.
select
    count(*) as series,
    count(distinct device_id) as devices,
    count(*) filter (where status = 'ok' and cards >= lake.least_peers()) as with_peers,
    count(*) filter (where in_trouble(status) and not is_replaced and not is_dropped) as failed
from (select *, count(value) filter (where not is_replaced) over (partition by peers) as cards from checked)
where $machine is null or machine = $machine
