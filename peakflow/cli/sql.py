"""`peakflow sql`."""

from itertools import chain
from typing import Annotated

import typer

from peakflow.cli.options import Format, FormatOption, LakeOption
from peakflow.errors import UsageError


def sql(
    query: Annotated[str, typer.Argument(metavar="QUERY", help="Such as 'select * from latest'.")],
    lake: LakeOption = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """Run a DuckDB query over the lake's views.

    The views are results, latest, standing, best and round_trips; comparison() is a table macro.
    """
    import duckdb

    from peakflow import connect
    from peakflow.cli.output import print_rows, printable

    with connect(lake) as connection:
        try:
            if not connection.extract_statements(query):
                raise UsageError("the query is empty")
            connection.execute(query)
            columns = [column[0] for column in connection.description]
            batches = iter(lambda: connection.fetchmany(2048), [])
            print_rows(columns, chain.from_iterable(batches), format)
        except (duckdb.Error, UnicodeError) as error:
            raise UsageError(printable(str(error), keep="\n")) from error
