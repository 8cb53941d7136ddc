"""Fits the two shapes of a change, a step and a slope, to a stretch of scores."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from peakflow.checking.statistics.levels import LASTING_RUNS
from peakflow.checking.statistics.noise import Floats, Indices

_KNOTS = 20
_ERRATIC_RECOVERY = 15  # good runs in a row


@dataclass(frozen=True)
class Ramp:
    """Level up to the index `start`, straight from there to `end`, and level again."""

    start: int
    end: int
    before: float
    after: float
    misfit: float  # the sum of squared residuals


def date_step(scores: Floats, before: float, after: float, noise: float) -> tuple[int, int, int]:
    """The index of a step's first value: the earliest that is credible, the median estimate, and the latest."""

    def likelihood(level: float) -> Floats:
        # With a floor, a spike counts for neither level.
        floored: Floats = np.log(np.exp(-0.5 * ((scores - level) / noise) ** 2) + 1e-3)
        return floored

    # A spike next to the step goes with the level that it is nearer to, if it is near at all.
    lean = np.abs(scores - after) - np.abs(scores - before)
    fit = (likelihood(before) - likelihood(after) + 0.1 * np.sign(lean)).cumsum()[:-1]
    belief = np.exp(fit - fit.max()).cumsum()
    first, likely, last = np.searchsorted(belief, belief[-1] * np.array([0.005, 0.5, 0.995])) + 1
    return int(first), int(likely), int(last)


def date_loss(shortfalls: Floats, loss: float, is_erratic: bool) -> tuple[int, int]:
    """The index after the last recovery from a loss that is here now, and that of its first run since."""
    is_slow = shortfalls >= min(loss / 2, shortfalls.max())
    is_good = shortfalls[: np.flatnonzero(is_slow)[-1]] < loss / 3
    edges = np.flatnonzero(np.diff(is_good, prepend=False, append=False))
    recoveries = edges[1::2][edges[1::2] - edges[::2] >= (_ERRATIC_RECOVERY if is_erratic else LASTING_RUNS)]
    start = int(recoveries.max(initial=0))
    if is_erratic:
        return start, start + int(is_slow[start:].argmax())
    from_here_on = (np.clip(shortfalls[start:], 0, loss) - loss / 2)[::-1].cumsum()[::-1]
    return start, start + int(from_here_on.argmax())


def fit_ramp(scores: Floats) -> Ramp:
    starts, ends, means, squares = _ramps(len(scores))
    level = float(scores.mean())
    # A ramp is a sum of equal steps, and the product with a step is the sum of the scores from there on.
    areas = -(scores - level).cumsum().cumsum()
    products = (areas[ends - 1] - np.where(starts, areas[starts - 1], 0)) / (ends - starts)
    best = int((products**2 / squares).argmax())
    rise = float(products[best] / squares[best])
    before = level - rise * float(means[best])
    misfit = float(scores.var() * len(scores) - rise * products[best])
    return Ramp(int(starts[best]), int(ends[best]), before, before + rise, misfit)


@lru_cache
def _ramps(length: int) -> tuple[Indices, Indices, Floats, Floats]:
    """The ramps from 0 to 1 between any two knots, with their means and their sums of squares about those."""
    knots = np.unique(np.linspace(0, length - 1, _KNOTS).astype(np.intp))
    starts, ends = (knots[side] for side in np.triu_indices(len(knots), 1))
    width, top = ends - starts, length - 1 - ends
    means = ((width + 1) / 2 + top) / length
    return starts, ends, means, (width + 1) * (2 * width + 1) / (6 * width) + top - length * means**2
