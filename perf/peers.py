"""Runs clpeak 2 and nvbandwidth beside `peakflow run peak` on one device, and prints the ratios."""

import argparse
import os
import sys
import tempfile
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from statistics import median

import constant_data
from running import Row, peakflow, table, timed, values

from peakflow.backends.info import DeviceInfo
from peakflow.benchmarks import catalogue
from peakflow.devices.discovery import discover
from peakflow.importers.formats.nvbandwidth import COUNTERPARTS
from peakflow.importers.logs import read_log
from peakflow.measure.child import Job
from peakflow.measure.supervisor import measure_jobs
from peakflow.sweeps.points import Point

sys.path.append(str(Path(__file__).parents[1]))
from tests.support.local_lab import LocalLab

RUNS = 5
CLPEAK_GEMM_SIZE = 16384  # on GPUs of 56 multiprocessors and 26 GB or more

# `peakflow import` keeps these readings apart from ours, since they measure something else. Here they are set
# beside the nearest point of the sweep `peak`.
NEAREST = {
    "clpeak.bfloat16_compute": "compute.bf16",
    "clpeak.local_memory_bandwidth": "memory.local",
    "memcpy_to_mapped_ptr": "transfer.h2d access=mapped",
    "memcpy_from_mapped_ptr": "transfer.d2h access=mapped",
}
SHOWN_AXES = ("accumulate", "format", "memory", "access", "blocking", "precision")

Readings = dict[tuple[str, str], list[float]]  # by counterpart and back end


def run_clpeak(path: Path, devices: list[DeviceInfo], folder: Path) -> tuple[float, Readings]:
    """With only the driver and the device that peakflow measures."""
    flags, vendors = [], folder / "vendors"
    vendors.mkdir()
    for device in devices:
        selector = "--cuda-device" if device.backend == "cuda" else "--cl-device"
        flags += [f"--{device.backend}", selector, str(device.locator[-1])]
        if driver := dict(device.environment).get("OCL_ICD_VENDORS"):
            (vendors / "only.icd").write_text(Path(driver).read_text() if driver.endswith(".icd") else driver + "\n")
    environment = {"OCL_ICD_VENDORS": f"{vendors}/", "OCL_ICD_FILENAMES": ""}
    seconds, _ = timed([path, *flags, "--json-file", folder / "clpeak.json"], environment)
    return seconds, read_clpeak((folder / "clpeak.json").read_text())


def read_clpeak(text: str) -> Readings:
    readings: Readings = defaultdict(list)
    for reading in read_log(text).results:
        words = [reading.axes.get("metric", reading.benchmark)]
        words += [f"{axis}={reading.axes[axis]}" for axis in SHOWN_AXES if axis in reading.axes]
        name = " ".join(NEAREST.get(word, word) for word in words)
        if reading.status == "ok" and name.split()[0] in catalogue():
            readings[name, reading.device.backend].append(reading.number)
    return readings


def measure(device: DeviceInfo, name: str, prepare: object = None, **axes: object) -> float:
    job = Job.of(Point(catalogue()[name], axes).completed(device))
    (row,) = measure_jobs(device, [replace(job, prepare=prepare or job.prepare)])
    return row.get("value", float("nan"))


def ours(runs: list[list[Row]], counterpart: str, backend: str) -> float:
    """The median over the runs of each one's best width."""
    benchmark, *axes = counterpart.split()
    found = [values(rows, benchmark, backend, **dict(axis.split("=") for axis in axes)) for rows in runs]
    return median(max(each, default=float("nan")) for each in found)


def compare_with_clpeak(runs: list[list[Row]], readings: Readings) -> None:
    found = [(*key, max(theirs), ours(runs, *key)) for key, theirs in sorted(readings.items())]
    table(
        "Best of the widths (launch.* are times)",
        ["reading", "back end", "clpeak", "peakflow", "ratio"],
        ([*row, row[-1] / row[-2]] for row in found),
    )


def compare_on_constant_data(device: DeviceInfo, readings: Readings) -> None:
    rows = []
    for (counterpart, _), (theirs, *_) in readings.items():
        if counterpart.startswith("gemm."):
            precision = counterpart.partition("=")[2]
            axes = {"precision": precision, "library": "cublas", "trans_a": "n" if precision == "fp32" else "t"}
            value = measure(device, "gemm.kernel", constant_data.kernel, size=CLPEAK_GEMM_SIZE, **axes)
            rows.append([precision, theirs, value, value / theirs])
    table("cuBLASLt on clpeak's shape and data", ["precision", "clpeak", "peakflow", "ratio"], rows)


