"""What one job asks of Slurm, and the script that it runs."""

import hashlib
import json
import math
import re
import shlex
import sys
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path

from peakflow.cluster.slurm.commands import SlurmNode, list_jobs
from peakflow.lake.location import Lake
from peakflow.sweeps.points import Sweep
from peakflow.sweeps.reader import load_sweep, parse_sweep
from peakflow.system import folders

_CPUS_FOR_A_GPU, _MB_FOR_A_GPU = 2, 8192
_MEMORY = "--mem(=|-per-)"
_NICE, _NICE_FOR_A_DAY, _MOST_DAYS = 10_000, 100, 50
_MINUTES_TO_START, _POINTS_IN_A_MINUTE, _BACK_ENDS = 5, 300, 2


@dataclass(frozen=True)
class SlurmSettings:
    """The lab file's table."""

    partition: str | None = None
    account: str | None = None
    qos: str | None = None
    options: Sequence[str] = ()
    whole_nodes: bool = False
    minutes: int | None = None
    command: str | None = None


@dataclass(frozen=True)
class Work:
    """What is to be measured on one node."""

    machine: str
    lake: str
    sweep: str
    sweep_text: str | None = None  # if it is not built in
    only: Sequence[str] = ()
    device: Sequence[str] = ()
    timer: str = "auto"
    gpus: int = 0
    one_at_a_time: bool = False
    deployed: str = ""  # the `stamp` of its deployment

    @property
    def key(self) -> str:
        """A job's comment, by which a later run finds it and submits no second one."""
        return f"{_lab_prefix(self.lake)}{self.deployed}-{stamp(asdict(self))}"

    @property
    def log(self) -> Path:
        """Of the node's last job. Nodes share at least a lake in a folder, and usually the home folder."""
        return (Path(self.lake) if Lake(self.lake).is_local else folders.state()) / "logs" / f"{self.machine}.log"

    def points(self) -> Sweep:
        return _sweep(self.sweep, self.sweep_text).only(self.only)


def stamp(*things: object) -> str:
    return hashlib.sha256(json.dumps(things, sort_keys=True).encode()).hexdigest()[:10]


def _lab_prefix(lake: str) -> str:
    return f"peakflow-{stamp(lake)}-"


def outdated_jobs(lakes: Collection[str], stamps: Collection[str]) -> list[str]:
    """The waiting jobs of a lab that are from none of these deployments. They would run with old settings."""
    ours = (job for job in list_jobs() if job.comment.startswith(tuple(map(_lab_prefix, lakes))))
    return [job.id for job in ours if job.state == "PENDING" and job.comment.split("-")[2] not in stamps]


@cache
def _sweep(name: str, text: str | None) -> Sweep:
    return parse_sweep(name, text, place=name) if text else load_sweep(name)


def gpus_to_ask_for(total: int, free: Collection[int], measured: Collection[int]) -> int:
    """A job cannot name its GPUs. So it takes all that are free or, if these are measured, waits for one more."""
    return min(total, len(free) + all(gpu in measured for gpu in free))


def minutes_for(work: Work, gpus: int) -> int:
    points = work.points().requests
    durations = sum(point.completed(None).params.get("duration", 0) for point in points) / 60
    each = max(1, len(points) / _POINTS_IN_A_MINUTE) + _BACK_ENDS * durations * work.one_at_a_time
    return math.ceil(_MINUTES_TO_START + _BACK_ENDS * durations + max(gpus, 1) * each)


def sbatch_options(settings: SlurmSettings, work: Work, node: SlurmNode, gpus: int, days: float) -> list[str]:
    """`days` is how long ago the node's longest unmeasured card was measured. The lab's own options come last."""
    options = {
        "job-name": f"peakflow-{work.machine}",
        "nodelist": work.machine,
        "nodes": 1,
        "partition": node.partition,
        "account": settings.account,
        "qos": settings.qos,
        "gres": f"gpu:{gpus}" if gpus else None,
        # For all of its GPUs, since a job may grow while it waits, and only an administrator may give it more time.
        "time": settings.minutes or minutes_for(work, node.gpus),
        "nice": _NICE - round(_NICE_FOR_A_DAY * min(days, _MOST_DAYS)),
        "export": "NONE",
        "chdir": "/",
        "output": "/dev/null",
    }
    # Without these, many clusters give a job one core, or all of a node's memory.
    if settings.whole_nodes:
        shares = {_MEMORY: "--mem=0", "--exclusive": "--exclusive"}
    else:
        cpus = max(1, min(_CPUS_FOR_A_GPU, node.cpus // max(node.gpus, 1)))
        memory = max(1, min(_MB_FOR_A_GPU, node.memory_mb // max(node.gpus, 1)))
        shares = {
            _MEMORY: f"--mem-per-cpu={max(1, memory // cpus)}M",
            "--cpus": f"--cpus-per-{'gpu' if gpus else 'task'}={cpus}",
        }
    return [
        "--requeue",
        *(f"--{name}={value}" for name, value in options.items() if value is not None),
        *(option for kind, option in shares.items() if not any(re.match(kind, own) for own in settings.options)),
        *settings.options,
        f"--comment={work.key}",
    ]


def script(settings: SlurmSettings, work: Work, measured_gpus: Collection[int], measured_ids: Collection[str]) -> str:
    """The job leaves out the cards that are measured already. All that users wrote is in one line of JSON."""
    order = {"work": asdict(work), "measured_gpus": sorted(measured_gpus), "measured_ids": sorted(measured_ids)}
    command = [settings.command] if settings.command else [sys.executable, "-P", "-m", "peakflow"]
    log = shlex.quote(str(work.log))
    logging = f"if true >{log}; then exec >{log} 2>&1; fi"
    return f"#!/bin/sh\n{logging}\nexec {shlex.join(command)} job <<'END'\n{json.dumps(order)}\nEND\n"
