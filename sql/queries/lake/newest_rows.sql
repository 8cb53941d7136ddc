-- The rows that `standing` can need at any time after the Unix time in braces, which lake/packs.py fills.
with past as not materialized (from results where measured_at <= to_timestamp({now})),

measurements as not materialized (
    from past where benchmark <> lake.discovery_benchmark() and date_is_guess is not true
),

newest as materialized (from latest_as_of(to_timestamp({now})) where benchmark <> lake.discovery_benchmark()),

-- A card's first row in a slot, and the failed discoveries, tell which card died there.
arrivals as (
    select device_id, machine, pci_address, min(measured_at) as measured_at from measurements group by all
),

first_rows as (
    from measurements semi join arrivals using (device_id, machine, pci_address, measured_at)
    qualify row_number() over (partition by device_id, machine, pci_address order by series, run_id) = 1
)

from newest
union all by name
from first_rows anti join newest using (series, run_id, measured_at)
union all by name
from past where benchmark = lake.discovery_benchmark()
union all by name
-- Rows dated later do not count yet, but each will when its time comes.
from results where (measured_at <= to_timestamp({now})) is not true
order by benchmark
