-- One row per series of a range of benchmarks: its times and scores, in no order.
select position, list(epoch_us(timeline.measured_at)) as times, list(sign * ln(timeline.value)) as scores
from query_table($timeline) as timeline
join checked using (series)
where timeline.benchmark between $first and $last and timeline.value > 0 and isfinite(timeline.value)
    and timeline.unit = checked.unit
group by position
