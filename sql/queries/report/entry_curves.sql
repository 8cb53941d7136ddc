-- One row per entry and kind of copy or stream: its bandwidth at each size and, for a copy, the figures of its link.
with links as (
    select e, link.benchmark, params as axes, timer, latency_us, half_bandwidth_bytes
    from transfer_curves as link join entries on same_entry(entries, link)
    qualify row_number() over (partition by e, link.benchmark, params, timer order by sizes desc) = 1
)
select
    c, e, model, list(size_bytes) as size, list(brief(gb_s)) as rate,
    shown(any_value(latency_us)) as latency_us, any_value(half_bandwidth_bytes) as half_bytes
from curve_points left join links using (e, benchmark, axes, timer)
group by c, e, model
