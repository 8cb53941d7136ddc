"""One round of jobs over some nodes: each has one job at a time, until all of its GPUs are measured."""

import math
import re
import time
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime

from peakflow.cluster.outcome import NodeOutcome
from peakflow.cluster.slurm import commands
from peakflow.cluster.slurm.commands import SlurmError, SlurmJob, SlurmNode
from peakflow.cluster.slurm.request import SlurmSettings, Work, gpus_to_ask_for, sbatch_options, script
from peakflow.display.labels import counted
from peakflow.display.naming import grouped
from peakflow.errors import PeakflowError
from peakflow.lake.connection import explaining, open_snapshot, run_query
from peakflow.lake.location import Lake
from peakflow.lake.schema import Row
from peakflow.lake.views import used_by_queries
from peakflow.system import folders
from peakflow.system.locks import lock_file

_ARRIVAL_SECONDS = 10  # for a job's rows to show on the head node
_GOES_ON = ("PREEMPTED", "NODE_FAIL", "BOOT_FAIL")
_JOBS_FOR_A_GPU = 3
_FOR_EVER = re.compile(r"Partition(TimeLimit|NodeLimit|Config)|BadConstraints|Invalid(Account|QOS)|\w+PerJob")


@dataclass
class _Node:
    work: Work
    job_ids: list[str] = field(default_factory=list)
    runs: list[Row] = field(default_factory=list)  # of these jobs, as far as the lake has them
    settled: set[str] = field(default_factory=set)  # the jobs whose end has been dealt with
    must_leave_rows: set[str] = field(default_factory=set)  # Any other job may get only cards that it leaves out.
    ended_at: dict[str, float] = field(default_factory=dict)
    info: SlurmNode | None = None
    job: SlurmJob | None = None  # that waits or runs
    problem: str | None = None  # that ends the round for this node
    delay: str | None = None  # why no job could be submitted just now

    @property
    def whole_runs(self) -> list[Row]:
        return [run for run in self.runs if run["is_whole"]]

    @property
    def measured(self) -> set[int]:
        return {gpu for run in self.whole_runs for gpu in run["gpus"] or ()}

    @property
    def is_measured(self) -> bool:
        return bool(self.whole_runs and self.info and len(self.measured) >= self.info.gpus)

    @property
    def unsettled(self) -> list[str]:
        return [id for id in self.job_ids if id not in self.settled and not (self.job and self.job.id == id)]

    @property
    def is_done(self) -> bool:
        is_out = bool(self.info and self.info.is_unavailable) and not (self.job and self.job.state != "PENDING")
        return not self.unsettled and (is_out or (not self.job and (self.is_measured or bool(self.problem))))


