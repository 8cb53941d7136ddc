"""Where each series stands now: its last runs, and the level that it has held."""

from collections import defaultdict
from dataclasses import replace
from functools import cached_property

import numpy as np

from peakflow.checking.events import CONTEXT_RUNS, Event
from peakflow.checking.history import Block, History, Span
from peakflow.checking.statistics.changes import Change, find_changes
from peakflow.checking.statistics.levels import LASTING_RUNS, join_methods, median_of_known, own_levels
from peakflow.checking.statistics.losses import RECENT_RUNS
from peakflow.checking.statistics.noise import Floats, noise_between_dips

# More than a verdict looks at, since the noise is taken from them too.
_KEPT_RUNS = 60


class Present:
    """Arrays with one item for each position of a `History`. What is not known is NaN."""

    def __init__(self, history: History, least_effect: float | None = None) -> None:
        self.history = history
        self._least_effect = least_effect
        values, size = history.column("value"), len(history)
        self.has_value = (values > 0) & np.isfinite(values) & (history.column("head") == np.arange(size))
        # A series with no dated value is in no block, and stands at its one latest value.
        self.is_judged = self.has_value & (history.column("is_misdated") | history.column("date_is_guess"))
        self.recent = np.full((size, _KEPT_RUNS), np.nan)
        self.recent[:, -1] = history.column("sign") * np.log(np.where(self.has_value, values, np.nan))
        self.own, self.noise, self.own_runs = np.full(size, np.nan), np.zeros(size), np.ones(size)
        self.last = history.column("measured_at").astype("datetime64[us]").astype(np.int64)
        self.first, self._lately = self.last.copy(), self.last.copy()
        self.events: dict[int, list[Event]] = defaultdict(list)
        self.method_falls: list[Event] = []

    def add(self, block: Block) -> None:
        at, part, length = block.positions, block.part, block.scores.shape[1]
        scores, _ = self.joined(block)
        recent = scores[:, -_KEPT_RUNS:]
        self.recent[at, -recent.shape[1] :] = recent
        self.is_judged[at] = self.has_value[at]
        self.noise[at] = noise_between_dips(recent, part.has_bad_nights) if length > 1 else 0
        self.own[at], self.own_runs[at] = own_levels(scores, self.noise[at], part.plain_loss)
        self.first[at], self._lately[at] = block.times[:, 0], block.times[:, -CONTEXT_RUNS:][:, 0]

    def add_changes(self, block: Block) -> None:
        """After `add`."""
        at, profile, (scores, falls) = block.positions, block.part.profile, self.joined(block)
        profile = replace(profile, least_step=min(profile.least_step, self._least_effect or np.inf))
        # Bad nights that happen to follow each other would pass for steps.
        found = [] if block.part.has_bad_nights else find_changes(scores, profile)
        for position, changes, times in zip(at.tolist(), found, block.times, strict=False):
            if changes:
                self.events[position] = list(Event.all_of(position, changes, times))
        for row, index, fall in falls:
            noise, after = max(self.noise[at[row]], profile.noise), float(np.median(scores[row, index : index + 3]))
            if fall >= 3 * noise and block.times[row, index] > block.times[row, index - 1]:
                change = Change(
                    index, after + fall, after, index, index, scores.shape[1] - index, float(self.noise[at[row]])
                )
                self.method_falls += Event.all_of(int(at[row]), [change], block.times[row])

    def joined(self, block: Block) -> tuple[Floats, list[tuple[int, int, float]]]:
        return join_methods(block.scores, block.methods, self._least_effect or block.part.profile.least_step / 2)

    def least_steps(self) -> Floats:
        steps = self.history.of_parts("least_step")
        return np.minimum(steps, self._least_effect or np.inf)

    @cached_property
    def levels(self) -> Floats:
        """For use once all blocks are in."""
        return median_of_known(self.recent[:, -LASTING_RUNS:])

    @cached_property
    def worst(self) -> Floats:
        """The lowest score of the runs that a verdict looks at. For use once all blocks are in."""
        worst: Floats = np.fmin.reduce(self.recent[:, -RECENT_RUNS:], axis=1)
        return worst

    def lately(self, position: int) -> Span:
        return Span(position, int(self._lately[position]), int(self.last[position]))
