"""Which of several equal devices lag the others."""

from dataclasses import dataclass

import numpy as np

from peakflow.analysis.noise import MAD_TO_SIGMA, STEADY, Floats, Temper, median

LEAST_DEVICES = 3
LEAST_LAG = 0.05
RECENT_POINTS = 20
_SPREADS = 3.5
_USUAL_SPREAD = 0.02  # between healthy cards, which a handful of them cannot show


@dataclass(frozen=True)
class Lags:
    center: float
    spread: float
    lagging: list[int]


def standing_of(recent: Floats) -> tuple[Floats, Floats]:
    """For each row of scores: its usual level, and one that it reaches on a good night or has reached of late."""
    ordered = np.sort(recent)
    length = recent.shape[1]
    usual = (ordered[:, length // 2] + ordered[:, (length - 1) // 2]) / 2
    return usual, np.maximum(ordered[:, 3 * length // 4], recent[:, -5:].max(axis=1))


def find_lags(usual: Floats, good: Floats, points: Floats, temper: Temper = STEADY) -> Lags:
    """A device must lag by enough to matter and beyond the spread: rounded values have no spread at all."""
    center = median(usual)
    spread = MAD_TO_SIGMA * median(np.abs(usual - center))
    if len(usual) < LEAST_DEVICES:
        return Lags(center, spread, [])
    doubt = np.maximum(max(spread, _USUAL_SPREAD * 2 / len(usual) ** 0.5), temper.noise / np.sqrt(points))
    least = np.maximum(LEAST_LAG, _SPREADS * doubt)
    lagging = (center - usual >= least) & (center - good >= np.maximum(least, center - usual) / 2)
    return Lags(center, spread, np.flatnonzero(lagging).tolist())
