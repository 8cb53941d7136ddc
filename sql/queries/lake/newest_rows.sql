-- The rows that `standing` can need at any time after the Unix time in braces, which lake/packs.py fills.
with past as not materialized (from results where measured_at <= to_timestamp({now})),

measurements as not materialized (
    from past where benchmark <> lake.discovery_benchmark() and date_is_guess is not true
),

newest as materialized (from latest_as_of(to_timestamp({now})) where benchmark <> lake.discovery_benchmark()),

failures as materialized (
    select machine, pci_address, measured_at from past where benchmark = lake.discovery_benchmark()
),

visits as (
    select device_id, machine, pci_address, run_id, max(measured_at) as measured_at
    from measurements
    where pci_address is not null
    group by all
),

-- A card's last visit to a slot before each failure tells which card died there. Its first serves a failure that is
-- published late, until the next packing.
first_and_last as (
    select visits.*
    from visits
    asof left join failures on visits.machine = failures.machine and visits.pci_address = failures.pci_address
        and visits.measured_at <= failures.measured_at
    window between_failures as (partition by device_id, visits.machine, visits.pci_address, failures.measured_at)
    qualify visits.measured_at in (
        min(visits.measured_at) over between_failures, max(visits.measured_at) over between_failures
    )
),

sightings as (
    from measurements
    semi join (
        from first_and_last anti join newest using (device_id, machine, pci_address, measured_at)
    ) using (device_id, machine, pci_address, measured_at)
    qualify row_number() over (partition by device_id, machine, pci_address, measured_at order by series, run_id) = 1
)

from newest
union all by name
from sightings
union all by name
from past where benchmark = lake.discovery_benchmark()
union all by name
-- Rows dated later do not count yet, but each will when its time comes.
from results where (measured_at <= to_timestamp({now})) is not true
order by benchmark
