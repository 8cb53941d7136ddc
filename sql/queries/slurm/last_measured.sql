-- One row per machine: its cards, and when the longest unmeasured of them was measured. `health` is too brief to count.
with cards as (
    select machine, device_id, max(measured_at) as measured_at
    from standing
    where status = 'ok' and source = 'peakflow' and sweep <> 'health' and not is_retired
    group by all
)

select machine, count(*) as cards, min(measured_at) as oldest from cards group by machine
