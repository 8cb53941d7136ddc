"""The view `findings`, through which SQL reads what `peakflow check` finds."""

import json

from duckdb import DuckDBPyConnection

from peakflow.checking.result import CheckResult, run_check
from peakflow.display.frames import type_of
from peakflow.display.tables import Format, format_rows
from peakflow.lake.location import Lake
from peakflow.lake.views import FINDINGS, quote


def add_findings(connection: DuckDBPyConnection, lake: Lake) -> None:
    """Each query that reads the view checks the lake anew, in a connection of its own."""

    def as_json(_: int) -> str:
        return "".join(format_rows(*run_check(lake, None, None).rows(), Format.JSON))

    # Python cannot give DuckDB a table function. The argument is there so that the call is no constant, which DuckDB
    # may compute while it plans. With `side_effects` instead, a subquery would check once for each outer row.
    connection.create_function(
        "peakflow_findings", as_json, [connection.sqltype("bigint")], connection.sqltype("varchar")
    )
    columns, _ = CheckResult([], [], is_complete=True).rows()
    types = json.dumps([{column: type_of(column).sql for column in columns}])
    connection.execute(f"""
        create view {FINDINGS} as
        with checked as materialized (select from_json(peakflow_findings(range), {quote(types)}) as found from range(1))
        select unnest(found, max_depth := 2) from checked
    """)
