"""How much a series varies by itself. A score is the logarithm of a value, signed so that more is better."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]

MAD_TO_SIGMA = 1.4826
_QUARTILE_TO_SIGMA = 3.14  # for the lower quartile of absolute values
_DIP = 4.5  # standard deviations, by a rough estimate
SPIKE = 3.5  # standard deviations. Normal noise goes further once in 2,000 runs.


@dataclass(frozen=True)
class NoiseProfile:
    """What to expect of a kind of benchmark, as fractions of its value."""

    noise: float = 0.005  # from run to run, until a series is long enough to show its own
    least_step: float = 0.02
    least_noise: float = 0.001  # however quiet it has been so far


STEADY = NoiseProfile()


def noise_of(scores: Floats, profile: NoiseProfile) -> Floats:
    """The standard deviation of each row, from its differences, so that steps and spikes do not count."""
    jumps = np.abs(np.diff(scores))
    rough = MAD_TO_SIGMA * np.median(jumps, axis=1, keepdims=True)
    # The mean square is steadier than the median, and sees values that are rounded to a few levels.
    usual = jumps <= np.maximum(SPIKE * rough, profile.least_step / 2)
    seen = np.sqrt((jumps**2 * usual).sum(axis=1) / usual.sum(axis=1) / 2)
    length = scores.shape[1]
    noise: Floats = np.maximum(seen * (1 + 2 / length), max(profile.least_noise, profile.noise * 2 / length**0.5))
    return noise


def noise_between_dips(recent: Floats, keep_dips: bool = False) -> Floats:
    """The standard deviation of each row while it stays at one level, even if it changes level in most runs.

    With `keep_dips`, only a single step is set aside. NaNs are left out.
    """
    # Of runs that alternate, neighbours never agree, but every other one does.
    jumps = np.sort(np.abs(np.hstack([recent[:, lag:] - recent[:, :-lag] for lag in (1, 2)])))
    count = np.isfinite(jumps).sum(axis=1, keepdims=True)
    if keep_dips:
        usual = np.arange(jumps.shape[1]) < count - 3  # A step makes three jumps.
    else:
        rough = np.take_along_axis(jumps, count // 4, axis=1) * _QUARTILE_TO_SIGMA
        usual = jumps <= np.maximum(_DIP * rough, STEADY.least_step / 2)
    noise: Floats = np.sqrt(np.where(usual, jumps**2, 0).sum(axis=1) / np.maximum(usual.sum(axis=1), 1) / 2)
    return noise


def without_spikes(scores: Floats, noise: Floats) -> Floats:
    """Each row with lone far-off values, and pairs of them, replaced by the median of the five around them."""
    a, b, c, d, e = (scores[:, shift : scores.shape[1] - 4 + shift] for shift in range(5))
    low, high = np.maximum(np.minimum(a, b), np.minimum(c, d)), np.minimum(np.maximum(a, b), np.maximum(c, d))
    middle = np.clip(e, np.minimum(low, high), np.maximum(low, high))  # Many times quicker than sorting.
    middle = np.pad(middle, ((0, 0), (2, 2)), mode="edge")
    return np.where(np.abs(scores - middle) > SPIKE * noise[:, None], middle, scores)


def median(values: Floats) -> float:
    """For short arrays, where numpy's spends most of its time on its arguments."""
    ordered = np.sort(values)
    return float(ordered[len(ordered) // 2] + ordered[(len(ordered) - 1) // 2]) / 2
