"""Judges each part of each card against each reference.

The series of a part are evidence for one verdict, so their median is judged first. A fault that reaches only one
benchmark, or one series, needs more proof, since there are so many more of these.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from peakflow.checking.present import Present
from peakflow.checking.references import Against, Reference, split_by
from peakflow.checking.statistics.levels import median_of_known, runs_on_trial
from peakflow.checking.statistics.losses import RECENT_RUNS, Proof, Shape, find_losses
from peakflow.checking.statistics.noise import Floats, Indices, noise_between_dips
from peakflow.display.naming import grouped

# By the column of `checked` that is equal for the series that are judged together.
_PROOFS = {
    "card_part": Proof(errors=4.6, runs=2, caution=1, first_run_counts=True),
    "card_benchmark": Proof(errors=7, runs=2, caution=2, first_run_counts=True),
    "position": Proof(errors=7, runs=3, caution=2, first_run_counts=False),
}
_SCOPES = {
    Against.OWN: list(_PROOFS),
    Against.PEERS: list(_PROOFS),
    Against.LIMIT: ["card_part", "card_benchmark"],
    Against.EXPECTED: ["position"],
}
_EXACT = Proof(errors=0, runs=1, caution=1, first_run_counts=True)


@dataclass(frozen=True)
class Verdict:
    reference: Reference
    shape: Shape
    position: int  # of the series that stands for the others
    members: Indices  # the series that show the loss
    is_whole_part: bool
    loss: float
    slow_runs: int
    runs: int
    others: tuple["Verdict", ...] = ()  # that say the same against other references


def judge(present: Present, references: Sequence[Reference]) -> list[Verdict]:
    """At most one verdict for each part of a card, and one for each of its benchmarks that has lost much more."""
    parts = present.history.column("card_part")
    verdicts = _judge(present, references, present.has_value)
    # A benchmark with nearly half of a part's series drags their median down. So the rest must bear the verdict out.
    alone = [one for one in verdicts if not one.is_whole_part and one.shape > Shape.UNCONFIRMED]
    is_rest = present.has_value & np.isin(parts, [parts[one.position] for one in alone])
    for one in alone:
        is_rest[one.members] &= one.reference.against is Against.EXPECTED
    borne_out = {parts[one.position] for one in _judge(present, references, is_rest) if one.is_whole_part}
    doubted = set(parts[is_rest]) - borne_out
    return [one for one in verdicts if not (one.is_whole_part and parts[one.position] in doubted)]


def _judge(present: Present, references: Sequence[Reference], is_used: NDArray[np.bool_]) -> list[Verdict]:
    found = [one for reference in references for one in _against(present, reference, is_used)]
    parts, benchmarks = present.history.column("card_part"), present.history.column("card_benchmark")
    verdicts = []
    for of_part in grouped(found, lambda one: parts[one.position]).values():
        whole = [_strongest(wide)] if (wide := [one for one in of_part if one.is_whole_part]) else []
        narrow = grouped((one for one in of_part if not one.is_whole_part), lambda one: benchmarks[one.position])
        alone = [one for one in map(_strongest, narrow.values()) if not (whole and _explains(whole[0], one))]
        # One bad night of the whole part is no news beside a loss that has held.
        is_hidden = whole and whole[0].shape is Shape.UNCONFIRMED and any(one.loss >= whole[0].loss for one in alone)
        verdicts += alone if is_hidden and any(one.shape > Shape.UNCONFIRMED for one in alone) else whole + alone
    return verdicts


def _explains(whole: Verdict, one: Verdict) -> bool:
    is_as_sure = whole.shape > Shape.UNCONFIRMED or one.shape is Shape.UNCONFIRMED
    return is_as_sure and one.loss < 2 * whole.loss and one.reference.against is not Against.EXPECTED


def _strongest(verdicts: list[Verdict]) -> Verdict:
    """Of those that are surest and about the largest, the one against the most telling reference."""
    surest = [one for one in verdicts if one.shape > Shape.UNCONFIRMED] or verdicts
    least = max(one.loss for one in surest) * 2 / 3
    first = min(surest, key=lambda one: (one.loss < least, one.reference.against.value, -len(one.members), -one.loss))
    others = {one.reference.against: one for one in surest if one.reference.against is not first.reference.against}
    alike = [one.members for one in surest if one.reference is first.reference]
    return replace(first, members=np.unique(np.concatenate(alike)), others=tuple(others.values()))


def _against(present: Present, reference: Reference, is_used: NDArray[np.bool_]) -> Iterator[Verdict]:
    history = present.history
    known = np.flatnonzero(is_used & np.isfinite(reference.level + reference.least))
    # Most series have no slow run at all, and a median can be slow only if one of its series is.
    is_suspect = is_used & present.is_judged & (reference.level - present.worst >= reference.least)
    run = history.column("run")
    # The points of `health` are few, and chosen so that every design gets near its limit.
    stands_alone = (history.column("sweep") == "health") & (reference.against is Against.LIMIT)
    for scope in _SCOPES[reference.against]:
        if reference.against is Against.LIMIT and scope != "card_part":
            is_suspect &= (history.of_parts("is_standard") > 0) | stands_alone
        if scope == "position":
            groups = list(np.flatnonzero(is_suspect)[:, None])
        else:
            keys = history.column(scope)
            is_wanted = np.isin(keys[known], keys[is_suspect])
            if reference.against is Against.OWN:  # A few series that were read for looking slow cannot speak for all.
                is_wanted &= ~np.isin(keys[known], keys[present.has_value & ~present.is_judged])
            groups = split_by(keys, known[is_wanted])
            # What a newer run has not measured again says nothing of the present.
            groups = [group[run[group] == run[group[present.last[group].argmax()]]] for group in groups]
            groups = [group for group in groups if len(group) > (scope == "card_benchmark") or stands_alone[group[0]]]
        if groups:
            yield from _judge_groups(present, reference, groups, scope)


def _judge_groups(present: Present, reference: Reference, groups: list[Indices], scope: str) -> Iterator[Verdict]:
    history, against = present.history, reference.against
    proof = _EXACT if against is Against.EXPECTED else _PROOFS[scope]
    firsts, sizes = np.array([group[0] for group in groups]), np.array([len(group) for group in groups])
    shortfalls, (least, own_runs) = np.empty((len(groups), present.recent.shape[1])), np.empty((2, len(groups)))
    for rows in split_by(sizes, np.arange(len(groups))):
        members = np.array([groups[row] for row in rows])
        each = (reference.level[members, None] - present.recent[members]).transpose(0, 2, 1)
        # The lower median, since it takes more than half of the series.
        shortfalls[rows] = median_of_known(each.reshape(-1, members.shape[1]), low=True).reshape(len(rows), -1)
        least[rows] = np.median(reference.least[members], axis=1)
        own_runs[rows] = np.median(present.own_runs[history.column("dated")[members]], axis=1)

    def of_part(name: str) -> Floats:
        figures: Floats = history.of_parts(name)[firsts]
        return figures

    runs = np.isfinite(shortfalls).sum(axis=1)
    earlier = np.where(np.arange(shortfalls.shape[1])[::-1] < runs_on_trial(runs)[:, None], np.nan, shortfalls)
    seen = np.where(of_part("has_bad_nights"), noise_between_dips(earlier, True), noise_between_dips(earlier))
    if scope == "position":  # Among so many series, some always seem far quieter than they are.
        presumed = of_part("noise") * present.least_steps()[firsts] / of_part("least_step")
    else:
        presumed = np.maximum(of_part("noise") * np.minimum(1, 2 / np.sqrt(runs)), of_part("least_noise")) / np.sqrt(
            sizes
        )
    noise = np.maximum.reduce([seen * (1 + 1 / runs), presumed, of_part("shared_noise")])
    is_own, never = against is Against.OWN, np.full(len(groups), np.inf)
    losses = find_losses(
        shortfalls,
        noise=np.full_like(noise, 1e-12) if proof is _EXACT else noise,
        # Healthy cards differ more in one benchmark than in a whole part.
        least=least * (1 if is_own else proof.caution),
        least_dip=of_part("least_dip") * proof.caution,
        plain=np.maximum(least, of_part("plain_loss")) if is_own else never,
        own_runs=own_runs if is_own else never,
        proof=proof,
    )
    for row in np.flatnonzero(losses.shape):
        shape, group = Shape(losses.shape[row]), groups[row]
        # Among so many series, some always have one bad run. Only a series' first run is worth a word.
        if shape is Shape.UNCONFIRMED and scope != "card_part" and runs[row] >= _PROOFS["position"].runs:
            continue
        # The series that stands for the others is a quiet one that lost as much, in the runs that show the loss.
        nearest = np.argsort(np.abs(shortfalls[row, -RECENT_RUNS:] - losses.size[row]))[:2] - RECENT_RUNS
        each = reference.level[group] - median_of_known(present.recent[np.ix_(group, nearest)])
        typical = int(np.argmin(np.nan_to_num(np.abs(each - losses.size[row]) + present.noise[group], nan=np.inf)))
        members = group[(each >= losses.size[row] / 2) | (group == group[typical])]
        figures = float(losses.size[row]), int(losses.slow_runs[row]), int(losses.runs[row])
        yield Verdict(reference, shape, int(group[typical]), members, scope == "card_part", *figures)
