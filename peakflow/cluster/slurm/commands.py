"""Slurm's own commands, and what they print. Accounting is often off, so `sacct` is not used."""

import os
import re
import subprocess
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from peakflow.errors import PeakflowError

_SECONDS = 60
_PASSING = re.compile(r"timed out|Unable to contact|temporarily|MaxSubmit|Zero Bytes|standby mode", re.I)
_ENDED = "BOOT_FAIL CANCELLED COMPLETED DEADLINE FAILED NODE_FAIL OUT_OF_MEMORY PREEMPTED TIMEOUT".split()  # noqa: SIM905
_GPUS = re.compile(r"(?:^|,)gpu(?::[^:,]+?)?(?::no_consume)?:(\d+)(?:\(([^)]*)\))?(?=,|$)")


class SlurmError(PeakflowError):
    @property
    def may_pass(self) -> bool:
        """Whether the same command may work later, as when the controller restarts or the user's queue is full."""
        return bool(_PASSING.search(str(self)))


@dataclass(frozen=True)
class SlurmNode:
    name: str
    state: str
    reason: str
    partition: str
    cpus: int
    memory_mb: int
    gpus: int
    taken: frozenset[int]  # Slurm's numbers of the GPUs that jobs have

    @property
    def is_unavailable(self) -> bool:
        return bool(re.match(r"drain|down|fail|future|inval|unknown", self.state)) or self.state.endswith("*")

    @property
    def free(self) -> set[int]:
        return set(range(self.gpus)) - self.taken


@dataclass(frozen=True)
class SlurmJob:
    id: str
    state: str
    gpus: int
    comment: str
    reason: str

    @property
    def has_ended(self) -> bool:
        return self.state in _ENDED


def _run(*command: str, given: str = "") -> str:
    # Slurm's variables would change what is listed or asked for, and a job must not inherit the server's password.
    kept = ("PATH", "HOME", "LD_LIBRARY_PATH", "SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_JWT")
    environment = {name: os.environ[name] for name in kept if name in os.environ}
    try:
        done = subprocess.run(
            command, input=given, env=environment, capture_output=True, errors="replace", timeout=_SECONDS, check=False
        )
    except subprocess.TimeoutExpired:
        raise SlurmError(f"{command[0]} timed out") from None
    except OSError as error:
        raise SlurmError(f"cannot run Slurm's {command[0]} on the head node: {error.strerror}") from None
    if done.returncode:
        raise SlurmError(" ".join(done.stderr.split()) or f"{command[0]} exited with {done.returncode}")
    return done.stdout


def _table(command: Sequence[str], *fields: str) -> list[list[str]]:
    """The last field may hold anything."""
    output = _run(*command, "--noheader", "--Format=" + ",".join(f"{field}:0|" for field in fields))
    rows = (line.removesuffix("|").split("|", len(fields) - 1) for line in output.splitlines())
    return [row for row in rows if len(row) == len(fields)]


def list_nodes(partition: str | None) -> dict[str, SlurmNode]:
    command = ["sinfo", "--Node", *([f"--partition={partition}"] if partition else [])]
    rows = _table(command, "NodeList", "StateLong", "Partition", "CPUs", "Memory", "Gres", "GresUsed", "Reason")
    nodes: dict[str, SlurmNode] = {}
    for name, state, own, cpus, memory, gres, used, reason in sorted(rows, key=lambda row: not row[2].endswith("*")):
        gpus, taken = parse_gpus(gres)[0], parse_gpus(used)[1]
        place = partition or own.removesuffix("*")  # The star marks the default partition.
        nodes.setdefault(name, SlurmNode(name, state, reason, place, int(cpus), int(memory), gpus, taken))
    return dict(sorted(nodes.items()))


def parse_gpus(text: str) -> tuple[int, frozenset[int]]:
    """The count and the numbers in a list of resources such as `gpu:h100:3(IDX:0,2-3),shard:0`."""
    found = _GPUS.findall(text)
    ranges = (one for _, detail in found if detail.startswith("IDX") for one in re.findall(r"(\d+)(?:-(\d+))?", detail))
    numbers = frozenset(number for first, last in ranges for number in range(int(first), int(last or first) + 1))
    return sum(int(count) for count, _ in found), numbers


def list_jobs() -> list[SlurmJob]:
    """This user's, with those that ended in the last minutes."""
    rows = _table(["squeue", "--me", "--all", "--states=all"], "JobID", "State", "tres-per-node", "Reason", "Comment")
    return [
        SlurmJob(id, state, parse_gpus(re.sub(r"gres[:/]", "", gres).replace("=", ":"))[0], comment, reason)
        for id, state, gres, reason, comment in rows
    ]


def submit(options: Sequence[str], script: str) -> str:
    if not (job := re.search(r"^\d+", _run("sbatch", "--parsable", *options, given=script), re.MULTILINE)):
        raise SlurmError("sbatch gave no job's id")
    return job[0]


def resize(job: str, gpus: int) -> None:
    _run(
        "scontrol", "update", f"JobId={job}", f"Gres=gpu:{gpus}", f"NumCPUs={gpus}"
    )  # or it keeps the CPUs of the old number


def cancel(jobs: Iterable[str]) -> None:
    if ids := sorted(jobs):
        _run("scancel", "--quiet", *ids)
