-- One row per entry: its memory bandwidth and its peaks.
select e, shown(bandwidth_gb_s) as bandwidth, list(
    {'benchmark': roofline.benchmark, 'peak': shown(peak), 'unit': unit, 'ridge': brief(ridge_ops_per_byte)}
    order by peak desc
) as roofs
from roofline join entries on same_entry(entries, roofline)
group by all order by e
