"""Keeps the page in the lake, where everyone who can read the results can read it."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from peakflow.checking.result import CheckResult
from peakflow.errors import PeakflowError
from peakflow.lake.location import Lake
from peakflow.report.build import build_page

LATEST, METRICS = "reports/latest.html", "reports/peakflow.prom"
PAGES_KEPT = 30  # A fleet's page has 10 MB.

_DATED = re.compile(r"reports/[0-9]{8}T[0-9]{6}Z\.html")


def publish_page(lake: Lake, checked: CheckResult | None = None) -> str:
    """Returns the URL of this page, which the next one does not replace.

    `checked` has its cards. Without it, every series is checked here.
    """
    if not lake.exists():
        raise PeakflowError(f"there is no lake at {lake.url} to report on")
    page = build_page(lake, full_check=True, checked=checked).encode()
    name = f"reports/{datetime.now(UTC):%Y%m%dT%H%M%SZ}.html"
    lake.write(name, page)
    lake.write(LATEST, page)
    with suppress(PeakflowError):  # The right to delete is not needed to publish.
        for old in sorted(filter(_DATED.fullmatch, lake.files("reports")))[:-PAGES_KEPT]:
            lake.remove(old)
    return Path(lake.url, name).as_uri() if lake.is_local else f"{lake.url}/{name}"
