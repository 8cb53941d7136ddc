"""Simulates a month of nightly rounds on a busy Slurm cluster, and runs the real check after each.

Each GPU is taken by users' jobs of 12 hours on average, some of them far longer, and is free in between. Jobs of
peakflow are sized by peakflow's own rule, and start in the first minute in which so many GPUs are free. Rows vary as
those of real cards do. From the tenth day, some cards lose 20% of one part.
"""

import argparse
import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from synthetic import Fleet, runs_of, with_columns, write_run

from peakflow.checking.result import run_check
from peakflow.cluster.lab import DEADLINE_MINUTES
from peakflow.cluster.slurm.request import gpus_to_ask_for
from peakflow.lake import packs
from peakflow.lake.location import Lake

DAY, DAYS, NODES, GPUS, BUSY = 1440, 30, 40, 8, 0.9
JOB_MINUTES, JOB_SIGMA = 720, 1.2
SICK_FROM, LOSS = 10 * DAY, 0.2
START_MINUTES, CARD_MINUTES = 0.25, 1.0  # for `nightly` on an H100, with a margin


@dataclass(frozen=True)
class Job:
    minute: int
    node: int
    held: int
    cards: frozenset[int]  # that it measured

    @property
    def gpu_hours(self) -> float:
        return self.held * (START_MINUTES + CARD_MINUTES * len(self.cards)) / 60


def free_minutes(random: np.random.Generator) -> np.ndarray:
    """Of one GPU. It starts a month early, so that it is in no special state."""
    busy = random.lognormal(np.log(JOB_MINUTES) - JOB_SIGMA**2 / 2, JOB_SIGMA, 1000)
    idle = random.exponential(JOB_MINUTES * (1 - BUSY) / BUSY, 1000)
    ends = np.stack([busy, idle], axis=1).cumsum()
    return np.searchsorted(ends, DAYS * DAY + np.arange(DAYS * DAY)) % 2 == 1


def jobs_of(node: int, free: np.ndarray, deadline: int) -> Iterator[Job]:
    asked, skipped, measured, ready = 0, set(), set(), 0
    for minute in range(DAYS * DAY):
        if minute % DAY == 0:
            measured = set()
        if minute < ready or not (asked or minute % DAY <= deadline):
            continue
        now = np.flatnonzero(free[:, minute]).tolist()
        if minute % DAY <= deadline and len(measured) < GPUS:
            skipped = skipped if asked else set(measured)
            asked = gpus_to_ask_for(GPUS, now, measured)
        if 0 < asked <= len(now):
            job = Job(minute, node, asked, frozenset(now[:asked]) - skipped)
            measured, asked, ready = measured | job.cards, 0, minute + 1 + len(job.cards)
            yield job


def simulate(seed: int, deadline: int, sick_cards: int, points: int, folder: Path) -> dict[str, object]:
    random, fleet = np.random.default_rng(seed), Fleet(NODES, DAYS + 1, GPUS, points=points, seed=seed)
    free = np.array([[free_minutes(random) for _ in range(GPUS)] for _ in range(NODES)])
    jobs = sorted(
        (job for node in range(NODES) for job in jobs_of(node, free[node], deadline)), key=lambda job: job.minute
    )
    chosen = random.choice(NODES * GPUS, sick_cards, replace=False)
    sick = {fleet.device_id(*divmod(int(card), GPUS)): ("cores", "memory", "tensor")[card % 3] for card in chosen}
    runs = [runs_of(replace(fleet, nights=len(jobs)), node) for node in range(NODES)]
    lake, found, accused, waiting = Lake.named(folder), {}, set(), [job for job in jobs if job.cards]
    lake.create()
    for day in range(DAYS + 1):
        while waiting and waiting[0].minute <= day * DAY + deadline:
            job = waiting.pop(0)
            write_run(lake, _rows(fleet, job, next(runs[job.node]), sick if job.minute >= SICK_FROM else {}))
        packs.refresh(lake)
        for finding in (one for group in run_check(lake).groups if group.is_trouble for one in group.findings):
            if day * DAY + deadline >= SICK_FROM and sick.get(finding.device_id) == finding.part:
                found.setdefault(finding.device_id, day - SICK_FROM // DAY)
            else:
                accused.add(finding.summary)

    def coverage(days: int) -> float:
        """The share of the cards that are measured within so many days, on average."""
        starts = range(0, (DAYS - days + 1) * DAY, DAY)
        seen = (
            {(j.node, card) for j in jobs if 0 <= j.minute - start < days * DAY for card in j.cards} for start in starts
        )
        return round(float(np.mean(list(map(len, seen)))) / (NODES * GPUS), 3)

    return {
        "busy": round(1 - float(free.mean()), 3),
        "coverage": {"day": coverage(1), "week": coverage(7), "month": coverage(DAYS)},
        "jobs": len(jobs),
        "gpu_hours": round(sum(job.gpu_hours for job in jobs), 1),
        "sick": sick_cards,
        "found_after_days": sorted(found.values()),
        "accused": sorted(accused),
    }


def _rows(fleet: Fleet, job: Job, run: pa.Table, sick: dict[str, str]) -> pa.Table:
    run = run.filter(pc.is_in(run["device_id"], pa.array([fleet.device_id(job.node, card) for card in job.cards])))
    start, size = fleet.start(0) + timedelta(minutes=job.minute), len(run)
    is_sick = [sick.get(row["device_id"]) == row["part"] for row in run.select(["device_id", "part"]).to_pylist()]
    worse = np.where(run["higher_is_better"].to_numpy(), 1 - LOSS, 1 / (1 - LOSS))
    return with_columns(
        run,
        run_id=pa.repeat(f"{start:%Y%m%dT%H%M%SZ}-{job.node:08x}", size),
        job_id=pa.repeat(f"{job.minute}{job.node}", size),
        measured_at=int(start.timestamp() * 1e6) + np.arange(size) * 100_000,
        value=run["value"].to_numpy() * np.where(is_sick, worse, 1),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--deadline-minutes", type=int, default=DEADLINE_MINUTES)
    parser.add_argument("--sick", type=int, default=12, help="cards")
    parser.add_argument("--points", type=int, default=0, help="of `nightly`; by default all")
    settings = parser.parse_args()
    with TemporaryDirectory() as scratch:
        print(
            json.dumps(
                simulate(
                    settings.seed, settings.deadline_minutes, settings.sick, settings.points, Path(scratch, "lake")
                )
            )
        )


if __name__ == "__main__":
    main()
