"""Times the reading commands, as whole processes, on three made-up lakes. Those that are missing are made first.

python perf/history.py FOLDER [small] [year] [fleet]
"""

import argparse
import os
import subprocess
import sys
from datetime import date, timedelta
from pathlib import Path

from running import table, usage

from peakflow.lake.views import quote, read_files

# The arguments of synthetic.py. The last takes 12 GB.
LAKES = {
    "small": ["--nodes=2", "--nights=5", "--points=300"],
    "year": ["--nodes=50", "--nights=365", "--points=300"],
    "fleet": ["--nodes=50", "--nights=250", "--gpus=8"],
}
_MOST_SECONDS = 8  # of repeating one command
PEAKFLOW = [sys.executable, "-m", "peakflow"]
ONE_SERIES = """
    select measured_at, value from {} where machine = 'gpu01' and pci_address = '0000:01:00.0'
    and benchmark = 'compute.fp32' and backend = 'cuda' and params['width'] = '1' order by measured_at
"""
# Less work than `compare`, so that the ratio errs against the packs.
LATEST = "select count(value) from (select arg_max(value, measured_at) as value from {} group by series)"


def measure(command: list[str], repeats: int) -> tuple[float, float, float]:
    """The least wall and CPU seconds, and the most memory in MiB."""
    tries = []
    for _ in range(repeats):
        *figures, status = usage(command)
        if status:
            sys.exit(f"{command} failed")
        tries.append(figures)
        if sum(wall for wall, _, _ in tries) > _MOST_SECONDS:
            break
    wall, cpu, memory = zip(*tries, strict=True)
    return min(wall), min(cpu), max(memory)


def over_raw_files(query: str, lake: Path) -> list[str]:
    files = read_files(quote(f"{lake}/runs/*/*.parquet"))
    script = "import duckdb, sys; duckdb.execute(sys.argv[1]).fetchall()"
    return [sys.executable, "-c", script, query.format(files)]


def commands(name: str, lake: Path) -> dict[str, list[str]]:
    found = {
        "compare": [*PEAKFLOW, "compare", "--lake", str(lake)],
        "one series": [*PEAKFLOW, "sql", ONE_SERIES.format("results"), "--lake", str(lake)],
    }
    if name == "small":
        found["--help"] = [*PEAKFLOW, "--help"]
    else:
        found["compare --as-of"] = [*found["compare"], "--as-of", str(date.today() - timedelta(days=100))]
        found["compare --by driver"] = [*found["compare"], "--by", "driver"]
    if name == "year":
        found["raw files: latest values"] = over_raw_files(LATEST, lake)
        found["raw files: one series"] = over_raw_files(ONE_SERIES, lake)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("lakes", nargs="*", metavar="LAKE", help=f"of {', '.join(LAKES)}; by default all")
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    if unknown := set(arguments.lakes) - LAKES.keys():
        parser.error(f"there is no lake {min(unknown)}")
    # An installed package has its bytecode. Without it, most of a short command's time goes to compiling.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ["PYTHONPYCACHEPREFIX"] = str(arguments.folder.absolute() / "bytecode")
    for name in arguments.lakes or LAKES:
        lake = arguments.folder / name
        if not lake.exists():
            subprocess.run([sys.executable, Path(__file__).with_name("synthetic.py"), lake, *LAKES[name]], check=True)
        rows = [[title, *measure(command, arguments.repeats)] for title, command in commands(name, lake).items()]
        table(name, ["command", "wall (s)", "CPU (s)", "memory (MiB)"], rows)


if __name__ == "__main__":
    main()
