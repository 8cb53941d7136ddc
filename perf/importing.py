"""Times `peakflow import` on seeded clpeak logs and plain tables, each into an empty lake and then once more."""

import argparse
import random
import sys
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import duckdb
from running import peakflow, table, usage

LOGS, TABLE_ROWS = 1000, 1_000_000
SECTIONS = {
    "Global memory bandwidth (GBPS)": "float",
    "Single-precision compute (GFLOPS)": "float",
    "Half-precision compute (GFLOPS)": "half",
    "Double-precision compute (GFLOPS)": "double",
    "Integer compute (GIOPS)": "int",
    "Integer compute Fast 24bit (GIOPS)": "int",
}
TRANSFERS = (
    "enqueueWriteBuffer",
    "enqueueReadBuffer",
    "enqueueWriteBuffer non-blocking",
    "enqueueReadBuffer non-blocking",
    "enqueueMapBuffer(for read)",
    "  memcpy from mapped ptr",
    "enqueueUnmap(after write)",
    "  memcpy to mapped ptr",
)


def write_logs(folder: Path, rng: random.Random) -> None:
    folder.mkdir()
    for index in range(LOGS):
        lines = ["Platform: NVIDIA CUDA", f"  Device: Model {index % 7}", "    Driver version  : 580.1 (Linux x64)"]
        for title, kind in SECTIONS.items():
            lines += ["", f"    {title}"]
            lines += [f"      {kind}{width:<2} : {rng.uniform(500, 9000):.2f}" for width in ("", 2, 4, 8, 16)]
        lines += ["", "    Transfer bandwidth (GBPS)"]
        lines += [f"      {label:<31} : {rng.uniform(5, 25):.2f}" for label in TRANSFERS]
        lines += ["", f"    Kernel launch latency : {rng.uniform(4, 9):.2f} us", ""]
        (folder / f"node{index:04}.log").write_text("\n".join(lines))


def write_table(path: Path, rng: random.Random) -> None:
    """50 machines, 20 points and a time of its own for each row."""
    points = [("compute.fp32", "GFLOP/s", 2**width, "") for width in range(5)]
    points += [("sgemm", "ms", "", 1024 * step) for step in range(1, 16)]
    start = datetime(2024, 1, 1, tzinfo=UTC)
    with path.open("w") as file:
        print("machine,device,measured_at,benchmark,value,unit,param_width,param_size,clock_mhz", file=file)
        for index in range(TABLE_ROWS):
            benchmark, unit, width, size = points[index % len(points)]
            where = f"node{index // len(points) % 50:02},Model 1,{start + timedelta(minutes=index):%FT%TZ}"
            value, clock = rng.gauss(2000, 20), rng.randint(1700, 1980)
            print(f"{where},{benchmark},{value:.3f},{unit},{width},{size},{clock}", file=file)


def time_import(path: Path, lake: Path) -> tuple[float, float, float]:
    """Wall and CPU seconds, and the most memory in MiB."""
    wall, cpu, memory, status = usage([sys.executable, "-m", "peakflow", "import", str(path), "--lake", str(lake)])
    if status:
        sys.exit(f"the import of {path.name} failed")
    return wall, cpu, memory


def main(folder: Path) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--tries", type=int, default=3)
    options = parser.parse_args()
    rng = random.Random(options.seed)
    write_logs(folder / "logs", rng)
    write_table(folder / "table.csv", rng)
    duckdb.connect().read_csv(str(folder / "table.csv")).write_parquet(str(folder / "table.parquet"))
    found = []
    for name in ("logs", "table.csv", "table.parquet"):
        tries = []
        for number in range(options.tries):
            lake = folder / f"lake-{name}-{number}"
            tries.append(time_import(folder / name, lake))
        again, *_ = time_import(folder / name, lake)
        _, (count,) = peakflow("sql", "select count(*) as n from results", "--lake", lake)
        found.append([name, count["n"], *min(tries), max(tries)[0], again])
    columns = ["input", "rows", "best, s", "its CPU time, s", "its memory, MiB", "worst, s", "the same again, s"]
    table(f"Whole process, {options.tries} tries", columns, found)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
