-- The rows that `standing` can need at any time after the Unix time in braces, which lake/packs.py fills.
with past as not materialized (from results where measured_at <= to_timestamp({now})),

measurements as not materialized (
    from past where benchmark <> lake.discovery_benchmark() and date_is_guess is not true
),

newest as materialized (from latest_as_of(to_timestamp({now})) where benchmark <> lake.discovery_benchmark()),

visits as (
    select device_id, machine, pci_address, run_id, min(measured_at) as measured_at
    from measurements
    where pci_address is not null
    group by all
),

-- Several devices of one run, as instances of MIG are, have the same turn.
turns as (
    select *, dense_rank() over (partition by machine, pci_address order by began, run_id) as turn
    from (select *, min(measured_at) over (partition by run_id, machine) as began from visits)
),

-- The first row of each stay of a card in a slot, and the failed discoveries, tell which card died there.
arrivals as (
    from turns
    qualify lag(turn) over (partition by device_id, machine, pci_address order by turn) is distinct from turn - 1
),

first_rows as (
    from measurements semi join arrivals using (device_id, machine, pci_address, run_id, measured_at)
    qualify row_number() over (partition by device_id, machine, pci_address, run_id order by series) = 1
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
