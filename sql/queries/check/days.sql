-- One row per device, tool, back end and day: when it was measured, where, and with which driver.
select device_id, source, backend, epoch_us(min(measured_at)) as began, epoch_us(max(measured_at)),
    arg_max(machine, measured_at), arg_max_null(driver, measured_at)
from query_table($timeline)
group by device_id, source, backend, epoch_us(measured_at) // $day
order by began, device_id, source, backend
