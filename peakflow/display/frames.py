"""Rows as pandas frames."""

from collections.abc import Sequence

import pandas as pd

from peakflow.display.tables import Rows

# By name, so that a column has its type also when it holds no value. All others are text.
_COLUMNS_OF_TYPE = {
    "float64": "value ratio noise_pct least most change_pct baseline hardware_limit",
    "int64": "devices failed_devices",
    "bool": "is_reference within_noise other_method is_trouble is_drift",
    "boolean": "is_old machine_is_guess date_is_guess is_misdated",  # These may be unknown.
    "datetime64[us, UTC]": "measured_at since",
    "object": "params failed_widths",
}
_TYPES = {column: kind for kind, columns in _COLUMNS_OF_TYPE.items() for column in columns.split()}


def as_frame(columns: Sequence[str], rows: Rows, remarks: list[str]) -> pd.DataFrame:
    frame = pd.DataFrame(rows, columns=columns, dtype=object)
    frame = frame.astype({column: _TYPES.get(column, "string") for column in columns})
    frame.attrs["remarks"] = remarks
    return frame
