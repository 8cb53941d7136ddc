"""Runs a commit and the checkout by turns, and shows which readings moved: `same_readings.py COMMIT [RUN OPTIONS]`.

Options that it does not know go to `peakflow run`, as in `same_readings.py HEAD peak --device cuda`. It exits with 1
if a reading moved or lost its value under an unchanged method. Other work on the machine can move a CPU's readings.
"""

import argparse
import json
import math
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from statistics import mean, median, stdev
from tempfile import TemporaryDirectory

from running import Row, table, timed
from scipy import stats

from peakflow.display.labels import describe_point

ROOT = Path(__file__).parents[1]
LEAST_CHANGE_PCT = 1  # a GPU's clock alone moves readings by up to this much
FALSE_ALARMS = 0.05  # the chance that any of a run's readings is called moved when none did


def export(commit: str, folder: Path) -> Path:
    """A folder that holds a checkout is taken as it is, for a machine without the repository."""
    if Path(commit, "peakflow").is_dir():
        return Path(commit).absolute()
    archive = subprocess.run(["git", "archive", commit], cwd=ROOT, stdout=subprocess.PIPE, check=False)
    if archive.returncode:
        sys.exit(f"{commit} is neither a commit nor a checkout")
    folder.mkdir()
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder


def measure(checkout: Path, arguments: list[str], scratch: Path) -> tuple[float, list[Row]]:
    """Seconds and rows of one run. They are read from a lake, since only that has each row's method."""
    # With -P, Python does not prefer a peakflow in the current folder.
    peakflow = [sys.executable, "-P", "-m", "peakflow"]
    with TemporaryDirectory(dir=scratch) as lake:
        path = ":".join([str(checkout), *sys.path[1:]])
        environment = {
            "PYTHONPATH": path,
            "PEAKFLOW_LAKE": lake,
            "XDG_STATE_HOME": str(scratch / checkout.name / "state"),
        }
        seconds, _ = timed([*peakflow, "run", *arguments], environment)
        _, rows = timed([*peakflow, "sql", "from results", "--format", "json"], environment)
    return seconds, json.loads(rows or "[]") or sys.exit(f"{checkout} measured nothing")


def judge(old: list[Row], new: list[Row], readings: int) -> tuple[str, list[object]]:
    """What became of one reading, and its figures."""
    before, after = ([row["value"] for row in rows if row["value"]] for rows in (old, new))
    if not old or not new:
        return "added" if new else "removed", []
    is_new_series = old[0]["series"] != new[0]["series"]
    if min(len(before), len(after)) < 2:
        statuses = [sorted({row["status"] for row in rows}) for rows in (old, new)]
        result = "same" if statuses[0] == statuses[1] else "lost" if before else "gained"
        return "new series" if is_new_series else result, [", ".join(names) for names in statuses]
    logs = [[math.log(value) for value in values] for values in (before, after)]
    change_pct = 100 * math.expm1(mean(logs[1]) - mean(logs[0]))
    chance = stats.ttest_ind(*logs).pvalue if abs(change_pct) >= LEAST_CHANGE_PCT else 1
    result = "moved" if chance < FALSE_ALARMS / readings else "run again" if chance < 0.01 else "same"
    figures = [median(before), median(after), f"{change_pct:+.1f}%", *(f"{100 * stdev(side):.1f}%" for side in logs)]
    return f"new series, {result}" if is_new_series else result, figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("commit", help="or the folder of another checkout")
    parser.add_argument("--rounds", type=int, default=5, choices=range(2, 100), metavar="N", help="runs of each side")
    parser.add_argument("--all", action="store_true", help="list the readings that stayed the same, too")
    options, arguments = parser.parse_known_args()
    found: dict[tuple[str, ...], tuple[list[Row], list[Row]]] = defaultdict(lambda: ([], []))
    seconds: tuple[list[float], list[float]] = ([], [])
    with TemporaryDirectory() as scratch:
        checkouts = export(options.commit, Path(scratch, "commit")), ROOT
        for turn in range(options.rounds):
            for side in (turn % 2, 1 - turn % 2):  # so that a warming card favours neither
                took, rows = measure(checkouts[side], arguments, Path(scratch))
                seconds[side].append(took)
                for row in rows:
                    point = describe_point(row["benchmark"], row["params"])
                    found[point, row["unit"], row["backend"], row["device_id"]][side].append(row)
    results = {key: judge(old, new, len(found)) for key, (old, new) in found.items()}
    shown = [
        [result, *key, *figures, *[""] * (5 - len(figures))]
        for key, (result, figures) in results.items()
        if options.all or result != "same"
    ]
    columns = ["result", "point", "unit", "back end", "device", "before", "after", "change", "spread before", "after"]
    same = sum(result == "same" for result, _ in results.values())
    table(f"{same} of {len(results)} readings are the same, in the same series, as in {options.commit}", columns, shown)
    before, after = ({row["series"] for sides in found.values() for row in sides[side]} for side in (0, 1))
    print(f"\nOf its {len(before)} series, {len(before & after)} go on. {len(after - before)} are new.")
    print(f"A run took {median(seconds[0]):.1f} s before, and takes {median(seconds[1]):.1f} s now.")
    sys.exit(any(result in ("moved", "lost") for result, _ in results.values()))


if __name__ == "__main__":
    main()
