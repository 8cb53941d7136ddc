"""Loads a plain table from Parquet into the table `cells`."""

from pathlib import Path

import duckdb

from peakflow.importers.delimited import column_name
from peakflow.importers.parquet_size import require_modest
from peakflow.importers.table import Cells, load_cells, require_size
from peakflow.lake.engine import read_file

MAGIC = b"PAR1"


def load(connection: duckdb.DuckDBPyConnection, path: Path) -> Cells:
    """As text, so that both kinds of table are read by the same rules."""
    source = read_file(path)
    ((rows,),) = connection.execute(f"select count(*) from {source}").fetchall()
    table = connection.sql(f"from {source}")
    require_size(rows, len(table.columns))
    require_modest(connection, path)
    texts = [
        f"to_json(#{index})::varchar" if kind.id in ("list", "map", "struct") else f"#{index}::varchar"
        for index, kind in enumerate(table.types, 1)
    ]
    load_cells(connection, source, "row_number() over ()", texts)
    return Cells([column_name(name) for name in table.columns], "row")
