"""Query results in the forms that the page needs."""

from duckdb import DuckDBPyConnection

# Six digits, or the whole part if that is longer. JSON has no NaN.
MACROS = """
    create temp macro brief(x) as
    case when x = 0 then 0 when isfinite(x) then round(x, greatest(0, 5 - floor(log10(abs(x))))::integer) end
"""


class Json(str):
    """Text that is JSON already. A fleet has a million numbers, which DuckDB spells much faster than Python."""


def fetch_json(connection: DuckDBPyConnection, query: str) -> Json:
    """A list of objects, in the query's order."""
    objects = connection.execute(f"select to_json(found) from ({query}) as found").fetchall()
    return Json("[" + ",".join(text for (text,) in objects) + "]")
