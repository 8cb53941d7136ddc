-- The table `checked`: one row per series that the check watches.
create or replace temp table checked as
select
    row_number() over (order by benchmark, series) - 1 as position,
    machine, device, device_id, pci_address, backend, source, benchmark, params, series, unit, value, status,
    reason, measured_at, date_is_guess, is_replaced, point, peers,
    if(higher_is_better, 1, -1) as sign,
    -- The device goes on reporting, but no sweep has this series any more.
    coalesce(measured_at + interval 35 days < max(measured_at) filter (where date_is_guess is not true) over (
        partition by device_id, source
    ), false) or is_archived as is_dropped,
    is_archived
from (
    -- An old imported log. Future dates are ignored, so that a mistyped year does not make all logs old.
    select *, coalesce(source <> 'peakflow' and measured_at + interval 180 days < max(measured_at) filter (
        where date_is_guess is not true and epoch(measured_at) <= $now
    ) over (), false) as is_archived
    from watched
)
