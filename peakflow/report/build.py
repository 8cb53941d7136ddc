"""Makes the page for a lake."""

from collections.abc import Sequence
from datetime import UTC, datetime

from peakflow import __version__, checking
from peakflow.checking import Finding
from peakflow.lake.connection import explaining, open_snapshot, run_query
from peakflow.lake.location import Lake
from peakflow.lake.views import used_by_queries
from peakflow.report.history import over_time
from peakflow.report.html import render
from peakflow.report.sections import present


def build_page(lake: Lake, full_check: bool = False, findings: Sequence[Finding] | None = None) -> str:
    """`findings` are all that `checking.find` gave for this lake. Without them, the page runs its own check."""
    views = checking.VIEWS | used_by_queries("report")
    with open_snapshot(lake, views, store_present=True) as connection, explaining(lake):
        run_query(connection, "report/macros")
        data = present(connection)
        [summary] = run_query(connection, "report/summary")
        data |= over_time(connection, summary["rows"], summary.pop("series"), full_check, findings)
    return render(data | {"summary": summary | {"made": f"{datetime.now(UTC):%Y-%m-%d %H:%M}", "version": __version__}})
