"""Rows and lakes for tests, made the way a run makes them."""

import json
import os
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path

from peakflow.lake.connection import open_snapshot
from peakflow.lake.location import Lake
from peakflow.lake.publish import publish_spools
from peakflow.lake.spool import Spool
from peakflow.lake.views import VIEWS, needed_by

NOW = datetime.now(UTC)
SHELL = Path(sys.executable).with_name("duckdb")
_runs = count()

GEMM = {
    "alpha": "1", "beta": "0", "k": "1024", "lda": "1024", "ldb": "1024", "ldc": "1024", "library": "builtin",
    "m": "1024", "memory": "rect", "n": "1024", "offset_a": "0", "offset_b": "0", "offset_c": "0",
    "order": "column", "precision": "fp32", "trans_a": "n", "trans_b": "n",
}  # fmt: skip


def row(value=100.0, *, machine="gpu01", days_ago=0, **fields):
    """A good measurement, or with `value` a status, a point that ended that way."""
    measured = not isinstance(value, str)
    return {
        "measured_at": (NOW - timedelta(days=days_ago)).isoformat(),
        "machine": machine,
        "device": "NVIDIA H100",
        "device_id": f"GPU-{machine}",
        "pci_address": "0000:04:00.0",
        "backend": "cuda",
        "platform": "CUDA",
        "benchmark": "compute.fp32",
        "params": {"width": "4"},
        "value": value if measured else None,
        "unit": "GFLOP/s",
        "higher_is_better": True,
        "status": "ok" if measured else value,
        "reason": None if measured else f"because {value}",
        "noise_pct": 0.1 if measured else None,
        "timer": "device",
        "source": "peakflow",
        "method": "1",
    } | fields


def new_lake(path):
    lake = Lake.named(path)
    lake.create()
    return lake


def leave_spool(lake, *rows):
    """The spool of a run that has ended. Returns the run's id."""
    run_id = f"20270102T175046Z-{next(_runs):08x}"
    with Spool.begin(lake, run_id, list(rows)):
        return run_id


def publish(lake, *rows):
    run_id = leave_spool(lake, *rows)
    assert [publication.error for publication in publish_spools()] == [None]
    return run_id


def query(lake, text):
    with open_snapshot(lake, needed_by(text) & VIEWS.keys() | {"results"}) as connection:
        return connection.execute(text).fetchall()


def shell(lake, text, script=None):
    """The answer of the stock `duckdb` shell, by default with the lake's own script."""
    command = [SHELL, "-init", script or f"{lake.url}/init.sql", "-json", "-c", text]
    return [tuple(one.values()) for one in json.loads(subprocess.run(command, capture_output=True).stdout)]


def peakflow(*arguments, **environment):
    """Run the command line as a process of its own."""
    return subprocess.run(
        [sys.executable, "-m", "peakflow", *arguments],
        capture_output=True,
        text=True,
        env=os.environ | environment,
        check=False,
    )
