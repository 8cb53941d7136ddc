"""Reads the numbers and dates in a table's cells. It uses SQL, since a table may have millions of them."""

from collections.abc import Sequence
from datetime import UTC, datetime

import duckdb

from peakflow.errors import UsageError
from peakflow.importers.parsing import FUTURE_ADVICE, NOT_FINITE, excerpt, latest_time
from peakflow.lake.engine import open_duckdb
from peakflow.lake.views import quote, quote_all, sql_text

NUMBER_ADVICE = "is not a number, or could be two: write it as 1234, 1234.5 or 1.2340"
DATE_ADVICE = "is not a date from 1970 to 2099, or could be two: write it as 2027-01-31 or 2027-01-31T02:00+01:00"

_DAYS = ("%Y-%m-%d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d-%b-%Y", "%a %d %b %Y", "%A %B %d %Y", "%Y%m%d")
_TIMES = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
_FORMATS = [*(day + time for day in _DAYS for time in _TIMES), "%Y%m%dT%H%M%SZ", "%a %b %d %H:%M:%S UTC %Y"]
# Apart, since in one list DuckDB would carry a row's offset over to later rows that have none.
_FORMATS_WITH_OFFSET = [f"{day} %H:%M:%S %z" for day in _DAYS]


def install(connection: duckdb.DuckDBPyConnection) -> None:
    connection.execute(f"""
        create macro not_finite() as {quote(f"(?i){NOT_FINITE}")};
        create macro time_formats() as {quote_all(_FORMATS)};
        create macro time_formats_with_offset() as {quote_all(_FORMATS_WITH_OFFSET)};
        {sql_text("queries/import/cells")}
    """)


def decimal_mark(connection: duckdb.DuckDBPyConnection, columns: Sequence[str], hint: str) -> str:
    """As SQL: the mark that the cells of these columns of `cells` show, or null if they show both or neither.

    It is the point unless a cell has a comma or two points, or some row meets the condition `hint`.
    """
    is_unclear = " or ".join([hint, *(f"contains({cell}, ',') or {cell} like '%.%.%'" for cell in columns)])
    if not connection.execute(f"from cells where {is_unclear} limit 1").fetchall():
        return "'.'"
    ((point, comma),) = connection.execute(f"""
        select bool_or(with_point(text) is not null and with_comma(text) is null),
            bool_or(with_comma(text) is not null and with_point(text) is null)
        from (select unnest([{", ".join(columns)}]) as text from cells)
    """).fetchall()
    return "null::varchar" if point == comma else "'.'" if point else "','"


def day_first(connection: duckdb.DuckDBPyConnection, column: str) -> str:
    """As SQL: whether this column of `cells` puts the day before the month, or null if it does not show."""
    ((day, month),) = connection.execute(f"""
        select bool_or(date_part_of({column}, 1) > 12), bool_or(date_part_of({column}, 3) > 12)
        from cells where regexp_matches({column}, year_last())
    """).fetchall()
    return "null::boolean" if day == month else str(day)


def parse_date(text: str) -> datetime:
    with open_duckdb() as connection:
        install(connection)
        query = "select epoch(plausible_time(moment(text, null::boolean))) from (select ? as text)"
        ((seconds,),) = connection.execute(query, [text.strip().encode(errors="replace").decode()]).fetchall()
    if seconds is None:
        raise UsageError(f"--date {excerpt(text)} {DATE_ADVICE}")
    if seconds > latest_time().timestamp():
        raise UsageError(f"--date {excerpt(text)} {FUTURE_ADVICE}")
    return datetime.fromtimestamp(seconds, UTC)
