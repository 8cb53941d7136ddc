-- One row per series that should have a value and has none: since when, and its last good value.
with failing as materialized (
    select * from checked where status <> 'ok' and not is_replaced
),

-- Under any method, so that a new kernel that fails is seen.
past as not materialized (
    select any_method.point, timeline.measured_at, timeline.value, timeline.status, timeline.driver
    from query_table($timeline) as timeline
    join (select series, point from checked semi join failing using (point)) as any_method using (series)
),

worked as materialized (
    select point, max(measured_at) as last_ok_at, arg_max(value, (measured_at, value)) as baseline,
        arg_max_null(driver, (measured_at, driver)) as old_driver
    from past where status = 'ok' group by point
),

-- A point that was never supported is the usual case, and no finding.
suspects as materialized (
    select * from failing left join worked using (point)
    where last_ok_at is not null or (source = 'peakflow' and in_trouble(status) and (
        status = 'wrong'
        -- No healthy card takes long over these points.
        or (status = 'timeout' and sweep = 'health')
        or benchmark = lake.discovery_benchmark()
        or peers in (select peers from checked where status = 'ok')
    )) or (is_misdated and in_trouble(status) and series in (select series from checked where status = 'ok'))
),

failed_runs as (
    select
        point,
        min(past.measured_at) filter (where past.status = suspects.status) as since,
        count(*) filter (where past.status = suspects.status) as runs,
        arg_min_null(driver, (past.measured_at, driver)) filter (where is_evidence(past.status)) as new_driver,
        list(past.measured_at) filter (where past.status <> suspects.status) as otherwise_at
    from past join suspects using (point)
    where (last_ok_at is null or past.measured_at > last_ok_at) and not is_misdated
    group by point
),

discoveries as (
    select machine, pci_address, measured_at as found_at from query_table($timeline)
    where benchmark = lake.discovery_benchmark()
)

select
    suspects.*, new_driver, runs, otherwise_at,
    exists (
        from discoveries
        where (discoveries.machine, discoveries.pci_address, found_at) = (suspects.machine, suspects.pci_address, measured_at)
    ) as is_dead,
    -- A dead card has no rows of its own since it died.
    coalesce(since, (
        select min(found_at) from discoveries
        where discoveries.machine = suspects.machine and discoveries.pci_address = suspects.pci_address
            and found_at > last_ok_at
    ), measured_at) as since
from suspects
left join failed_runs using (point)
where benchmark <> lake.discovery_benchmark() or not exists (
    from checked
    where checked.machine = suspects.machine and checked.pci_address = suspects.pci_address
        and checked.measured_at = suspects.measured_at and checked.benchmark <> lake.discovery_benchmark()
)
order by position
