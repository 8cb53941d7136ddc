"""Runs the check on rows that are in no lake."""

from collections.abc import Sequence
from importlib import import_module

from peakflow.checking.findings import Finding, State
from peakflow.checking.search import VIEWS, find
from peakflow.lake import views
from peakflow.lake.engine import open_duckdb, write_parquet
from peakflow.lake.publish import as_table, with_series
from peakflow.lake.schema import COLUMNS, Row
from peakflow.system.scratch import scratch_folder


class Judge:
    def __init__(self) -> None:
        import_module("pandas")  # Arrow imports it at the first query, and now there is time.
        self._connection = open_duckdb()
        # One thread is the quickest for so few rows, and takes the least from the node's jobs.
        self._connection.execute("set threads = 1;" + views.foundation() + views.definitions(VIEWS))

    def findings(self, rows: Sequence[Row]) -> list[Finding]:
        with scratch_folder() as scratch:
            file = scratch / "rows.parquet"
            write_parquet(self._connection, with_series(as_table(rows, scratch / "rows.json", COLUMNS)), file)
            self._connection.execute(
                views.pointing_at(dict.fromkeys(("history", "recent"), views.quote_all([str(file)])))
            )
            return [one for one in find(self._connection) if one.state in (State.OPEN, State.UNCONFIRMED)]
