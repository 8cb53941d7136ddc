"""Lasting steps and slow drift in series of scores."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise
from math import ceil, log

import numpy as np

from peakflow.checking.statistics.noise import STEADY, Floats, Indices, Temper, median, noise_of, without_spikes
from peakflow.checking.statistics.shapes import date_step, fit_ramp

LEAST_POINTS = 3  # on either side of a step
LEAST_DRIFT = 0.03
# In standard errors. A fleet asks this question a million times a week, so chance must be rarer than that.
_SURE = 5.5
_LEAST_DRIFT_POINTS = 10
_LONGEST_VISIT = 15
# The search's time grows with the square of a quiet stretch. A cut at which nothing happens is joined again.
_LONGEST_SEARCH = 1500


@dataclass(frozen=True)
class Change:
    index: int  # of its first point
    before: float
    after: float
    earliest: int  # The series was at its old level before this index, and at its new one from `latest` on.
    latest: int
    points: int  # at the new level
    noise: float
    is_drift: bool = False


def find_changes(scores: Floats, temper: Temper = STEADY) -> list[list[Change]]:
    """The changes of each row, oldest first. Rows are series of one length, taken together for speed."""
    found: list[list[Change]] = [[] for _ in scores]
    if scores.shape[1] >= 2 * LEAST_POINTS:
        noise = noise_of(scores, temper)
        calm = without_spikes(scores, noise)
        for row in np.flatnonzero(_may_have_changed(calm, noise, temper)):
            found[row] = _Series(scores[row], calm[row], float(noise[row]), temper).changes()
    return found


def _may_have_changed(calm: Floats, noise: Floats, temper: Temper) -> Floats:
    """A lenient test of each split and of stretches of some lengths, which spares most series the search."""
    length = calm.shape[1]
    sums = np.pad((calm - calm.mean(axis=1, keepdims=True)).cumsum(axis=1), ((0, 0), (1, 0)))
    left = np.arange(1, length)
    strongest = (np.abs(sums[:, 1:-1]) / np.sqrt(left * (1 - left / length))).max(axis=1)
    for width in (3, 6, 12, 24, 48):
        if width < length:
            stretches = np.abs(sums[:, width:] - sums[:, :-width]).max(axis=1)
            strongest = np.maximum(strongest, stretches / (width * (1 - width / length)) ** 0.5)
    suspect: Floats = (strongest > 0.8 * _SURE * noise) & (np.ptp(calm, axis=1) >= temper.least_step)
    return suspect


@dataclass(frozen=True)
class _Level:
    points: Indices
    score: float


@dataclass(frozen=True)
class _Series:
    raw: Floats
    calm: Floats
    noise: float
    temper: Temper

    def changes(self) -> list[Change]:
        moves = pairwise(self._levels())
        one_way = groupby(moves, key=lambda move: move[1].score > move[0].score)
        return [change for _, stairs in one_way for change in self._judge(list(stairs))]

    def _levels(self) -> list[_Level]:
        """The stretches that the search proposes, less those that do not last, joined where they do not differ."""
        levels: list[_Level] = []
        for start, end in pairwise([0, *self._ends()]):
            level = self._level(np.arange(start, end))
            if levels and self._differ(levels[-1], level) and not self._lasts(levels[-1], level):
                continue
            while levels and not self._differ(levels[-1], level):
                level = self._level(np.concatenate([levels.pop().points, level.points]))
            if levels or self._agreeing(level) >= LEAST_POINTS:
                levels.append(level)
        return levels

    def _ends(self) -> Iterator[int]:
        from ruptures import KernelCPD  # It brings SciPy, which a quiet lake need not wait for.

        start = 0
        for piece in np.array_split(self.calm, ceil(len(self.calm) / _LONGEST_SEARCH)):
            search = KernelCPD("linear", min_size=LEAST_POINTS).fit((piece - piece.mean()) / self.noise)
            yield from (start + end for end in search.predict(pen=(0.8 * _SURE) ** 2))
            start += len(piece)

    def _level(self, points: Indices) -> _Level:
        scores = self.raw[points]
        middle = median(scores)
        near = scores[np.abs(scores - middle) <= 3.5 * self.noise]
        return _Level(points, float(near.mean()) if len(near) else middle)

    def _differ(self, old: _Level, new: _Level) -> bool:
        error: float = self.noise * (1 / len(old.points) + 1 / len(new.points)) ** 0.5
        return abs(new.score - old.score) >= _SURE * error

    def _agreeing(self, level: _Level) -> int:
        return int((np.abs(self.raw[level.points] - level.score) <= 3 * self.noise).sum())

    def _lasts(self, old: _Level, new: _Level) -> bool:
        step = new.score - old.score
        progress = (self.raw - old.score) / step  # 0 at the old level, 1 at the new
        if abs(step) < 5 * self.noise:  # Noise alone reaches such a level, so visits to it mean nothing.
            return self._agreeing(new) >= LEAST_POINTS
        # The last stay may go on past the stretch, as it does on a slope or an erratic card.
        away = progress[new.points[0] :] > 0.4
        back = np.flatnonzero(~away[len(new.points) :])
        stay = max(_runs(away[: len(new.points) + back[0]] if len(back) else away), default=0)
        # Bad nights that merely fall together differ from each other. A sick card may too, but it stays bad.
        needed: float = LEAST_POINTS if self._agreeing(new) >= LEAST_POINTS else LEAST_POINTS + 2
        # Some series flip between two levels. Then a stay must outlast what chance and earlier visits explain.
        past = progress[0 if step < 0 else old.points[0] : new.points[0]]
        visits = [length for length in _runs(np.abs(past - 1) < 0.2) if length <= _LONGEST_VISIT]
        if len(visits) >= 2:
            by_chance = log(1e-6) / log(sum(visits) / len(past))
            needed = max(needed, min(max(by_chance, 3 * max(visits)), 2 * _LONGEST_VISIT))
        return stay >= needed

    def _judge(self, stairs: list[tuple[_Level, _Level]]) -> Iterator[Change]:
        """Moves in one direction are one drift if a slope fits them better than steps do."""
        levels = [stairs[0][0], *(new for _, new in stairs)]
        points = np.concatenate([level.points for level in levels])
        ramp = fit_ramp(self.calm[points])
        misfit = sum(float(self.calm[level.points].var()) * len(level.points) for level in levels)
        # Each further step has to earn its keep, and a slope has to beat a single step clearly.
        is_slope = ramp.misfit < misfit + (15 * (len(stairs) - 1) - 10) * self.noise**2
        # A step that is smaller than the noise cannot be dated.
        least = max(self.temper.least_step, self.noise)
        steps = [(old, new) for old, new in stairs if abs(new.score - old.score) >= least]
        if ramp.end - ramp.start >= _LEAST_DRIFT_POINTS and (is_slope or (len(stairs) > 1 and not steps)):
            if abs(ramp.after - ramp.before) >= max(LEAST_DRIFT, least):
                start, end = int(points[ramp.start]) + 1, int(points[ramp.end])
                earliest, latest = max(start, LEAST_POINTS), min(end, len(self.raw) - LEAST_POINTS)
                length = len(points) - ramp.start - 1
                yield Change(start, ramp.before, ramp.after, earliest, latest, length, self.noise, is_drift=True)
            return
        for old, new in steps:
            span = np.arange(old.points[0], new.points[-1] + 1)
            first, likely, last = (int(span[at]) for at in date_step(self.raw[span], old.score, new.score, self.noise))
            yield Change(likely, old.score, new.score, first, last, int(span[-1]) + 1 - likely, self.noise)


def _runs(flags: np.ndarray) -> list[int]:
    """The length of each unbroken run of true values."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    return [int(length) for length in edges[1::2] - edges[::2]]
