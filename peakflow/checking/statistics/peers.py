"""What equal devices give when they are healthy."""

import numpy as np

from peakflow.checking.statistics.noise import MAD_TO_SIGMA, Floats, median

_FEW = 4  # cards, from which on their own spread begins to count


def healthy_level(levels: Floats, usual_spread: float) -> tuple[float, float]:
    """The level of healthy devices, and their spread.

    Both come from the better half, so that they hold for one of two cards, and with half of a fleet slow.
    """
    better = np.sort(levels)[len(levels) // 2 :]
    seen = MAD_TO_SIGMA * median(better - better[0])
    return float(better[0]), max(seen, usual_spread * (_FEW / len(levels)) ** 0.5)