def compare_with_nvbandwidth(path: Path, devices: list[DeviceInfo]) -> None:
    """By turns and best of three, since other users of the host's memory come and go."""
    rounds: dict[tuple[str, str], list[float]] = defaultdict(list)
    for _ in range(3):
        _, output = timed([path, "--json", "-t", *COUNTERPARTS], {"CUDA_VISIBLE_DEVICES": devices[0].device_id})
        for reading in read_log(output).results:
            rounds[reading.benchmark, "theirs"].append(reading.number)
            for device in devices:
                rounds[reading.benchmark, device.backend].append(measure(device, reading.benchmark))
    best = {key: max(found) for key, found in rounds.items()}
    table(
        "Pinned and device copies, GB/s",
        ["reading", "back end", "nvbandwidth", "peakflow", "ratio"],
        (
            [*key, best[key[0], "theirs"], x, x / best[key[0], "theirs"]]
            for key, x in best.items()
            if "theirs" not in key
        ),
    )


def show_repeatability(runs: list[list[Row]]) -> None:
    points: dict[tuple[str, str], list[float]] = {}  # by family and name
    for same in zip(*runs, strict=True):
        if all(row["status"] == "ok" for row in same):
            benchmark, backend, params = (same[0][column] for column in ("benchmark", "backend", "params"))
            family = benchmark.partition(".")[0]
            points[family, " ".join([benchmark, backend, *params.values()])] = [row["value"] for row in same]
            if "width" in params:
                best = [max(values(rows, benchmark, backend)) for rows in runs]
                points[f"{family}, best width", f"{benchmark} {backend}"] = best
    spreads: dict[str, list[tuple[float, str]]] = defaultdict(list)
    for (family, point), found in points.items():
        spreads[family].append((100 * (max(found) / min(found) - 1), point))
    table(
        f"Highest over lowest of {len(runs)} runs in a row, %",
        ["family", "points", "under 0.5", "median point", "worst point", "which"],
        (
            [family, len(found), sum(pct < 0.5 for pct, _ in found), median(pct for pct, _ in found), *max(found)]
            for family, found in spreads.items()
        ),
    )


def main(folder: Path) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clpeak", type=Path, required=True)
    parser.add_argument("--nvbandwidth", type=Path)
    parser.add_argument("--device", default="0", help="as for `peakflow run`")
    parser.add_argument("--lake", default=folder / "lake", help="to keep peakflow's results")
    parser.add_argument("--cold", action="store_true", help="begin with empty caches, and time that run too")
    options = parser.parse_args()
    if options.cold:
        os.environ.update(
            {name: str(folder / name) for name in ("XDG_CACHE_HOME", "XDG_STATE_HOME", "CUDA_CACHE_PATH")}
        )
    devices = discover().select([options.device]).devices
    print(*(f"{device.name}, {device.platform} {device.driver}" for device in devices), sep="\n")

    command = ("run", "peak", "--device", options.device, "--lake", options.lake)
    first_seconds, _ = peakflow(*command)
    embedded = [peakflow(*command) for _ in range(2)]
    with LocalLab(folder) as lab:
        lab.start_server()
        served = [peakflow(*command, **lab.access) for _ in range(RUNS - len(embedded))]
    runs = [rows for _, rows in embedded + served]
    show_repeatability(runs)
    clpeak_seconds, readings = run_clpeak(options.clpeak, devices, folder)
    times = {
        "clpeak": clpeak_seconds,
        "peakflow, cold" if options.cold else "peakflow, first run": first_seconds,
        "peakflow, embedded server": median(seconds for seconds, _ in embedded),
        "peakflow, running server": median(seconds for seconds, _ in served),
    }
    table(
        "Whole process",
        ["run", "seconds", "of clpeak's"],
        ([*item, item[1] / clpeak_seconds] for item in times.items()),
    )
    compare_with_clpeak(runs, readings)
    if options.nvbandwidth:
        compare_with_nvbandwidth(options.nvbandwidth, devices)
    for device in devices:
        if device.backend == "cuda":
            compare_on_constant_data(device, readings)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
