"""Simulates a sweep on a node of several cards, with the times that one real card took: `node.py RUN.parquet`.

The run is one of a built-in sweep on one NVIDIA GPU. The turns are peakflow's own, and each point sleeps for as long as
it took in that run. What one card cannot show is assumed, as the constants here say. Of a point with a `duration`, only
the time beyond that is taken from the run, so a copy of soak.toml with short durations will do.
"""

import argparse
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import duckdb
from synthetic import GPU

from peakflow.backends.info import Peer
from peakflow.devices.discovery import Inventory
from peakflow.display.naming import grouped
from peakflow.measure.child import REST_SECONDS, WAKE_SECONDS
from peakflow.measure.plan import Batch, in_order
from peakflow.measure.run import Run
from peakflow.measure.turns import Mode, Seat, Turns
from peakflow.sweeps.reader import load_sweep

OPEN_SECONDS = 0.2  # to open a card, which `transfer.peer` does for each pair. An H200 takes 0.15.
PAIR_SECONDS, TOGETHER_SECONDS = 0.1, 0.5
SPEED = 4  # Sleeps are this much shorter, so that the simulation takes a minute.


def point_of(backend: str, benchmark: str, params: dict[str, str]) -> tuple:
    return backend, benchmark, frozenset(item for item in params.items() if item[0] != "duration")


def times_of(path: Path) -> tuple[str, dict[tuple, float], list[tuple[str, str]]]:
    """The sweep, the seconds that each point took beyond its `duration`, and the back ends in order."""
    rows = duckdb.read_parquet(str(path)).order("measured_at")
    rows = rows.select("sweep, backend, platform, benchmark, params, epoch(measured_at)").fetchall()
    ends = [row[-1] for row in rows]
    seconds = {
        point_of(row[1], *row[3:5]): max(row[-1] - before - int(row[4].get("duration", 0)), 0)
        for row, before in zip(rows, [ends[0], *ends], strict=False)
    }
    return Path(rows[0][0]).stem, seconds, list(dict.fromkeys(row[1:3] for row in rows))


def simulate(path: Path, cards: int) -> float:
    sweep, seconds, backends = times_of(path)
    slots = [f"0000:{card:02x}:00.0" for card in range(cards)]
    devices = [
        replace(GPU, backend=backend, platform=platform, device_id=slot, peers=peers if backend == "cuda" else ())
        for slot in slots
        for peers in [tuple(Peer(other, "nvlink") for other in slots if other != slot)]
        for backend, platform in backends
    ]
    run = Run(load_sweep(sweep), Inventory("node", devices, [], []))

    def work(batches: list[Batch], seat: Seat) -> None:
        for batch in in_order(batches):
            for number, (index, job) in enumerate(batch.jobs.items()):
                row, asked = run.rows[index], time.monotonic()
                took = seconds.get(point_of(row["backend"], row["benchmark"], row["params"]), 0) + (job.duration or 0)
                if job.opens_other_cards:
                    took = PAIR_SECONDS + OPEN_SECONDS * (2 if number == 0 else 1)
                seat.take(job.step)
                has_rested = (time.monotonic() - asked) * SPEED > REST_SECONDS
                took = TOGETHER_SECONDS if job.step.mode is Mode.TOGETHER else took
                time.sleep((took + WAKE_SECONDS * has_rested) / SPEED)
        seat.leave()

    began = time.monotonic()
    with ThreadPoolExecutor(cards) as pool:
        list(pool.map(work, grouped(run.batches, lambda one: one.device.device_id).values(), Turns(cards).seats))
    return (time.monotonic() - began) * SPEED


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("run", type=Path)
    parser.add_argument("--cards", type=int, default=8)
    settings = parser.parse_args()
    for cards in (1, settings.cards):
        print(f"{cards} cards: {simulate(settings.run, cards):.0f} s from the first point to the last", flush=True)


if __name__ == "__main__":
    main()
