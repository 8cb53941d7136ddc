"""Whether the last runs fall short of a reference: for good, again and again, or just once."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from peakflow.checking.statistics.levels import LASTING_RUNS, LONG_RUNS, median_of_known
from peakflow.checking.statistics.noise import Floats, Indices

RECENT_RUNS = 30
_SPANS = (1, 2, 3, 5, LONG_RUNS, 20, RECENT_RUNS)
_CLOSING_RUNS = 3
_SUSPICIOUS = 3  # standard deviations of a single run
_MEDIAN_VARIANCE = 1.57  # against that of a mean


class Shape(IntEnum):
    """Weakest first."""

    NONE = 0
    UNCONFIRMED = 1
    ERRATIC = 2
    LASTING = 3


@dataclass(frozen=True)
class Proof:
    """What it takes to believe a loss."""

    errors: float  # standard errors
    runs: int
    caution: int  # multiplies the number of slow runs that make a card erratic
    first_run_counts: bool  # whether fewer runs do, if there are no more


@dataclass(frozen=True)
class Losses:
    shape: Indices
    size: Floats
    slow_runs: Indices  # for an erratic row, among `runs`
    runs: Indices


def find_losses(
    shortfalls: Floats, noise: Floats, least: Floats, least_dip: Floats, plain: Floats, own_runs: Floats, proof: Proof
) -> Losses:
    """Each row has its newest run last, and starts with NaN if it is short.

    A loss counts from `least`, and a single slow run from `least_dip`. Ten runs that are all `plain` short need no
    statistics. `own_runs` is the number of runs behind the reference, and infinite if it has no noise.
    """
    shortfalls = shortfalls[:, -RECENT_RUNS:]
    runs = np.isfinite(shortfalls).sum(axis=1)
    needed = np.minimum(proof.runs, runs) if proof.first_run_counts else proof.runs
    lately = np.fmax.reduce(shortfalls[:, -_CLOSING_RUNS:], axis=1)

    # The loss that holds is that of the span which shows one most clearly. The span's own scatter counts as noise,
    # so that one very bad run cannot carry the others.
    clearest, size = np.zeros(len(runs)), shortfalls[:, -1].copy()
    for span in _SPANS:
        last = shortfalls[:, -span:]
        mean, scatter = last.mean(axis=1), last.std(axis=1, ddof=1) if span > 1 else 0
        error = np.sqrt(np.maximum(noise, scatter) ** 2 / span + _MEDIAN_VARIANCE * noise**2 / own_runs)
        holds = (span >= needed) & (mean >= np.maximum(least + error, proof.errors * error)) & (lately >= mean / 2)
        if span == LONG_RUNS:
            holds |= last.min(axis=1) >= plain
        holds &= mean / error > clearest
        clearest[holds], size[holds] = (mean / error)[holds], np.median(last[holds], axis=1)

    is_slow = shortfalls >= np.maximum(least_dip, least + _SUSPICIOUS * noise)[:, None]
    slow_runs = is_slow.sum(axis=1)
    good_since = is_slow[:, ::-1].argmax(axis=1)
    share = slow_runs / np.maximum(RECENT_RUNS - is_slow.argmax(axis=1) - good_since, 1)
    # It is over after three good runs, or after six times the usual pause between slow ones.
    is_over = good_since >= _CLOSING_RUNS + 6 * (1 / np.maximum(share, 1 / RECENT_RUNS) - 1)
    recurs = (slow_runs >= proof.caution * np.maximum(3, runs / 8)) & ~is_over
    is_erratic = recurs & (share < 0.75) & ~is_slow[:, -LASTING_RUNS:].all(axis=1)
    by_slow_runs = is_erratic | (recurs & (clearest == 0))
    size[by_slow_runs] = median_of_known(np.where(is_slow, shortfalls, np.nan)[by_slow_runs])

    is_suspect = shortfalls[:, -1] >= np.maximum(least, _SUSPICIOUS * proof.caution * noise)
    conditions = [is_erratic, recurs | (clearest > 0), is_suspect]
    return Losses(np.select(conditions, [Shape.ERRATIC, Shape.LASTING, Shape.UNCONFIRMED]), size, slow_runs, runs)
