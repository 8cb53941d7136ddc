"""Cuts `timeline` down to some series, since reading all of a fleet's history takes longer than a page may."""

from duckdb import DuckDBPyConnection

from peakflow.lake.views import quote

# Beyond this many results, a check of every series takes more than a few seconds.
MOST_ROWS_CHECKED = 6_000_000
_MOST_LAGGING = 2000
_MOST_PASSES = 12

# What the check cannot judge without a history, besides the series that the page charts.
_SUSPECTS = f"""
    create temp table searched as
    with watching as materialized (
        select series, benchmark, point, peers, device_id, source, status, measured_at, value, higher_is_better
        from watched
    ),
    usual as (
        select peers, median(value) as typical from watching where status = 'ok' group by peers
    ),
    broken as (
        select point from watching where in_trouble(status) or (status <> 'ok' and peers in (select peers from usual))
    ),
    lagging as (
        select series, benchmark
        from (
            select *, if(higher_is_better, value / typical, typical / value) as share
            from watching join usual using (peers)
        )
        where share < 0.95
        order by share, series
        limit {_MOST_LAGGING}
    ),
    -- Any one series shows whether its device has fallen silent.
    witnesses as (
        select unnest(arg_max({{'series': series, 'benchmark': benchmark}}, (measured_at, series)))
        from watching
        group by device_id, source
        having not bool_or(series in (select series from charted))
    )
    select series, benchmark from charted
    union select series, benchmark from watching where point in (from broken)
    union select series, benchmark from latest where benchmark = lake.discovery_benchmark()
    union from lagging
    union from witnesses
"""


def keep_suspects(connection: DuckDBPyConnection) -> int:
    """Keep the charted series, and those whose latest result looks wrong. Returns how many that is."""
    [(count,)] = connection.execute(_SUSPECTS).fetchall()
    keep_series(connection, "searched")
    return int(count)


def keep_series(connection: DuckDBPyConnection, table: str) -> None:
    """From here on, `timeline` has only the series in `table`, and the columns that the check and the page read."""
    benchmarks = [name for (name,) in connection.execute(f"select distinct benchmark from {table}").fetchall()]
    source = "from timeline"
    if 0 < len(benchmarks) <= _MOST_PASSES and all(benchmarks):
        # Packs are sorted by benchmark, so a pass for each one skips most of them.
        source = " union all ".join(f"from timeline where benchmark = {quote(name)}" for name in benchmarks)
    connection.execute(f"""
        create table kept_timeline as
        select
            series, run_id, measured_at, machine, device_id, pci_address, source, backend, driver, benchmark, status,
            value, unit
        from ({source})
        semi join {table} using (series);
        create or replace view timeline as from kept_timeline
    """)
