-- One row per card and benchmark of `$benchmarks`: the position of its best series in the newest run that measured it.
with candidates as (
    select
        position, device_id, benchmark, sign * value as score,
        max(measured_at) over (partition by device_id, benchmark, run) as run_at
    from checked
    where list_contains($benchmarks, benchmark) and status = 'ok' and not (is_replaced or is_misdated)
        and (is_archived or not is_dropped)
        and params['cards'] is null and (params['duration'] is null or benchmark = 'burn')
        -- A cache, or a small or pageable copy, is another part than the benchmark is known for.
        and (benchmark = 'burn' or part_of(benchmark, params) = part_of(benchmark, map {'size': '1073741824'}))
)

select arg_max(position, (run_at, score)) as position
from candidates
group by device_id, benchmark
order by device_id, list_position($benchmarks, benchmark)
