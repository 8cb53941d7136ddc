"""Rows as pandas frames, and the types of their columns there and in SQL."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from peakflow.display.tables import Rows

if TYPE_CHECKING:
    from pandas import DataFrame


class ColumnType(NamedTuple):
    pandas: str
    sql: str


# By name, so that a column has its type also when it holds no value. All others are text.
_COLUMNS_OF_TYPE = {
    ColumnType("float64", "double"): "value ratio noise_pct least most change_pct baseline hardware_limit",
    ColumnType("int64", "bigint"): "devices failed_devices",
    ColumnType("Int64", "bigint"): "runs readings",  # These may be unknown.
    ColumnType("bool", "boolean"): "is_reference within_noise other_method is_trouble is_drift",
    ColumnType("boolean", "boolean"): "is_old machine_is_guess date_is_guess is_misdated",  # So may these.
    ColumnType("datetime64[us, UTC]", "timestamptz"): "measured_at since",
    ColumnType("object", "map(varchar, varchar)"): "params",
    ColumnType("object", "varchar[]"): "failed_widths",
}
_TYPES = {column: kind for kind, columns in _COLUMNS_OF_TYPE.items() for column in columns.split()}


def type_of(column: str) -> ColumnType:
    return _TYPES.get(column, ColumnType("string", "varchar"))


def as_frame(columns: Sequence[str], rows: Rows, remarks: list[str]) -> DataFrame:
    from pandas import DataFrame  # Late, since it is slow to load and SQL needs only the types.

    frame = DataFrame(rows, columns=columns, dtype=object)
    frame = frame.astype({column: type_of(column).pandas for column in columns})
    frame.attrs["remarks"] = remarks
    return frame
