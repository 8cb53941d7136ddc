"""Makes the page for a lake."""

from datetime import UTC, datetime

from peakflow import __version__, checking
from peakflow.checking.result import CheckResult
from peakflow.lake.connection import explaining, open_snapshot, run_query
from peakflow.lake.location import Lake
from peakflow.lake.views import used_by_queries
from peakflow.report.cards import name_after_cards
from peakflow.report.evidence import chosen_cards
from peakflow.report.history import over_time
from peakflow.report.html import query_json, render
from peakflow.report.sections import present


def build_page(
    lake: Lake,
    full_check: bool = False,
    checked: CheckResult | None = None,
    machine: str | None = None,
    device: str | None = None,
) -> str:
    """`checked` has its cards. Without it, the page runs its own check.

    With `machine` or `device`, the page holds nothing of any other card but the range of its peers.
    """
    views = checking.VIEWS | used_by_queries("report")
    with open_snapshot(lake, views, store_present=True) as connection, explaining(lake):
        run_query(connection, "report/macros")
        only = None if machine is None and device is None else chosen_cards(connection, machine, device)
        data = present(connection, only)
        data["cells"] = [] if only else query_json(connection, "report/cells")
        [summary] = run_query(connection, "report/summary")
        size = summary.pop("rows"), summary.pop("series")
        data |= over_time(connection, *size, full_check, checked, only)
    name_after_cards(data["entries"], data["cards"])
    summary |= {
        "rows": None if only else size[0],
        "made": f"{datetime.now(UTC):%Y-%m-%d %H:%M}",
        "version": __version__,
    }
    return render(data | {"summary": summary, "is_evidence": bool(only)})
