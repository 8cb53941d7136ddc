"""The page's data about the past: the check's findings, and the history of as many series as a small page can hold."""

from collections.abc import Sequence

from duckdb import DuckDBPyConnection

from peakflow import checking
from peakflow.checking import Finding
from peakflow.checking.parts import PARTS, Part
from peakflow.lake.connection import run_query
from peakflow.lake.schema import Row
from peakflow.lake.views import quote, sql_text
from peakflow.report.attention import attention, flagged_series
from peakflow.report.html import query_json

# These bound the page's size and the time to build it.
MOST_VALUES = 450_000
MOST_FLAGGED = 200
MOST_VALUES_OF_A_SERIES = 1000
# Beyond this many rows, a check of every series takes more than a few seconds.
MOST_ROWS_CHECKED = 6_000_000
# With more benchmarks, one pass over the lake is quicker than a pass for each.
_MOST_PASSES = 12


def over_time(
    connection: DuckDBPyConnection, rows: int, series: int, full_check: bool, findings: Sequence[Finding] | None
) -> Row:
    """`rows` and `series` are the lake's counts."""
    average_length = min(max(rows / max(series, 1), 1), MOST_VALUES_OF_A_SERIES)
    run_query(connection, "report/charted", room=int(MOST_VALUES / average_length))
    is_partial = findings is None and not full_check and rows > MOST_ROWS_CHECKED
    searched = series
    if is_partial:
        lags = {"parts": list(PARTS), "lags": [part.least_lag for part in PARTS.values()], "other_lag": Part.least_lag}
        searched = run_query(connection, "report/searched", **lags)[0]["Count"]
        _store_timeline(connection, "searched")
    if findings is None:
        findings = checking.find(connection, timeline="short_timeline" if is_partial else "timeline")
    groups = checking.group(findings)
    run_query(connection, "report/chart_findings", series=flagged_series(groups)[:MOST_FLAGGED])
    if not is_partial:
        _store_timeline(connection, "charted")
    history = {
        **run_query(connection, "report/charted_share")[0],
        "most_points": MOST_VALUES_OF_A_SERIES,
        "most_flagged": MOST_FLAGGED,
        "lines": query_json(connection, "report/history", most=MOST_VALUES_OF_A_SERIES),
        "peers": query_json(connection, "report/peer_history"),
    }
    coverage = {"searched": searched, "series": series}
    return {"history": history, "attention": attention(connection, findings, groups) | coverage}


def _store_timeline(connection: DuckDBPyConnection, table: str) -> None:
    """Create `short_timeline` for the series in `table`."""
    benchmarks = [name for (name,) in connection.execute(f"select distinct benchmark from {table}").fetchall()]
    timeline = "from timeline"
    if 0 < len(benchmarks) <= _MOST_PASSES and all(benchmarks):
        # Packs are sorted by benchmark, so a pass for one benchmark skips most of the lake.
        timeline = " union all ".join(f"from timeline where benchmark = {quote(name)}" for name in benchmarks)
    connection.execute(sql_text("queries/report/short_timeline").format(timeline=timeline), {"series": table})
