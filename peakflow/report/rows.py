"""Query results in the forms that the page needs."""

from collections.abc import Mapping
from typing import Any

from duckdb import DuckDBPyConnection

from peakflow.lake.schema import Row

# Six digits, or the whole part if that is longer. JSON has no NaN.
MACROS = """
    create temp macro brief(x) as
    case when x = 0 then 0 when isfinite(x) then round(x, greatest(0, 5 - floor(log10(abs(x))))::integer) end
"""


class Json(str):
    """Text that is JSON already. A fleet has a million numbers, which DuckDB spells much faster than Python."""


def fetch(connection: DuckDBPyConnection, query: str, parameters: Mapping[str, Any] | None = None) -> list[Row]:
    connection.execute(query, parameters)
    columns = [column[0] for column in connection.description]
    return [dict(zip(columns, row, strict=True)) for row in connection.fetchall()]


def fetch_json(connection: DuckDBPyConnection, query: str) -> Json:
    """A list of objects, in the query's order."""
    objects = connection.execute(f"select to_json(found) from ({query}) as found").fetchall()
    return Json("[" + ",".join(text for (text,) in objects) + "]")
