"""Counts that a kernel keeps as it compares, for benchmarks in which every run must be right and not just the last."""

import numpy as np

from peakflow.backends.device import Device
from peakflow.outcomes import WrongResult


class Tally:
    """Each item has a record of 64-bit numbers: its matches, its mismatches, then details of its first mismatch."""

    def __init__(self, device: Device, items: int, details: int) -> None:
        self._device, self._width = device, 2 + details
        self.buffer = device.put(np.zeros((items, self._width), np.uint64))
        self._expected = self._expected_before = 0

    def expect(self, comparisons: int) -> None:
        self._expected += comparisons

    def begin(self) -> None:
        """A trial's `poison`. It clears nothing, so an error during the warm-up counts too."""
        self._expected_before = self._expected

    def first_mismatch(self) -> tuple[int, list[int]] | None:
        """The number of mismatches, and the lowest details. Raises if comparisons are missing."""
        records = self._device.get(self.buffer, np.uint64).reshape(-1, self._width)
        if len(wrong := records[records[:, 1] > 0]):
            return int(wrong[:, 1].sum()), wrong[wrong[:, 2].argmin(), 2:].tolist()
        if (matches := int(records[:, 0].sum())) != self._expected or self._expected == self._expected_before:
            raise WrongResult(f"the device made {matches:,} of {self._expected:,} comparisons")
        return None
