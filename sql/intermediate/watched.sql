-- One row per series that `peakflow check` watches: `standing`, without the machines and cards that are retired.
create view watched as

select
    * exclude (is_retired),
    -- What is measured, by whatever method.
    hash(device_id, backend, platform, source, benchmark, params, timer) as point,
    lake.peers(card, hash(benchmark, params, timer, unit)) as peers,
    method is distinct from first_value(method) over (
        partition by point order by lake.recency(date_is_guess, measured_at, run_id) desc
    ) as is_replaced
from standing as card
where not is_retired;
