"""Query results as JSON."""

from duckdb import DuckDBPyConnection

from peakflow.lake.views import sql_text


class Json(str):
    """Text that is JSON already. A fleet has a million numbers, which DuckDB writes much faster than Python."""


def query_json(connection: DuckDBPyConnection, name: str, **parameters: object) -> Json:
    """The rows of a file of sql/queries, as a list of objects."""
    objects = connection.execute(f"select to_json(found) from ({sql_text(f'queries/{name}')}) as found", parameters)
    return Json("[" + ",".join(text for (text,) in objects.fetchall()) + "]")
