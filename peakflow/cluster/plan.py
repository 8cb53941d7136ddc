"""The deployments that a lab needs, as plain data."""

import hashlib
from collections import defaultdict
from dataclasses import asdict, dataclass, field
from typing import Any

from peakflow import __version__
from peakflow.benchmarks import catalogue
from peakflow.cluster import names
from peakflow.cluster.lab import Check, Drop, Lab, Node
from peakflow.cluster.lab_values import MAX_DEADLINE_MINUTES
from peakflow.sweeps.reader import BUILT_IN, parse_sweep

Schema = dict[str, Any]

_DEADLINE = {"type": "number", "exclusiveMinimum": 0, "maximum": MAX_DEADLINE_MINUTES}


@dataclass(frozen=True, order=True)
class Schedule:
    cron: str
    timezone: str
    nodes: list[str]

    @property
    def slug(self) -> str:
        """Keeps the runs of two schedules apart when they fall on the same minute."""
        return "cron-" + hashlib.sha256(f"{self.cron} {self.timezone}".encode()).hexdigest()[:8]

    def __str__(self) -> str:
        nodes = ", ".join(self.nodes) if len(self.nodes) <= 4 else f"{len(self.nodes)} nodes"
        return f"{self.cron!r} ({self.timezone})" + (f" for {nodes}" if nodes else "")


@dataclass(frozen=True)
class Deployment:
    flow: str
    name: str
    queue: str
    parameters: dict[str, Any]
    schema: Schema
    schedules: list[Schedule] = field(default_factory=list)
    version: str | None = __version__

    @property
    def title(self) -> str:
        return f"{self.flow}/{self.name}"

    @property
    def entrypoint(self) -> str:
        module = "slurm" if self.flow == names.NODE_FLOW and names.SLURM in self.schema else self.flow
        return f"peakflow.flows.{module}.{self.flow}"  # a module path, so nodes need only the package

    def changes_from(self, old: "Deployment") -> list[str]:
        changes = [
            f"{name} {old.parameters.get(name)!r} -> {self.parameters.get(name)!r}"
            for name in old.parameters | self.parameters
            if old.parameters.get(name) != self.parameters.get(name)
        ]
        changes += [f"no longer scheduled {schedule}" for schedule in old.schedules if schedule not in self.schedules]
        changes += [f"scheduled {schedule}" for schedule in self.schedules if schedule not in old.schedules]
        before, after = old.schema.get(names.SWEEP_FILES, {}), self.schema.get(names.SWEEP_FILES, {})
        changes += [f"the sweep file {name}" for name in before | after if before.get(name) != after.get(name)]
        if self.schema.get(names.SLURM) != old.schema.get(names.SLURM):
            changes.append("the settings for Slurm")
        if self.version != old.version:
            changes.append(f"for peakflow {self.version}")
        if self.queue != old.queue:
            changes.append(f"queue {self.queue}")
        return changes or (["the parameters that it accepts"] if self.schema != old.schema else [])


def plan_deployments(lab: Lab) -> list[Deployment]:
    """Nodes are scheduled only through the fleet, each at most once, so none is measured twice."""
    due = defaultdict(list)
    for node in lab.nodes:
        if node.schedule:
            due[node.schedule, node.timezone].append(node.name)
    only = _only(lab)
    schema = _slurm(lab) | _schema(
        sweep=_sweep(lab) | {"description": "Left out, each node measures its own."},
        nodes=_one_or_more({"type": "string", "enum": sorted(node.name for node in lab.nodes)}),
        only=only,
        deadline_minutes=_DEADLINE,
        notify={"enum": [lab.notify]},
        lake={"type": "string", "enum": [lab.lake.url]},
    )
    fleet = Deployment(
        names.FLEET_FLOW,
        names.FLEET_DEPLOYMENT,
        names.FLEET_QUEUE,
        {"lake": lab.lake.url, "deadline_minutes": lab.deadline_minutes}
        | ({"notify": lab.notify} if lab.notify else {}),
        schema,
        sorted(Schedule(*when, sorted(nodes)) for when, nodes in due.items()),
    )
    nodes = [_node_deployment(lab, node, only) for node in lab.nodes]
    check = _on_the_head(names.CHECK_FLOW, lab.check, lake=lab.lake.url, notify=lab.notify)
    drop = (
        [_on_the_head(names.INGEST_FLOW, lab.drop, drop_folder=lab.drop.folder, lake=lab.lake.url)] if lab.drop else []
    )
    return [*nodes, *[fleet] * bool(nodes), check, *drop]


def _on_the_head(flow: str, when: Check | Drop, **given: str | None) -> Deployment:
    """It runs beside the fleet flow, where it disturbs no measurement."""
    parameters = {name: value for name, value in given.items() if value}
    schema = _schema(**{name: {"type": "string", "enum": [value]} for name, value in parameters.items()})
    schedules = [Schedule(when.schedule, when.timezone, [])] if when.schedule else []
    return Deployment(flow, names.FLEET_DEPLOYMENT, names.FLEET_QUEUE, parameters, schema, schedules)


def _slurm(lab: Lab) -> Schema:
    """In the schema, no run's parameters can change it."""
    return {names.SLURM: asdict(lab.slurm) | {"options": list(lab.slurm.options)}} if lab.slurm else {}


def _node_deployment(lab: Lab, node: Node, only: Schema) -> Deployment:
    schema = _schema(
        sweep=_sweep(lab),
        only=only,
        device=_one_or_more({"type": "string", "minLength": 1}, {"type": "integer", "minimum": 0}),
        timer={"type": "string", "enum": ["auto", "host"]},
        gpus={"type": "integer", "minimum": 0},
        one_at_a_time={"type": "boolean"},
        lake={"type": "string", "enum": [lab.lake.url]},
        machine={"type": "string", "enum": [node.name]},
        **({"deadline_minutes": _DEADLINE} if lab.slurm else {}),
    )
    parameters: dict[str, Any] = {"sweep": node.sweep, "gpus": node.gpus, "lake": lab.lake.url, "machine": node.name}
    parameters |= {"device": list(node.device)} if node.device else {}
    parameters |= {"deadline_minutes": lab.deadline_minutes} if lab.slurm else {}
    # In the schema, the files reach the node without being copied into every run's parameters.
    schema[names.SWEEP_FILES] = lab.sweep_files
    queue = names.FLEET_QUEUE if lab.slurm else names.node_queue(node.name)
    return Deployment(names.NODE_FLOW, node.name, queue, parameters, schema | _slurm(lab))


def _schema(**properties: Schema) -> Schema:
    """What the server checks at submission. It is stricter than the flow's signature, since it knows the lab."""
    return {
        "title": "Parameters",
        "type": "object",
        "properties": {name: {"title": name, "position": n} | properties[name] for n, name in enumerate(properties)},
        "additionalProperties": False,
    }


def _sweep(lab: Lab) -> Schema:
    return {"type": "string", "enum": [*BUILT_IN, *sorted(lab.sweep_files)]}


def _only(lab: Lab) -> Schema:
    sweeps = [parse_sweep(name, text, place=name) for name, text in lab.sweep_files.items()]
    known = {*catalogue(), *(request.benchmark.name for sweep in sweeps for request in sweep.requests)}
    return _one_or_more({"type": "string", "enum": sorted(known)}, {"type": "string", "pattern": r"[*?\[]"})


def _one_or_more(*kinds: Schema) -> Schema:
    return {"anyOf": [*kinds, {"type": "array", "items": {"anyOf": list(kinds)}}]}
