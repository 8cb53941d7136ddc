-- One row per series of a range of benchmarks, or of the positions `$only`: its values under all methods, in no order.
with members as (
    select member.series, member.head, member.method_order, newest.sign, newest.unit
    from checked as member
    join checked as newest on newest.position = member.head
    where not member.is_misdated and ($only::bigint[] is null or member.head in (select unnest($only::bigint[])))
)

select
    head as position,
    list(epoch_us(measured_at)) as times, list(method_order) as methods, list(sign * ln(value)) as scores
from query_table($timeline) as timeline
join members using (series, unit)
where benchmark between $first and $last and value > 0 and isfinite(value)
group by head
