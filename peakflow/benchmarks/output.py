"""A kernel's output, checked against an array that the host computed."""

import numpy as np

from peakflow.backends.device import Array, Device
from peakflow.outcomes import WrongResult


class Output:
    """`tolerance` is the error allowed in each element, as a share of the largest expected magnitude."""

    def __init__(self, device: Device, expected: Array, tolerance: float = 0) -> None:
        self._device, self._expected = device, np.ascontiguousarray(expected).reshape(-1)
        if not np.isfinite(self._expected).all():
            raise ValueError("the expected output has values that are not finite")
        self._allowed = tolerance and tolerance * float(np.abs(self._expected).max())
        self.buffer = device.allocate(expected.nbytes)

    def poison(self) -> None:
        is_whole = self._expected.dtype.kind in "iub"
        spoilt = ~self._expected if is_whole else np.full_like(self._expected, np.nan)
        self._device.upload(self.buffer, spoilt.view(np.uint8))
        self._device.finish()

    def check(self, _repeats: int) -> None:
        expected, found = self._expected, self._device.get(self.buffer, self._expected.dtype)
        is_right = found == expected
        if self._allowed:
            with np.errstate(invalid="ignore", over="ignore"):
                is_right = np.abs(found.astype(np.result_type(found, np.float32)) - expected) <= self._allowed
        if len(wrong := np.flatnonzero(~is_right)):
            raise WrongResult(
                f"{len(wrong):,} of {len(expected):,} elements differ from the reference; "
                f"element {wrong[0]:,} is {found[wrong[0]]}, not {expected[wrong[0]]}"
            )
