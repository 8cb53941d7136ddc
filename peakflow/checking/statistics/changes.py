"""Lasting steps and slow drift in series of scores."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise
from math import ceil, log

import numpy as np

from peakflow.checking.statistics.noise import (
    SPIKE,
    STEADY,
    Floats,
    Indices,
    NoiseProfile,
    median,
    noise_of,
    without_spikes,
)
from peakflow.checking.statistics.shapes import date_step, fit_ramp

LEAST_RUNS = 3  # on either side of a step
LEAST_DRIFT = 0.03
# In standard errors. A fleet makes a million such tests a week, so false alarms must be rarer than that.
_SIGNIFICANT = 5.5
_WORTH_A_LOOK = 0.8 * _SIGNIFICANT  # The first pass is more lenient, so that it misses nothing.
_LEAST_DRIFT_RUNS = 10
_LONGEST_VISIT = 15  # runs. A longer stay at another level is a change, not a flip between two levels.
# What a drift may fit worse than steps, in squared noise: more for each further step, since more steps fit anything.
# The margin makes a single step win unless the slope is clearly better.
_COST_OF_A_STEP, _DRIFT_MARGIN = 15, 10
# The search's time grows with the square of a quiet stretch. A cut at which nothing happens is joined again.
_LONGEST_SEARCH = 1500


@dataclass(frozen=True)
class Change:
    index: int  # of its first value
    before: float
    after: float
    earliest: int  # The series was at its old level before this index, and at its new one from `latest` on.
    latest: int
    runs: int  # at the new level
    noise: float
    is_drift: bool = False


def find_changes(scores: Floats, profile: NoiseProfile = STEADY) -> list[list[Change]]:
    """The changes of each row, oldest first. Rows are series of one length, taken together for speed."""
    found: list[list[Change]] = [[] for _ in scores]
    if scores.shape[1] >= 2 * LEAST_RUNS:
        noise = noise_of(scores, profile)
        smoothed = without_spikes(scores, noise)
        for row in np.flatnonzero(_may_have_changed(smoothed, noise, profile)):
            found[row] = _Series(scores[row], smoothed[row], float(noise[row]), profile).changes()
    return found


def _may_have_changed(smoothed: Floats, noise: Floats, profile: NoiseProfile) -> Floats:
    """A quick test of each split and of stretches of some lengths. Most series fail it, and skip the slow search."""
    length = smoothed.shape[1]
    sums = np.pad((smoothed - smoothed.mean(axis=1, keepdims=True)).cumsum(axis=1), ((0, 0), (1, 0)))
    left = np.arange(1, length)
    strongest = (np.abs(sums[:, 1:-1]) / np.sqrt(left * (1 - left / length))).max(axis=1)
    for width in (3, 6, 12, 24, 48):
        if width < length:
            stretches = np.abs(sums[:, width:] - sums[:, :-width]).max(axis=1)
            strongest = np.maximum(strongest, stretches / (width * (1 - width / length)) ** 0.5)
    suspect: Floats = (strongest > _WORTH_A_LOOK * noise) & (np.ptp(smoothed, axis=1) >= profile.least_step)
    return suspect


@dataclass(frozen=True)
class _Level:
    indices: Indices
    score: float


@dataclass(frozen=True)
class _Series:
    raw: Floats
    smoothed: Floats
    noise: float
    profile: NoiseProfile

    def changes(self) -> list[Change]:
        one_way = groupby(pairwise(self._levels()), key=lambda move: move[1].score > move[0].score)
        return [change for _, moves in one_way for change in self._as_changes(list(moves))]

    def _levels(self) -> list[_Level]:
        """The stretches that the search proposes. Short ones are dropped, and equal neighbours are joined."""
        levels: list[_Level] = []
        for start, end in pairwise([0, *self._ends()]):
            level = self._level(np.arange(start, end))
            if levels and self._differ(levels[-1], level) and not self._lasts(levels[-1], level):
                continue
            while levels and not self._differ(levels[-1], level):
                level = self._level(np.concatenate([levels.pop().indices, level.indices]))
            if levels or self._agreeing(level) >= LEAST_RUNS:
                levels.append(level)
        return levels

    def _ends(self) -> Iterator[int]:
        from ruptures import KernelCPD  # It brings SciPy, which a quiet lake need not wait for.

        start = 0
        for piece in np.array_split(self.smoothed, ceil(len(self.smoothed) / _LONGEST_SEARCH)):
            search = KernelCPD("linear", min_size=LEAST_RUNS).fit((piece - piece.mean()) / self.noise)
            yield from (start + end for end in search.predict(pen=_WORTH_A_LOOK**2))
            start += len(piece)

    def _level(self, indices: Indices) -> _Level:
        scores = self.raw[indices]
        middle = median(scores)
        near = scores[np.abs(scores - middle) <= SPIKE * self.noise]
        return _Level(indices, float(near.mean()) if len(near) else middle)

    def _differ(self, old: _Level, new: _Level) -> bool:
        error: float = self.noise * (1 / len(old.indices) + 1 / len(new.indices)) ** 0.5
        return abs(new.score - old.score) >= _SIGNIFICANT * error

    def _agreeing(self, level: _Level) -> int:
        return int((np.abs(self.raw[level.indices] - level.score) <= 3 * self.noise).sum())

    def _lasts(self, old: _Level, new: _Level) -> bool:
        step = new.score - old.score
        progress = (self.raw - old.score) / step  # 0 at the old level, 1 at the new
        if abs(step) < 5 * self.noise:  # Noise alone reaches such a level, so visits to it mean nothing.
            return self._agreeing(new) >= LEAST_RUNS
        # The last stay may go on past the stretch, as it does on a slope or an erratic card.
        away = progress[new.indices[0] :] > 0.4
        back = np.flatnonzero(~away[len(new.indices) :])
        stay = max(_streaks(away[: len(new.indices) + back[0]] if len(back) else away), default=0)
        # Unrelated bad nights have different values. So may a faulty card, so then more runs are needed.
        needed: float = LEAST_RUNS if self._agreeing(new) >= LEAST_RUNS else LEAST_RUNS + 2
        # Some series flip between two levels. Then a stay must outlast what chance and earlier visits explain.
        past = progress[0 if step < 0 else old.indices[0] : new.indices[0]]
        visits = [length for length in _streaks(np.abs(past - 1) < 0.2) if length <= _LONGEST_VISIT]
        if len(visits) >= 2:
            by_chance = log(1e-6) / log(sum(visits) / len(past))
            needed = max(needed, min(max(by_chance, 3 * max(visits)), 2 * _LONGEST_VISIT))
        return stay >= needed

    def _as_changes(self, moves: list[tuple[_Level, _Level]]) -> Iterator[Change]:
        """Moves in one direction are one drift if a slope fits them better than steps do."""
        levels = [moves[0][0], *(new for _, new in moves)]
        indices = np.concatenate([level.indices for level in levels])
        ramp = fit_ramp(self.smoothed[indices])
        misfit = sum(float(self.smoothed[level.indices].var()) * len(level.indices) for level in levels)
        is_slope = ramp.misfit < misfit + (_COST_OF_A_STEP * (len(moves) - 1) - _DRIFT_MARGIN) * self.noise**2
        # A step that is smaller than the noise cannot be dated.
        least = max(self.profile.least_step, self.noise)
        steps = [(old, new) for old, new in moves if abs(new.score - old.score) >= least]
        if ramp.end - ramp.start >= _LEAST_DRIFT_RUNS and (is_slope or (len(moves) > 1 and not steps)):
            if abs(ramp.after - ramp.before) >= max(LEAST_DRIFT, least):
                start, end = int(indices[ramp.start]) + 1, int(indices[ramp.end])
                earliest, latest = max(start, LEAST_RUNS), min(end, len(self.raw) - LEAST_RUNS)
                length = len(indices) - ramp.start - 1
                yield Change(start, ramp.before, ramp.after, earliest, latest, length, self.noise, is_drift=True)
            return
        for old, new in steps:
            span = np.arange(old.indices[0], new.indices[-1] + 1)
            first, likely, last = (int(span[at]) for at in date_step(self.raw[span], old.score, new.score, self.noise))
            yield Change(likely, old.score, new.score, first, last, int(span[-1]) + 1 - likely, self.noise)


def _streaks(flags: np.ndarray) -> list[int]:
    """The length of each unbroken streak of true values."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    return [int(length) for length in edges[1::2] - edges[::2]]
