-- The rows of a table, with the columns that the check reads.
create or replace temp macro checked_columns(name) as table
select
    series, run_id, measured_at, date_is_guess, machine, device, device_id, pci_address, serial, compute_units, mig,
    backend, platform, source, method, benchmark, params, timer, part, unit, higher_is_better, value, status, reason,
    hardware_limit, launch_shape, power_limit_w, throttle_reasons, pcie_generation, pcie_width, device_kind,
    pcie_slot_width, sweep, part_number, vbios
from query_table(name);

-- The table `reported`: one row per series that the check watches, with its latest row of any status.
create or replace temp table reported as with present as (from watched) from checked_columns('present');

-- The table `checked`: one row per such series, with its latest row that is evidence, and one more for its latest
-- row whose date cannot be right. Nobody knows when that was measured, so it may be the newest.
create or replace temp table checked as

with candidates as not materialized (
    select *, lake.is_misdated(measured_at, source) is true as is_misdated,
        lake.recency(date_is_guess, measured_at, run_id) as recency
    from results
    where is_evidence(status)
),

before_busy as materialized (
    select series, max(recency) as recency
    from candidates semi join (from reported where not is_evidence(status)) using (series)
    where not is_misdated
    group by series
),

looked_up as (
    from (
        from candidates semi join before_busy using (series, recency)
        union all
        from candidates semi join reported using (series) where lake.is_misdated(measured_at, source)
    )
    qualify row_number() over (partition by series, is_misdated order by recency desc, value nulls first, status) = 1
),

evidence as (
    select
        * replace (
            -- A CPU's cores and memory are the host's, and vary as a host does.
            if(device_kind = 'cpu' and part_of(benchmark, params, part) <> benchmark, 'host',
                part_of(benchmark, params, part)) as part,
            date_is_guess is true as date_is_guess
        ),
        lake.is_misdated(measured_at, source) is true as is_misdated
    from (
        from reported where is_evidence(status) and lake.is_misdated(measured_at, source) is not true
        union all
        from checked_columns('looked_up')
    )
),

keyed as materialized (
    select
        *,
        row_number() over (order by benchmark, series, is_misdated) - 1 as position,
        -- What is measured, by whatever method.
        hash(device_id, backend, platform, source, benchmark, params, timer, is_misdated) as point,
        lake.peers(evidence, hash(
            benchmark, timer, unit,
            -- Pairs of cards are alike if their kind of link is. Where that is not known, and where cards share the
            -- way to the host, only those in the same slots are.
            case
                when benchmark = 'transfer.peer' and params['link'] <> 'unknown'
                    then hash(lake.without_axis(params, 'peer'))
                when benchmark = 'transfer.peer' or params['peer'] is not null or params['cards'] is not null
                    then hash(params, coalesce(pci_address, string_split(device_id, '/')[-1]), launch_shape)
                else hash(params)
            end,
            -- A slot may be wired with fewer lanes than its neighbours.
            if(part = 'link', hardware_limit, null)
        )) as peers,
        lake.least_share(evidence, part) as least_share,
        if(date_is_guess or is_misdated, null, measured_at) as dated_at
    from evidence
),

aged as (
    select
        *,
        -- An old imported log.
        coalesce(source <> 'peakflow' and not is_misdated and measured_at + interval 180 days < max(dated_at) over (), false)
            as is_archived,
        -- The device goes on being measured, but no sweep has this series any more.
        is_archived or coalesce(not is_misdated and measured_at + interval 35 days < max(dated_at) over (
            partition by device_id, source
        ), false) as is_dropped,
        first_value(position) over methods as head,
        (65536 - least(row_number() over methods, 65536))::usmallint as method_order,
        min(position) over (partition by series) as dated
    from keyed
    window methods as (partition by point order by lake.recency(date_is_guess, measured_at, run_id) desc, position)
),

-- The last digit that a tool prints. A value may end in a zero, so the peers' values count too.
digits as (
    select peers, min(list_max(list_filter(
        [1, 0.1, 0.01, 0.001, 0]::double[], lambda digit: digit = 0 or abs(value - digit * round(value / digit)) < 1e-9
    ))) as last_digit
    from keyed where source <> 'peakflow' group by peers
)

select
    position, head, method_order, dated, point, peers, series, hash(run_id) as run, measured_at, date_is_guess,
    is_misdated, is_archived, is_dropped, head <> position as is_replaced,
    machine, device, device_id, pci_address, serial, backend, source, benchmark, params, part, unit,
    pcie_width, pcie_slot_width, sweep, device_kind is not distinct from 'cpu' as is_cpu,
    value, status, reason, last_digit, least_share::double as least_share,
    if(higher_is_better, 1, -1) as sign,
    hash(device_id, source, part, is_dropped, is_misdated) as card_part,
    hash(card_part, benchmark) as card_benchmark,
    -- A slot may be wired with fewer lanes than the card has. A lane of generation 3 carries about 1 GB/s.
    if(hardware_limit > 0 and higher_is_better, hardware_limit, null) * coalesce(if(
        part = 'link' and hardware_limit > 0 and pcie_width > 0,
        least(1, pcie_width / least(16, 2 ** round(log2(hardware_limit) - pcie_generation + 3))),
        null
    ), 1) as usable_limit
from aged
left join digits using (peers)
