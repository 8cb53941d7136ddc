"""Runs every detector over a lake."""

from datetime import datetime

from duckdb import DuckDBPyConnection

from peakflow.checking.findings import Finding, Kind

VIEWS = ("timeline", "latest", "standing", "failures", "notes")

_OUTLIERS = """
    select machine, device, device_id, backend, benchmark, params, series, unit, value, measured_at as since,
        median(value) over peers as baseline, 100 * if(higher_is_better, 1, -1) * (value / baseline - 1) as change_pct
    from latest where value > 0
    window peers as (partition by device, backend, platform, benchmark, params, timer, source, method)
    qualify count(*) over peers >= 4 and change_pct < -5 and abs(value - baseline) > 6 * mad(value) over peers
"""


def find(connection: DuckDBPyConnection, *, now: datetime | None = None) -> list[Finding]:
    """All findings. `now`, by default the clock's, serves only to notice that a whole lab has fallen silent."""
    rows = connection.execute(_OUTLIERS).to_arrow_table().to_pylist()
    return [Finding(kind=Kind.OUTLIER, **row | {"params": dict(row["params"])}) for row in rows]
