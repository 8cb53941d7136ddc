"""A kernel's output, checked against an array that the host computed."""

import numpy as np
from numpy.typing import ArrayLike

from peakflow.backends.device import Array, Device
from peakflow.outcomes import WrongResult


class Output:
    """`tolerance` is the error allowed in each element, as a share of the largest expected magnitude.

    `start` is what a kernel that works in place, or adds to its output, must find there.
    """

    def __init__(
        self, device: Device, expected: ArrayLike, tolerance: float = 0, start: ArrayLike | None = None
    ) -> None:
        self._device, self._expected = device, np.ascontiguousarray(expected).reshape(-1)
        if not self._expected.size or not np.isfinite(self._expected).all():
            raise ValueError("the expected output is empty, or has values that are not finite")
        if not 0 <= tolerance < 1:
            raise ValueError("the tolerance is a share of the largest expected magnitude, from 0 to below 1")
        self._allowed = tolerance and tolerance * float(np.abs(self._expected).max())
        self._start = _far_from(self._expected)
        if start is not None:
            self._start[:] = np.ravel(start)
        self.buffer = device.allocate(self._expected.nbytes)

    def poison(self) -> None:
        self._device.upload(self.buffer, self._start.view(np.uint8))
        self._device.finish()

    def check(self, _repeats: int) -> None:
        expected, found = self._expected, self._device.get(self.buffer, self._expected.dtype)
        is_right = found == expected
        if self._allowed:
            with np.errstate(invalid="ignore", over="ignore"):
                is_right = np.abs(found.astype(np.result_type(found, np.float32)) - expected) <= self._allowed
        if len(wrong := np.flatnonzero(~is_right)):
            raise WrongResult(
                f"{len(wrong):,} of {len(expected):,} {expected.dtype} elements differ from the reference; "
                f"element {wrong[0]:,} is {found[wrong[0]]}, not {expected[wrong[0]]}"
            )


def _far_from(expected: Array) -> Array:
    if expected.dtype.kind in "iu":  # half the type's range away, since the inverse of 0 is only -1
        limits = np.iinfo(expected.dtype)
        return np.asarray(expected ^ expected.dtype.type(limits.min or limits.max // 2 + 1))
    return ~expected if expected.dtype.kind == "b" else np.full_like(expected, np.nan)
