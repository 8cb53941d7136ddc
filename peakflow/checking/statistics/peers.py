"""Which of several equal devices lag the others."""

from dataclasses import dataclass

import numpy as np

from peakflow.checking.statistics.noise import MAD_TO_SIGMA, STEADY, Floats, NoiseProfile, median
from peakflow.lake.views import LEAST_PEERS

LEAST_LAG = 0.05
RECENT_RUNS = 20
_SPREADS = 3.5
_USUAL_SPREAD = 0.02  # between healthy cards, which a handful of them cannot show


@dataclass(frozen=True)
class Lags:
    center: float
    spread: float
    lagging: list[int]


def levels_of(recent: Floats) -> tuple[Floats, Floats]:
    """For each row of scores: its usual level, and one that it reaches on a good night or has reached recently."""
    ordered = np.sort(recent)
    length = recent.shape[1]
    usual = (ordered[:, length // 2] + ordered[:, (length - 1) // 2]) / 2
    return usual, np.maximum(ordered[:, 3 * length // 4], recent[:, -5:].max(axis=1))


def find_lags(usual: Floats, good: Floats, runs: Floats, profile: NoiseProfile = STEADY) -> Lags:
    """A device must lag by enough to matter and beyond the spread: rounded values have no spread at all."""

    def against(reference: Floats, caution: int = 1) -> Lags:
        center = median(reference)
        spread = MAD_TO_SIGMA * median(np.abs(reference - center))
        uncertainty = np.maximum(max(spread, _USUAL_SPREAD * 2 / len(reference) ** 0.5), profile.noise / np.sqrt(runs))
        least = caution * np.maximum(LEAST_LAG, _SPREADS * uncertainty)
        lagging = (center - usual >= least) & (center - good >= np.maximum(least, center - usual) / 2)
        return Lags(center, spread, np.flatnonzero(lagging).tolist() if len(usual) >= LEAST_PEERS else [])

    # With one of two nodes slow, the median lies in the gap between them, and the spread is as wide as the gap.
    half, odd = divmod(len(usual), 2)
    if not odd and len((split := against(np.sort(usual)[half:], caution=2)).lagging) == half:
        return split
    return against(usual)
