"""Finds the points that should work and do not."""

from collections.abc import Iterator

from peakflow.checking.causes import Swap
from peakflow.checking.findings import UNKNOWN_CAUSE, Finding, Kind, State
from peakflow.checking.history import History, naming
from peakflow.display.labels import counted
from peakflow.errors import first_line
from peakflow.lake.schema import Status

# These say that a point was not measured, not that it cannot be.
_EXCUSED = {Status.BUSY, Status.DISTURBED, Status.INTERRUPTED}
_EXCUSED_RUNS = 2

_FAILING = """
    with failing as materialized (
        select * from checked where status <> 'ok' and not is_replaced
    ),

    -- Under any method, so that a new kernel that fails is seen.
    past as not materialized (
        select kin.point, timeline.measured_at, timeline.value, timeline.status, timeline.driver
        from timeline
        join (select series, point from checked semi join failing using (point)) as kin using (series)
    ),

    worked as materialized (
        select point, max(measured_at) as sound_at, arg_max(value, (measured_at, value)) as baseline,
            arg_max_null(driver, (measured_at, driver)) as old_driver
        from past where status = 'ok' group by point
    ),

    -- A point that was never supported is the usual case, and no news.
    suspects as materialized (
        select * from failing left join worked using (point)
        where sound_at is not null or (source = 'peakflow' and in_trouble(status) and (
            status = 'wrong'
            or benchmark = lake.discovery_benchmark()
            or peers in (select peers from checked where status = 'ok')
        ))
    ),

    broke as (
        select point, min(past.measured_at) as since, count(*) as runs,
            arg_min_null(driver, (past.measured_at, driver)) as new_driver
        from past join suspects using (point)
        where sound_at is null or past.measured_at > sound_at
        group by point
    ),

    discoveries as (
        select machine, pci_address, measured_at as found_at
        from timeline
        where benchmark = lake.discovery_benchmark()
    )

    select
        suspects.*, new_driver, runs,
        -- A dead card has no rows of its own since it died.
        coalesce(since, (
            select min(found_at) from discoveries
            where discoveries.machine = suspects.machine and discoveries.pci_address = suspects.pci_address
                and found_at > sound_at
        ), measured_at) as since
    from suspects
    left join broke using (point)
    where benchmark <> lake.discovery_benchmark() or not exists (
        from checked
        where checked.machine = suspects.machine and checked.pci_address = suspects.pci_address
            and checked.measured_at = suspects.measured_at and checked.benchmark <> lake.discovery_benchmark()
    )
    order by position
"""


def failure_findings(history: History) -> Iterator[Finding]:
    for row in history.connection.sql(_FAILING).to_arrow_table().to_pylist():
        reason = first_line(row["reason"])
        cause, shared = f"{row['status']}: {reason or UNKNOWN_CAUSE}", None
        excused = row["status"] in _EXCUSED
        if not excused and row["old_driver"] and row["new_driver"] not in (None, row["old_driver"]):
            shared = str(Swap("driver", row["old_driver"], row["new_driver"]))
            cause += f"; {shared}"
        state = State.UNMEASURED if excused and (row["runs"] or 0) <= _EXCUSED_RUNS else State.OPEN
        worked = f"last ok on {row['sound_at']:%Y-%m-%d}" if row["sound_at"] else "never ok on this device"
        yield Finding(
            kind=Kind.FAILURE,
            **naming(row),
            since=row["since"],
            seen_at=row["measured_at"],
            sound_at=row["sound_at"],
            baseline=row["baseline"],
            cause=cause,
            shared_cause=shared,
            evidence=f"{counted(row['runs'], 'run')} in a row, {worked}" if row["runs"] else worked,
            points=row["runs"],
            state=State.PAST if row["is_dropped"] else state,
        )
