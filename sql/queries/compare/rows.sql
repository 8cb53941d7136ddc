-- One row per chosen reading and entry: by reading, and best first.
select {columns}
from compared join (select reading, position from readings) using (reading)
order by position, lake.score(value, higher_is_better) desc nulls last,
    machine, device_id, device, backend, platform, source, driver
