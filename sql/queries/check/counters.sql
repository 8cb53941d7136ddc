-- The readings of error counters, oldest first: all of the cards `$only`, or else each card's newest.
-- `most_nvlinks` is the most that the card has had up in that slot.
with readings as not materialized (
    select *, lake.recency(false, measured_at, run_id) as recency
    from results
    where counted_s is not null and ($only::varchar[] is null or device_id in (select unnest($only::varchar[])))
),

slots as (
    select device_id, machine, pci_address, max(recency) as recency, max(counters['nvlinks_up']) as most_nvlinks
    from readings
    group by all
)

select
    device_id, machine, device, pci_address, measured_at, mig, counters, counters_added, counted_s, xids, most_nvlinks
from readings
join (select * exclude (recency) from slots) using (device_id, machine, pci_address)
where $only::varchar[] is not null
    or (device_id, recency) in (select (device_id, max(recency)) from slots group by device_id)
order by recency
