"""`gemm.kernel` on the matrices that clpeak gives cuBLASLt: every 32-bit word is the same."""

from typing import Any
from unittest.mock import patch

import numpy as np

from peakflow.backends.device import Array, Device
from peakflow.benchmarks import gemm
from peakflow.benchmarks.framework.definition import Trial


def _ones(dtype: np.dtype[Any], count: int) -> Array:
    return np.ones(count * dtype.itemsize // 4, np.float32).view(dtype)


def kernel(device: Device, **axes: Any) -> Trial:
    with patch.object(gemm.operands, "random_values", _ones), patch.object(gemm.library, "random_values", _ones):
        return gemm.kernel(device, **axes)
