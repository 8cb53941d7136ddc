-- One row per card: its host and its settings, as it was last measured. A vendor asks for these first.
select device_id, unnest(arg_max(
    {'host_cpu': host_cpu, 'host_kernel': host_kernel, 'power_limit_w': brief(power_limit_w), 'ecc': ecc},
    lake.recency(date_is_guess, measured_at, series)
))
from best
where source = 'peakflow' and entry in (select entry from entries)
group by device_id