class Round:
    def __init__(
        self,
        settings: SlurmSettings,
        works: Sequence[Work],
        jobs: Mapping[str, Sequence[str]],
        remember: Callable[[dict[str, list[str]]], None],
    ) -> None:
        """`remember` gets the ids of each node's jobs. With these as `jobs`, a new round goes on where this one was."""
        self._settings, self._remember, self._lake = settings, remember, Lake(works[0].lake)
        self._nodes = {work.machine: _Node(work, list(jobs.get(work.machine, ()))) for work in works}
        self._remembered = self._job_ids()
        self._seen: dict[str, Row] = {}
        with suppress(PeakflowError):  # Jobs can spool their rows, so a lake that is away does not keep them back.
            self._seen = {row["machine"]: row for row in self._query("last_measured")}

    def _query(self, name: str, **parameters: object) -> list[Row]:
        with open_snapshot(self._lake, used_by_queries("slurm")) as connection, explaining(self._lake):
            return run_query(connection, f"slurm/{name}", **parameters)

    def _job_ids(self) -> dict[str, list[str]]:
        return {name: list(node.job_ids) for name, node in self._nodes.items() if node.job_ids}

    def step(self) -> None:
        """Look at the queue and the lake, and submit what is due."""
        folders.node_state().mkdir(parents=True, exist_ok=True)
        try:
            with lock_file(folders.node_state() / "slurm.lock"):  # Two runs must not both find a node without a job.
                self._settle(self._look())
                for node in sorted(self._nodes.values(), key=self._days, reverse=True):
                    self._ask(node)
        finally:
            if self._remembered != (ids := self._job_ids()):
                self._remember(ids)
                self._remembered = ids

    def _look(self) -> dict[str, SlurmJob]:
        jobs, infos = commands.list_jobs(), commands.list_nodes(self._settings.partition)
        active = {job.comment: job for job in jobs if not job.has_ended}
        for name, node in self._nodes.items():
            node.info, node.job = infos.get(name), active.get(node.work.key)
            if node.job and node.job.id not in node.job_ids:
                node.job_ids.append(node.job.id)
            if not node.info:
                partition = self._settings.partition
                node.problem = "Slurm has no such node" + f" in the partition {partition}" * bool(partition)
        return {job.id: job for job in jobs}

    def _settle(self, jobs: Mapping[str, SlurmJob]) -> None:
        if not (nodes := [node for node in self._nodes.values() if node.unsettled]):
            return
        self.read_rows(nodes)
        for node in nodes:
            for id in node.unsettled:
                is_whole = any(run["job_id"] == id for run in node.whole_runs)
                state = jobs[id].state if id in jobs else None  # Slurm forgets a job some minutes after its end.
                waited = time.monotonic() - node.ended_at.setdefault(id, time.monotonic())
                if is_whole or state in _GOES_ON or waited >= _ARRIVAL_SECONDS:
                    node.settled.add(id)
                    had_nothing_new = state == "COMPLETED" and id not in node.must_leave_rows
                    if not (is_whole or had_nothing_new or state in (None, *_GOES_ON)):
                        node.problem = f"its job {id} ended as {state}: {self._last_words(node.work, state)}"

    def read_rows(self, nodes: Iterable[_Node] | None = None) -> None:
        nodes = list(self._nodes.values() if nodes is None else nodes)
        with suppress(PeakflowError):  # The job will count as one that left no rows, and its log says why.
            ids = [id for node in nodes for id in node.job_ids]
            runs = grouped(self._query("runs", jobs=ids), lambda run: run["machine"]) if ids else {}
            for node in nodes:
                node.runs = [run for run in runs.get(node.work.machine, ()) if run["job_id"] in node.job_ids]

    def _last_words(self, work: Work, state: str | None) -> str:
        if state == "COMPLETED":
            return f"it published, but not to the {self._lake.url} that the head node sees: is that shared?"
        if state == "TIMEOUT":
            return "give [slurm] more `minutes` in the lab file"
        if state == "CANCELLED":
            return "by hand, or by a deploy with other settings"
        with suppress(OSError, IndexError):
            return work.log.read_text(errors="replace").strip().splitlines()[-1].removeprefix("peakflow: ")[:400]
        return f"it wrote nothing to {work.log}. If the lake was away, its rows wait in the node's spool"

    def _days(self, node: _Node) -> float:
        """Since the node's longest unmeasured card was measured."""
        seen = self._seen.get(node.work.machine)
        if not seen or not node.info or seen["cards"] < node.info.gpus:
            return math.inf
        return max(0.0, float((datetime.now(UTC) - seen["oldest"]).total_seconds() / 86_400))

    def _ask(self, node: _Node) -> None:
        info, job, settings = node.info, node.job, self._settings
        if not info or node.is_done or node.unsettled:
            return
        gpus = info.gpus if settings.whole_nodes else gpus_to_ask_for(info.gpus, info.free, node.measured)
        if job and _FOR_EVER.match(job.reason):
            commands.cancel([job.id])
            node.problem, node.job = f"its job {job.id} could never start: {job.reason}", None
            node.settled.add(job.id)
        elif job:
            if job.state == "PENDING" and job.gpus != gpus:
                with suppress(SlurmError):  # It may just have started.
                    commands.resize(job.id, gpus)
        elif len(node.job_ids) >= _JOBS_FOR_A_GPU * max(info.gpus, 1):
            node.problem = f"{counted(len(node.job_ids), 'job')} did not get it measured"
        else:
            self._submit(node, info, gpus)

    def _submit(self, node: _Node, info: SlurmNode, gpus: int) -> None:
        work, ids = node.work, {id for run in node.whole_runs for id in run["device_ids"]}
        with suppress(OSError):  # A job runs without its log too.
            if self._lake.is_local:
                self._lake.add_folder(work.log.parent.name)
            else:
                work.log.parent.mkdir(parents=True, exist_ok=True)
        try:
            options = sbatch_options(self._settings, work, info, gpus, self._days(node))
            id = commands.submit(options, script(self._settings, work, node.measured, ids))
        except SlurmError as error:
            node.delay, node.problem = (str(error), None) if error.may_pass else (None, str(error))
        else:
            node.job, node.delay = SlurmJob(id, "PENDING", gpus, work.key, "None"), None
            node.job_ids.append(id)
            node.must_leave_rows |= set() if node.measured else {id}

    def awaited(self) -> dict[str, str]:
        """The nodes that are not done, and what each waits for."""
        return {name: _waiting(node) for name, node in self._nodes.items() if not node.is_done}

    def cancel(self, but: Collection[str]) -> None:
        keys = {node.work.key for node in self._nodes.values()}
        commands.cancel(
            job.id for job in commands.list_jobs() if job.comment in keys and not job.has_ended and job.id not in but
        )

    def outcomes(self) -> list[NodeOutcome]:
        return [_outcome(node) for node in self._nodes.values()]


def _waiting(node: _Node) -> str:
    if not node.job:
        return node.delay or "its next job is due"
    return node.job.state + f" ({node.job.reason})" * (node.job.reason != "None")


def _outcome(node: _Node) -> NodeOutcome:
    info, runs = node.info, tuple(run["run_id"] for run in node.runs)
    faults = [run["fault"] for run in node.whole_runs if run["fault"]]
    if info and info.gpus < node.work.gpus:
        faults.append(f"Slurm has {info.gpus} of {node.work.gpus} expected GPUs")
    problem = "; ".join(dict.fromkeys(filter(None, [node.problem, *faults]))) or None
    if not info or node.is_measured or node.problem:
        return NodeOutcome(node.work.machine, "Failed" if problem else "Completed", runs, problem)
    share = f", with {len(node.measured)} of {info.gpus} GPUs measured" * bool(node.measured)
    if info.is_unavailable:
        return NodeOutcome(node.work.machine, "Unavailable", runs, problem, f"{info.state} ({info.reason}){share}")
    return NodeOutcome(node.work.machine, "Queued", runs, problem, _waiting(node) + share)
