"""NumPy's number types, and by name the narrow ones that it lacks."""

from importlib import import_module
from typing import Any

import numpy as np

NumberType = type[np.generic] | str


def dtype_of(number_type: NumberType) -> np.dtype[Any]:
    if isinstance(number_type, str):
        import_module("ml_dtypes")  # which takes most of a second, so only the points that need it pay
    return np.dtype(number_type)
