"""What the scripts in this folder share: running commands, and printing tables."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from peakflow.display.tables import Format
from peakflow.display.terminal import print_rows

Row = dict[str, Any]


def timed(command: Sequence[str | Path], environment: Mapping[str, str] = {}) -> tuple[float, str]:
    """A whole process's seconds and standard output."""
    start = time.perf_counter()
    finished = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, check=False)
    if finished.returncode:
        print(f"{command[0]} ended with status {finished.returncode}: {finished.stderr[-2000:]}", file=sys.stderr)
    return time.perf_counter() - start, finished.stdout


def usage(command: Sequence[str]) -> tuple[float, float, float, int]:
    """A whole process's wall and CPU seconds, its most memory in MiB, and its wait status."""
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, used = os.wait4(process.pid, 0)
    return time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024, status


def peakflow(*arguments: str | Path, **environment: str) -> tuple[float, list[Row]]:
    seconds, output = timed([sys.executable, "-m", "peakflow", *arguments, "--format", "json"], environment)
    return seconds, json.loads(output)


def values(rows: Iterable[Row], benchmark: str, backend: str, **params: object) -> list[float]:
    return [
        row["value"]
        for row in rows
        if (row["status"], row["benchmark"], row["backend"]) == ("ok", benchmark, backend)
        and all(row["params"].get(name) == str(value) for name, value in params.items())
    ]


def table(title: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n{title}\n", flush=True)
    print_rows(columns, ([_short(cell) for cell in row] for row in rows), Format.MARKDOWN)


def _short(cell: object) -> object:
    if not isinstance(cell, float):
        return cell
    return f"{cell:,.0f}" if cell >= 1000 else f"{cell:.1f}" if cell >= 10 else f"{cell:.3f}"
