"""Replays the verdicts of `peakflow check` night by night on a healthy fleet, then plants faults in it.

python perf/checking_fleet.py [--share-of-nights 0.25] [--seed N]
"""

import argparse
import secrets
from collections import Counter
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from running import table
from synthetic import Fleet, write_lake

from peakflow.checking import VIEWS
from peakflow.checking.history import DAY, Block, History, moment
from peakflow.checking.missing import missing_findings
from peakflow.checking.present import Present
from peakflow.checking.references import references
from peakflow.checking.statistics.losses import Shape
from peakflow.checking.verdicts import Verdict, judge
from peakflow.lake.connection import open_snapshot
from peakflow.lake.location import Lake

PARTS = ("cores", "memory", "tensor", "link", "host")
# Loss, runs since it began, and the parts that get it.
FAULTS = [(0.10, 1, PARTS), (0.10, 2, PARTS), (0.10, 5, PARTS), (0.03, 3, PARTS[:2]), (0.50, 2, PARTS[3:])]


class Replay:
    """Holds the lake's histories in memory, since reading it anew for each night would take hours."""

    def __init__(self, history: History) -> None:
        self.history, self._blocks = history, list(history.blocks())
        self.cards = np.unique(history.column("device_id"), return_inverse=True)[1]
        self.parts = history.column("part").astype(str)

    def verdicts(self, until: int, loss: np.ndarray | None = None, runs: int = 0) -> list[Verdict]:
        """With the rows before that time, and each series' `loss` in its last `runs`."""
        present = Present(self.history)
        for block in self._blocks:
            lengths = (block.times < until).sum(axis=1)
            for length in np.unique(lengths[lengths > 0]):
                rows = lengths == length
                columns = (column[rows, :length] for column in (block.times, block.methods, block.scores))
                early = Block(block.part, block.positions[rows], *columns)
                if loss is not None:
                    early = replace(
                        early, scores=early.scores - np.outer(loss[early.positions], np.arange(length) >= length - runs)
                    )
                present.add(early)
        return judge(present, references(present))


def false_alerts(replay: Replay, fleet: Fleet) -> None:
    """Each time that a card's part turns into trouble counts, though `check` would not repeat some of these alerts."""
    history, before, alerts, shown = replay.history, set(), [], 0
    reports = dict(history.reports)
    for night in range(fleet.nights):
        noon = fleet.start(night).replace(hour=12)
        until = int(noon.timestamp() * 1e6)
        verdicts = replay.verdicts(until)
        shown += sum(verdict.shape is Shape.UNCONFIRMED for verdict in verdicts)
        now = {
            (replay.cards[one.position], replay.parts[one.position]): one
            for one in verdicts
            if one.shape > Shape.UNCONFIRMED
        }
        history.reports = {
            key: own for key, days in reports.items() if (own := [day for day in days if day.ended < until])
        }
        for device in history.devices:
            days = history.reports.get((device["device_id"], "peakflow"))
            device["seen_at"] = days and moment(days[-1].ended)
        now |= {(finding.machine, "missing"): None for finding in missing_findings(history, noon)}
        for key in now.keys() - before:
            one = now[key]
            what = (
                one
                and f"{one.shape.name} {one.loss:.1%} against {one.reference.against.name}, {len(one.members)} series"
            )
            alerts.append([night + 1, key[1], what or ""])
        before = set(now)
    rate = f"{len(alerts)} false alerts in {fleet.nights} nights, {30 * len(alerts) / fleet.nights:.2f} a month"
    table(f"{rate}; {shown / fleet.nights:.1f} unconfirmed findings a night", ["night", "part", "what"], alerts[:30])


def planted(replay: Replay, fleet: Fleet, random: np.random.Generator, rounds: int) -> None:
    """In each round a tenth of the cards get a fault in each part, on a night of the second half."""
    rows = []
    for loss, runs, parts in FAULTS:
        tried, shown, trouble = Counter(), Counter(), Counter()
        for _ in range(rounds):
            until = int(fleet.start(int(random.integers(fleet.nights // 2, fleet.nights))).timestamp() * 1e6) + DAY // 2
            sick = np.array([*parts, *[""] * (10 - len(parts))])[random.permutation(replay.cards.max() + 1) % 10]
            is_hit = sick[replay.cards] == replay.parts
            tried.update(sick)
            found = [one for one in replay.verdicts(until, -np.log1p(-loss) * is_hit, runs) if is_hit[one.position]]
            shown.update(sick[list({replay.cards[one.position] for one in found})])
            trouble.update(sick[list({replay.cards[one.position] for one in found if one.shape > Shape.UNCONFIRMED})])
        rows += [
            [
                part,
                f"{loss:.0%}",
                runs,
                tried[part],
                *(f"{count[part] / tried[part]:.1%}" for count in (shown, trouble)),
            ]
            for part in parts
        ]
    table("Planted faults", ["part", "loss", "runs", "cards", "shown", "trouble"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seed", type=int, default=secrets.randbits(32))
    parser.add_argument("--nodes", type=int, default=50)
    parser.add_argument("--nights", type=int, default=120)
    parser.add_argument("--share-of-nights", type=float, default=1.0)
    parser.add_argument("--rounds", type=int, default=10)
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep the lake here, or use the one that is here")
    settings = parser.parse_args()
    fleet = Fleet(settings.nodes, settings.nights, gpus=8, seed=settings.seed, share_of_nights=settings.share_of_nights)
    print(f"seed {settings.seed}", flush=True)
    with TemporaryDirectory() as scratch:
        folder = settings.keep or Path(scratch, "lake")
        lake = Lake.named(folder) if folder.exists() else write_lake(fleet, folder)
        with open_snapshot(lake, VIEWS) as connection:
            replay = Replay(History(connection, "timeline"))
            false_alerts(replay, fleet)
            planted(replay, fleet, np.random.default_rng(settings.seed), settings.rounds)


if __name__ == "__main__":
    main()
