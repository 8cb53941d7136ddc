"""Scores `peakflow check` beside asv and Apache Otava, on a fresh seed unless one is given.

python perf/checking.py LONGHORN.csv --peers-python PYTHON --lake YEAR --lake FLEET

PYTHON has `asv` and `apache-otava`. The lakes, which are timed, come from synthetic.py. The table holds SGEMM runs on
V100s of TACC's Longhorn cluster, from hal-uw/blox-pal (MIT licence), with its columns named as `peakflow import` wants.
"""

import argparse
import json
import secrets
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from checking_series import flipping, hits, nightly, score, with_steps
from running import usage

from peakflow.checking.parts import part_named
from peakflow.checking.statistics.changes import find_changes
from peakflow.checking.statistics.noise import STEADY

PEAKFLOW = [sys.executable, "-m", "peakflow"]


class Detectors:
    def __init__(self, peers_python: str) -> None:
        self._peers = [peers_python, str(Path(__file__).with_name("checking_peers.py"))]
        find_changes(np.repeat([[0.0, 1.0]], 9, axis=1))  # Imports are not timed, for any of the three.

    def __call__(self, series, profile=STEADY):
        """For each detector, the changes of each series of times and the CPU seconds taken."""
        began = time.process_time()
        blocks = [series] if isinstance(series, np.ndarray) else [one[None] for one in series]
        found = [[c.index for c in own] for block in blocks for own in find_changes(-np.log(block), profile)]
        ours = {"peakflow": (found, time.process_time() - began)}
        text = json.dumps([one.tolist() for one in series])
        return ours | json.loads(
            subprocess.run(self._peers, input=text.encode(), stdout=subprocess.PIPE, check=True).stdout
        )


def show(title, answers, figure) -> None:
    print(f"{title}: " + "; ".join(f"{name} {figure(*answer)}" for name, answer in answers.items()), flush=True)


def made_up(detect: Detectors, random: np.random.Generator, count: int) -> None:
    for noise in (0.01, 0.03):
        times, nights = with_steps(random, count, noise)
        answers = detect(times)
        title = f"{noise:.0%} noise, precision, recall, false alarms per clean series"
        show(title, answers, lambda found, _, nights=nights: "{:.3f} {:.3f} {:.3f}".format(*score(found, nights)))
        show("  ms of CPU per series", answers, lambda _, seconds: f"{1000 * seconds / count:.2f}")
    times = nightly(random, count // 2, 0.01, nights=120)
    times[:, -3:] *= 1.05
    show("5% steps seen after 3 nights", detect(times), lambda f, _: f"{hits(f, [117] * len(f)) / len(f):.3f}")
    for stay in (1.4, 4):
        answers = detect(flipping(random, 60, 0.3, stay), part_named("link").profile)
        show(f"changes a year, flipping with stays of {stay}", answers, lambda f, _: f"{sum(map(len, f)) / len(f):.2f}")


def longhorn(detect: Detectors, random: np.random.Generator, path: Path) -> None:
    table = pd.read_csv(path).sort_values("measured_at", kind="stable")
    series = [gpu["value"].to_numpy() for _, gpu in table.groupby("device_id")]
    show("Longhorn, changes per untouched GPU", detect(series), lambda f, _: f"{sum(map(len, f)) / len(f):.3f}")
    long = [one for one in series if len(one) >= 30] * 5
    steps = [int(random.integers(5, len(one) - 4)) for one in long]
    stepped = [one * np.where(np.arange(len(one)) >= at, 1.03, 1) for one, at in zip(long, steps, strict=True)]
    show(f"Longhorn, {len(steps)} added 3% steps found", detect(stepped), lambda f, _: f"{hits(f, steps) / len(f):.3f}")
    with TemporaryDirectory() as scratch:
        for command in (["import", path], ["check"]):
            subprocess.run([*PEAKFLOW, *command, "--lake", Path(scratch, "lake")], check=False)


def timed(lake: str) -> None:
    wall, cpu, memory, _ = usage([*PEAKFLOW, "check", "--lake", lake])
    print(f"check {lake}: {wall:.1f} s, {cpu:.1f} s of CPU, {memory:,.0f} MiB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("longhorn", type=Path)
    parser.add_argument("--peers-python", default=sys.executable)
    parser.add_argument("--lake", action="append", default=[])
    parser.add_argument("--series", type=int, default=1200)
    parser.add_argument("--seed", type=int, default=secrets.randbits(32))
    settings = parser.parse_args()
    if not settings.longhorn.is_file():
        parser.error(f"there is no file {settings.longhorn}")
    print(f"seed {settings.seed}", flush=True)
    for lake in settings.lake:
        timed(lake)
    detect, randoms = Detectors(settings.peers_python), np.random.default_rng(settings.seed).spawn(2)
    longhorn(detect, randoms[0], settings.longhorn)
    made_up(detect, randoms[1], settings.series)


if __name__ == "__main__":
    main()
