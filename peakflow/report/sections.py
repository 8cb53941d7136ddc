"""The page's data about the latest values. It refers to entries and readings by their indices, `e` and `r`."""

from duckdb import DuckDBPyConnection

from peakflow.display.naming import Reading, label_readings, name_entries, reading_of, tool_of
from peakflow.lake.connection import run_query
from peakflow.lake.schema import Row
from peakflow.report.html import query_json

_PHASES = ("allocate", "upload", "multiply", "download", "release")  # in the order of trips.sql
_OF_A_READING = ("benchmark", "unit", "higher_is_better", "headline")


def present(connection: DuckDBPyConnection, only: list[str] | None) -> Row:
    """Also creates the tables `entries` and `readings`, which the other queries of the report read.

    `only` has the ids of the cards, if the page is not for all.
    """
    connection.execute('set variable "only" = ?::varchar[]', [only])
    return {
        "entries": _entries(run_query(connection, "report/entries")),
        "readings": _labelled(run_query(connection, "report/readings"), *_OF_A_READING),
        "curves": {
            "kinds": _labelled(run_query(connection, "report/curve_points"), "benchmark"),
            "own": query_json(connection, "report/entry_curves"),
            "models": query_json(connection, "report/model_curves"),
        },
        "roofline": query_json(connection, "report/roofline"),
        "round_trips": {
            "phases": _PHASES,
            "products": _products(run_query(connection, "report/products")),
            "trips": query_json(connection, "report/trips"),
        },
    }


def _entries(rows: list[Row]) -> list[Row]:
    names = name_entries({row["entry"]: row for row in rows})
    return [
        {"card": name.card, "model": name.model, "backend": name.backend}
        | {"tool": tool_of(row), "is_guess": bool(row["machine_is_guess"]), "place": name.place}
        | {key: row[key] for key in ("device_id", "driver", "seen", "measured")}
        for row in rows
        for name in [names[row["entry"]]]
    ]


def _labelled(rows: list[Row], *shown: str) -> list[Row]:
    labels = label_readings(map(reading_of, rows))
    return [{"label": labels[reading_of(row)]} | {key: row[key] for key in shown} for row in rows]


def _products(rows: list[Row]) -> list[str]:
    axes = (tuple((axis, str(value)) for axis, value in row["product"].items() if value is not None) for row in rows)
    return list(label_readings(Reading("gemm.roundtrip", params, "", "") for params in axes).values())
