-- One row per series as it is now: `latest`, corrected by what discovery has found since.
-- The rows of a card that has died turn into failures. The discovery row goes once its slot works again.
-- `is_retired` says whether the row's machine or card was retired at that time.

create macro lake.slot(machine, pci_address) as machine || ' ' || pci_address;

-- Null if either card is not known.
create macro lake.is_other_card(one, other) as coalesce(one.serial <> other.serial, one.id <> other.id);

create macro lake.dead_board(serial, device_id) as {serial: serial, id: if(device_id like 'GPU-%', device_id, null)};

create macro standing_as_of(as_of, per_driver := false) as table

with past as not materialized (from latest_as_of(as_of, per_driver := per_driver)),

retired as (
    select subject from notes_as_of(as_of) where kind = 'retire' and in_force
),

newest as materialized (
    select
        *,
        ('machine ' || machine in (from retired) or 'device ' || device_id in (from retired)) is true
            -- A page of evidence sets this for its own connection, since a card is often retired before it is returned.
            and list_contains(getvariable('not_retired'), device_id) is not true as is_retired
    -- The present is read from `latest`, which a connection may have stored as a table.
    from query_table(if(as_of is null and not per_driver, 'main.latest', 'past'))
),

measurements as (
    select * from newest where benchmark <> lake.discovery_benchmark()
),

-- A dead card often cannot tell its UUID, so it is known by its slot.
discoveries as (
    select
        *,
        coalesce(lake.slot(machine, pci_address), device_id) as slot,
        lake.dead_board(serial, device_id) as board,
        lake.recency(date_is_guess, measured_at) as recency
    from newest
    where benchmark = lake.discovery_benchmark()
    qualify row_number() over (partition by slot order by recency desc, run_id desc) = 1
),

cards as (
    select
        device_id,
        coalesce(arg_max(lake.slot(machine, pci_address), lake.recency(date_is_guess, measured_at)), device_id)
            as slot,
        arg_max(is_retired, lake.recency(date_is_guess, measured_at)) as is_retired,
        -- Instances of MIG have ids of their own, and an import may have another id for the same card.
        {
            serial: max(serial),
            id: max(device_id) filter ((source = 'peakflow' or device_id like 'GPU-%') and mig is not true)
        } as board,
        max(lake.recency(date_is_guess, measured_at)) as recency
    from measurements
    group by device_id
),

-- A retired card that has died may be known only by its slot.
retired_slots as (
    select slot
    from cards join discoveries using (slot)
    group by slot
    having arg_max(cards.is_retired and lake.is_other_card(cards.board, discoveries.board) is not true, cards.recency)
),

-- GPUs that were absent have no slot. That row goes with the machine's next run or, if it is a job's, once later jobs
-- have had all of its GPUs.
found_again as (
    select absent.slot
    from discoveries as absent
    join measurements as later on later.machine = absent.machine and later.run_id <> absent.run_id
        and later.source = 'peakflow' and lake.recency(later.date_is_guess, later.measured_at) > absent.recency
    where absent.pci_address is null
    group by absent.slot, absent.job_gpus
    having absent.job_gpus is null or bool_or(later.job_id is null)
        or list_has_all(flatten(list(distinct later.job_gpus)), absent.job_gpus)
),

-- All of them, since a slot may have failed under more than one card.
slot_failures as materialized (
    select
        coalesce(lake.slot(machine, pci_address), device_id) as slot,
        lake.recency(date_is_guess, measured_at) as recency,
        lake.dead_board(serial, device_id) as board,
        run_id, measured_at, status, reason
    from lake.rows_as_of(as_of, false)
    -- What a card did under past drivers stays true.
    where benchmark = lake.discovery_benchmark() and not per_driver
),

visits as (
    select device_id, lake.slot(machine, pci_address) as slot, max(lake.recency(date_is_guess, measured_at)) as recency
    from lake.rows_as_of(as_of, false)
    where benchmark <> lake.discovery_benchmark() and date_is_guess is not true
        and not lake.is_misdated(measured_at, null)
        and lake.slot(machine, pci_address) in (select slot from slot_failures)
    group by device_id, machine, pci_address, run_id
),

-- Times at which a card is known to have been in a slot.
seen_in_slot as (
    select visits.slot, visits.recency, board from visits join cards using (device_id)
    union all
    select slot, recency, board from cards
    union all
    select slot, recency, board from slot_failures
),

replacements as (
    select cards.device_id, min(seen.recency) as recency
    from cards
    join seen_in_slot as seen on seen.slot = cards.slot and seen.recency > cards.recency
    where lake.is_other_card(cards.board, seen.board)
    group by cards.device_id
),

-- A failure of a slot belongs to the card that was seen there last.
deaths as (
    select cards.device_id, failure.run_id, failure.measured_at, failure.status, failure.reason
    from cards
    join slot_failures as failure on cards.slot = failure.slot and cards.recency < failure.recency
    left join replacements using (device_id)
    where replacements.recency is null or failure.recency < replacements.recency
    qualify row_number() over (partition by cards.device_id order by failure.recency desc, failure.run_id desc) = 1
)

select measurements.*
from measurements
anti join deaths using (device_id)

union all by name

select
    series, machine, machine_is_guess, device, device_id, device_kind, serial, pci_address, backend, platform, source,
    benchmark, params, tuning_axes, part, unit, higher_is_better, timer, method, is_retired,
    deaths.run_id,
    deaths.measured_at,
    deaths.status,
    deaths.reason
from measurements
join deaths using (device_id)

union all by name

select * exclude (slot, board, recency) replace (is_retired or (slot in (from retired_slots)) is true as is_retired)
from discoveries
anti join cards on cards.slot = discoveries.slot and cards.recency > discoveries.recency
where discoveries.slot not in (from found_again);

create view standing as from standing_as_of(null);
