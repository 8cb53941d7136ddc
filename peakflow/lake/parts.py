"""The part that a point loads, for code that has no lake open. The rule is in sql/macros/part_of.sql."""

import json
from collections.abc import Sequence

from peakflow.lake import views
from peakflow.lake.engine import open_duckdb
from peakflow.lake.schema import Row

_SHAPE = '[{"benchmark": "varchar", "params": "map(varchar, varchar)", "part": "varchar"}]'


def parts_of(rows: Sequence[Row]) -> list[str]:
    points = json.dumps([{name: row.get(name) for name in ("benchmark", "params", "part")} for row in rows])
    query = f"select [part_of(row.benchmark, row.params, row.part) for row in from_json(?, '{_SHAPE}')]"
    with open_duckdb() as connection:
        [(parts,)] = connection.execute(views.definitions(["part_of"]) + query, [points]).fetchall()
    return list(parts)
