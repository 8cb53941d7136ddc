"""The level that a series has shown it can hold."""

from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from peakflow.checking.statistics.noise import Floats, Indices

LASTING_RUNS, FIRST_RUNS, LONG_RUNS = 5, 3, 10
_STRETCH = 15
_BEYOND_CHANCE = 1.5  # standard deviations. The best stretch of a steady year lies about 0.7 above its median.
_TIE = 1e-9


def runs_on_trial(runs: Indices | int) -> Indices:
    """How many of the last runs set neither level nor noise, so that a young loss cannot pass for either."""
    on_trial: Indices = np.clip(np.asarray(runs) // 3, 2, LONG_RUNS)
    return on_trial


def own_levels(scores: Floats, noise: Floats, plain_loss: float) -> tuple[Floats, Floats]:
    """Each row's usual score, or its best lasting level if that is clearly higher, and the number of runs behind it.

    The level is NaN if the row is too short.
    """
    length = scores.shape[1]
    if length <= FIRST_RUNS:
        return np.full(len(scores), np.nan), np.ones(len(scores))
    best = scores[:, :FIRST_RUNS].min(axis=1)
    if length >= LASTING_RUNS:
        shifted = [scores[:, shift : length - LASTING_RUNS + 1 + shift] for shift in range(LASTING_RUNS)]
        best = np.maximum(best, np.minimum.reduce(shifted).max(axis=1))
    if length >= _STRETCH:  # A card that is often slow has no five good runs in a row.
        stretches = np.sort(scores[:, : length - length % _STRETCH].reshape(len(scores), -1, _STRETCH))
        best = np.maximum(best, stretches[:, :, _STRETCH // 2].max(axis=1))
    earlier = np.sort(scores[:, : max(FIRST_RUNS, length - int(runs_on_trial(length)))])
    usual = earlier[:, earlier.shape[1] // 2]
    is_clear = (best - usual > _BEYOND_CHANCE * noise) | (best - scores[:, -LONG_RUNS:].max(axis=1) >= plain_loss)
    level = np.where(is_clear, np.maximum(best, usual), usual)
    return level, _runs_behind(scores, level, usual, noise)


def _runs_behind(scores: Floats, level: Floats, usual: Floats, noise: Floats) -> Floats:
    """A level that a few lucky runs have set is known far less well than one that half of all runs reach."""
    length, reached = scores.shape[1], (scores >= level[:, None] - _TIE).sum(axis=1)
    # The best of many stretches may be luck, and then the other runs that reach it by chance say nothing for it.
    # A series has only one beginning, so a level that it began with was not picked from many.
    began_there = scores[:, :LONG_RUNS].mean(axis=1) > (level + usual) / 2
    lucky, is_picked = np.zeros(len(scores)), (level > usual) & (noise > 0) & ~began_there
    lucky[is_picked] = [length * NormalDist().cdf(gap) for gap in (usual - level)[is_picked] / noise[is_picked]]
    runs: Floats = np.clip(2 * np.maximum(reached - lucky, np.minimum(reached, FIRST_RUNS)), 1, length)
    return runs


def join_methods(
    scores: Floats, methods: NDArray[np.uint16], least: float
) -> tuple[Floats, list[tuple[int, int, float]]]:
    """Lower the earlier scores by each fall that came with a new method, since it may be the method's.

    So a loss from before stays a loss. Also returns the row, the index and the size of each such fall.
    """
    rows, indices = np.nonzero(np.diff(methods))
    indices += 1

    def around(offsets: tuple[int, ...]) -> Floats:
        columns: Indices = np.clip(indices[:, None] + offsets, 0, scores.shape[1] - 1)
        return scores[rows[:, None], columns]

    falls = around((-2, -1)).min(axis=1) - np.median(around((0, 1, 2)), axis=1)
    rows, indices, falls = (column[falls >= least] for column in (rows, indices, falls))
    if not len(rows):
        return scores, []
    shifts = np.zeros_like(scores)
    shifts[rows, indices - 1] = falls
    joined = scores - shifts[:, ::-1].cumsum(axis=1)[:, ::-1]
    return joined, list(zip(rows.tolist(), indices.tolist(), falls.tolist(), strict=True))


def median_of_known(values: Floats, low: bool = False) -> Floats:
    """Of each row, without its NaNs. With `low`, the lower of two middle values. Many times quicker than numpy's."""
    ordered, count = np.sort(values), np.isfinite(values).sum(axis=1)
    rows = np.arange(len(values))
    lower, upper = ordered[rows, np.maximum(count - 1, 0) // 2], ordered[rows, count // 2]
    middle: Floats = lower if low else (lower + upper) / 2
    return middle
