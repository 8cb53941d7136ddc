"""The lake's latest values, and the numbers and names by which the page knows its entries and readings."""

from duckdb import DuckDBPyConnection

from peakflow.display.naming import label_readings, name_entries, reading_of
from peakflow.lake.engine import fetch
from peakflow.lake.schema import Row
from peakflow.report.rows import MACROS

# What people ask about first. Each is shown by one of its readings.
HEADLINES = (
    "compute.fp32", "memory.read", "transfer.h2d", "matrix.fp16", "transfer.d2h", "gemm.kernel", "compute.fp64",
    "launch.roundtrip",
)  # fmt: skip

# Every view of the present is built on these two, which take seconds for a fleet. So each is worked out once.
_KEEP_BEST = """
    create table kept_latest as select * replace (null::double[] as samples) from latest;
    create or replace macro latest_as_of(as_of, per_driver := false) as table from kept_latest;
    create table kept_best as from best;
    create or replace macro best_as_of(as_of, per_driver := false) as table from kept_best
"""

_ENTRIES = """
    create temp table entries as
    with newest as (
        select arg_max(rowid, (date_is_guess is not true, measured_at, series)) as example, count(value) as measured
        from kept_best
        group by entry
    )
    select
        row_number() over (order by machine, pci_address, device_id, source <> 'peakflow', source, backend, platform)
            - 1 as e,
        entry, machine, machine_is_guess, device, device_id, pci_address, backend, platform, source, driver, benchmark,
        measured_at, date_is_guess, measured
    from newest
    join kept_best on kept_best.rowid = example
"""

_READINGS = """
    create temp table readings as
    with counted as (
        select
            reading, min(rowid) as example, median(value) as typical,
            count(*) filter (where status <> 'unsupported') as entries
        from kept_best
        group by reading
        having entries > 0
    )
    select
        row_number() over (
            order by benchmark, list_sort([(axis.key = 'size', axis.key, try_cast(axis.value as double), axis.value)
                for axis in map_entries(params)]), unit, timer
        ) - 1 as r,
        counted.reading, benchmark, params, unit, timer, higher_is_better,
        -- The reading that stands for its benchmark: the most widely measured, at a size that is past the caches.
        row_number() over (
            partition by benchmark
            order by entries desc, try_cast(params['size'] as bigint) desc,
                params['precision'] is distinct from 'fp32', if(higher_is_better, -typical, typical), counted.reading
        ) = 1 as leads,
        if(leads, list_position($headlines, benchmark), null) as headline
    from counted
    join kept_best on kept_best.rowid = example
"""


def keep_present(connection: DuckDBPyConnection) -> None:
    """Leaves the tables `kept_best`, `entries` and `readings`. The page's lists are indexed by their `e` and `r`."""
    for statement in (MACROS, _KEEP_BEST, _ENTRIES):
        connection.execute(statement)
    connection.execute(_READINGS, {"headlines": HEADLINES})


def entries(connection: DuckDBPyConnection) -> list[Row]:
    rows = fetch(
        connection,
        """select * exclude (measured_at), min(e) over (partition by device_id) as card,
            strftime(measured_at, '%Y-%m-%d') || if(date_is_guess, '?', '') as seen
        from entries order by e""",
    )
    names = name_entries({row["entry"]: row for row in rows})
    return [
        {"place": name.place, "machine": name.machine, "model": name.model, "backend": name.backend}
        | {"tool": f"[{row['source']}]" if row["source"] not in ("peakflow", None) else None}
        | {key: row[key] for key in ("card", "device_id", "driver", "seen", "measured")}
        for row in rows
        for name in [names[row["entry"]]]
    ]


def readings(connection: DuckDBPyConnection) -> list[Row]:
    rows = fetch(connection, "from readings order by r")
    labels = label_readings(map(reading_of, rows))
    shown = ("benchmark", "unit", "higher_is_better", "leads", "headline")
    return [{"label": labels[reading_of(row)]} | {key: row[key] for key in shown} for row in rows]
