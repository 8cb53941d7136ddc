"""What each series is set against: its own past, its peers, its hardware's limit, and a vendor's figures."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from fnmatch import fnmatchcase

import numpy as np

from peakflow.checking.expectation import Expectation
from peakflow.checking.parts import PARTS
from peakflow.checking.present import Present
from peakflow.checking.statistics.noise import Floats, Indices
from peakflow.checking.statistics.peers import healthy_level
from peakflow.display.naming import grouped
from peakflow.errors import UsageError

_SPREADS = 3.5


class Against(Enum):
    """The most telling first."""

    OWN = auto()
    PEERS = auto()
    LIMIT = auto()
    EXPECTED = auto()


@dataclass(frozen=True)
class Reference:
    against: Against
    level: Floats  # as a score, and NaN for a series that has none
    least: Floats  # the shortfall from which on a series is slow


def references(present: Present, expectations: Sequence[Expectation] = ()) -> list[Reference]:
    history, levels = present.history, present.levels
    # Where a tool prints few digits, equal rates may differ by one in the last.
    rounding = np.log1p(1.05 * np.nan_to_num(history.column("last_digit")) * np.exp(-history.column("sign") * levels))
    # A misdated run has no place in its series' history, so it is set against the whole of it.
    own = Reference(Against.OWN, present.own[history.column("dated")], present.least_steps() + rounding)
    limit = Reference(Against.LIMIT, np.log(history.column("usable_limit")), -np.log(history.column("least_share")))
    found = [own, _peers(present, levels, rounding), limit]
    return [*found, _expected(present, levels, expectations)] if expectations else found


def split_by(keys: np.ndarray, positions: Indices) -> list[Indices]:
    """These positions, in one array for each key."""
    positions = positions[np.argsort(keys[positions], kind="stable")]
    return np.split(positions, np.flatnonzero(np.diff(keys[positions])) + 1) if len(positions) else []


def _peers(present: Present, levels: Floats, rounding: Floats) -> Reference:
    history = present.history
    level, spread, usual = np.full(len(history), np.nan), np.zeros(len(history)), history.of_parts("spread")
    counts_once = history.column("dated") == np.arange(len(history))
    for members in split_by(history.column("peers"), np.flatnonzero(present.has_value)):
        if len(cards := members[counts_once[members]]) > 1:
            level[members], spread[members] = healthy_level(levels[cards], usual[members[0]])
    # Two CPUs differ as their hosts do, also in a benchmark that is a part of its own.
    least_lag = np.where(history.column("is_cpu"), PARTS["host"].least_lag, history.of_parts("least_lag"))
    return Reference(Against.PEERS, level, np.maximum(least_lag, _SPREADS * spread) + rounding)


def _expected(present: Present, levels: Floats, expectations: Sequence[Expectation]) -> Reference:
    level = np.full(len(levels), np.nan)
    for expectation, position in best_matches(present, expectations):
        level[position] = np.fmax(level[position], present.history.column("sign")[position] * np.log(expectation.value))
    return Reference(Against.EXPECTED, level, np.zeros(len(levels)))


def is_about(expectation: Expectation, device: str) -> bool:
    name, pattern = device.lower(), expectation.device.lower()
    # Whole words, or a figure for the A10 would hold for the A100 too.
    return f" {pattern} ".replace("-", " ") in f" {name} ".replace("-", " ") or fnmatchcase(name, pattern)


def best_matches(present: Present, expectations: Sequence[Expectation]) -> Iterator[tuple[Expectation, int]]:
    """A vendor's figure is for a card at its best, not for each width and back end."""
    history = present.history
    benchmarks, is_current = history.column("benchmark"), present.is_judged & ~history.column("is_dropped")
    for benchmark, alike in grouped(expectations, lambda one: one.benchmark).items():
        rows = history.rows(np.flatnonzero(is_current & (benchmarks == benchmark)).tolist())
        for expectation in alike:
            wanted = expectation.params.items()
            fitting = [row for row in rows if is_about(expectation, row["device"]) and wanted <= set(row["params"])]
            if fitting and (unit := fitting[0]["unit"]) != expectation.unit:
                raise UsageError(f"{expectation.place}: {benchmark} is measured in {unit}, not in {expectation.unit}")
            for card in grouped(fitting, lambda row: (row["device_id"], row["is_misdated"])).values():
                yield expectation, max((row["position"] for row in card), key=present.levels.__getitem__)
