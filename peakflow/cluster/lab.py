"""Reads a lab file, and refuses a wrong one before the server is touched."""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields
from functools import cache
from pathlib import Path
from typing import Any

from peakflow.cluster.lab_values import (
    MAX_NODES,
    expanded,
    read_block,
    read_deadline,
    read_devices,
    read_flag,
    read_gpus,
    read_line,
    read_options,
    read_schedule,
    read_timezone,
    read_words,
)
from peakflow.cluster.slurm.commands import list_nodes
from peakflow.cluster.slurm.request import SlurmSettings
from peakflow.errors import UsageError, suggest
from peakflow.lake.location import Lake
from peakflow.sweeps.reader import BUILT_IN, read_sweep, self_contained
from peakflow.system.folders import typed_path
from peakflow.system.toml_files import known_keys, parse, read_text

DEADLINE_MINUTES = 120
NODE_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,252}")

_NODE_KEYS = ["sweep", "schedule", "timezone", "gpus", "device"]
_LAB_KEYS = ["lake", "nodes", *_NODE_KEYS, "deadline_minutes", "notify", "group", "node", "drop", "check", "slurm"]
_DROP_KEYS = ["folder", "schedule", "timezone"]
_CHECK_KEYS = ["schedule", "timezone"]
_SLURM_KEYS = [field.name for field in fields(SlurmSettings)]


@dataclass(frozen=True)
class Node:
    name: str
    sweep: str = "nightly"
    schedule: str | None = None
    timezone: str = "UTC"
    gpus: int = 0
    device: tuple[str, ...] = ()


@dataclass(frozen=True)
class Drop:
    """A folder whose files are imported on a schedule."""

    folder: str
    schedule: str | None = "0 * * * *"
    timezone: str = "UTC"


@dataclass(frozen=True)
class Check:
    """When the check runs by itself."""

    schedule: str | None = None
    timezone: str = "UTC"


@dataclass(frozen=True)
class Lab:
    lake: Lake
    nodes: list[Node]
    deadline_minutes: float
    sweep_files: dict[str, str]  # the text of each sweep that is not built in
    drop: Drop | None
    notify: str | None  # a Prefect notification block
    check: Check
    slurm: SlurmSettings | None


def load_lab(file: str) -> Lab:
    document = parse(read_text(Path(file), file, f"there is no lab file {file!r}"), file)
    reader = _Reader(Path(file).absolute().parent)
    top = reader.table(document, _LAB_KEYS, file)
    if "lake" not in top:
        raise UsageError(f'{file} needs a lake that all nodes reach, such as lake = "/shared/peakflow"')
    common = {key: top[key] for key in _NODE_KEYS if key in top}
    slurm = SlurmSettings(**reader.own_table(top, "slurm", _SLURM_KEYS, file)) if "slurm" in top else None
    settings = dict.fromkeys(_with_gpus(slurm, file) if slurm and "nodes" not in top else top.get("nodes", []), common)
    groups: dict[str, str] = {}
    for group, table, place in _tables(top, "group", file):
        shared = reader.table(table, ["nodes", *_NODE_KEYS], place)
        if not (members := shared.pop("nodes", None)):
            raise UsageError(f'{place} needs its nodes, such as nodes = ["gpu01", "gpu02"]')
        for name in members:
            if groups.setdefault(name, group) != group:
                raise UsageError(f"{place}: {name} is in the group {groups[name]!r} already")
            settings[name] = common | shared
    if not settings and "check" not in top:
        raise UsageError(f'{file} needs its nodes, such as nodes = ["gpu01", "gpu02"]')
    for name, table, place in _tables(top, "node", file):
        if name not in settings:
            raise UsageError(f"{place}: no list of nodes has {name!r}; {suggest(name, settings)}")
        settings[name] = settings[name] | reader.table(table, _NODE_KEYS, place)
    nodes = [Node(name, **own) for name, own in settings.items()]
    if not nodes and "schedule" in top:
        raise UsageError(f"{file}: with no nodes, there is no sweep to schedule. Move `schedule` below [check]")
    if slurm and any(pattern.isdigit() for node in nodes for pattern in node.device):
        raise UsageError(f"{file}: under Slurm, `device` cannot be an index, since each job has other GPUs")
    zone: dict[str, Any] = {"timezone": common.get("timezone", Node.timezone)}
    if "folder" not in (drop := reader.own_table(top, "drop", _DROP_KEYS, file)) and "drop" in top:
        raise UsageError(f'{file}: [drop] is a table that needs its folder, such as folder = "/shared/drop"')
    check = reader.own_table(top, "check", _CHECK_KEYS, file)
    return Lab(
        top["lake"],
        nodes,
        top.get("deadline_minutes", DEADLINE_MINUTES),
        reader.sweep_files,
        Drop(**zone | drop) if drop else None,
        top.get("notify"),
        Check(**{"schedule": Drop.schedule if "check" in top else None, **zone, **check}),
        slurm,
    )


def _with_gpus(slurm: SlurmSettings, file: str) -> list[str]:
    if not (nodes := [node.name for node in list_nodes(slurm.partition).values() if node.gpus]):
        partition = f" in the partition {slurm.partition!r}" * bool(slurm.partition)
        raise UsageError(f"{file}: sinfo lists no node with the resource `gpu`{partition}")
    return nodes


class _Reader:
    """Checks the values of a lab file. Paths start at its folder."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._spellings: dict[str, str] = {}  # of every node so far
        self.sweep_files: dict[str, str] = {}
        sweep = cache(self._read_sweep)  # Many nodes may name one file, and checking it is slow.
        self._checks: dict[str, Callable[[Any], object]] = {
            "lake": lambda value: Lake.named(
                text if "://" in (text := read_words(value)) else typed_path(text, folder)
            ),
            "folder": lambda value: str(typed_path(read_words(value), folder)),
            "sweep": lambda value: sweep(read_words(value)),
            "nodes": self._nodes,
            "schedule": read_schedule,
            "timezone": read_timezone,
            "gpus": read_gpus,
            "deadline_minutes": read_deadline,
            "notify": read_block,
            "device": read_devices,
            **dict.fromkeys(("partition", "account", "qos"), read_line),
            "command": lambda value: str(typed_path(text, folder)) if "/" in (text := read_line(value)) else text,
            "options": read_options,
            "whole_nodes": read_flag,
            "minutes": lambda value: math.ceil(read_deadline(value)),
        }

    def table(self, table: dict[str, Any], keys: list[str], place: str) -> dict[str, Any]:
        """The table with checked values. Tables inside it are left as they are."""
        values = known_keys(table, keys, place)
        for key, value in values.items():
            try:
                values[key] = self._checks[key](value) if key in self._checks else value
            except UsageError as error:
                raise UsageError(f"{place}, {key}: {error}") from None
        return values

    def own_table(self, top: dict[str, Any], name: str, keys: list[str], file: str) -> dict[str, Any]:
        if not isinstance(table := top.get(name, {}), dict):
            raise UsageError(f"{file}: [{name}] is a table, with the keys {', '.join(keys)}")
        if misplaced := sorted(table.keys() & set(_LAB_KEYS) - set(keys)):
            raise UsageError(f"{file}: move {misplaced[0]} above the first table, since it is no key of [{name}]")
        return self.table(table, keys, f"{file}: [{name}]")

    def _nodes(self, given: object) -> list[str]:
        names: dict[str, str] = {}
        for item in given if isinstance(given, list) else [given]:
            for name in expanded(item.strip()) if isinstance(item, str) else [item]:
                if not isinstance(name, str) or not NODE_NAME.fullmatch(name):
                    raise UsageError(
                        f"{name!r} is no node name. Write each in quotes, with only letters, digits, "
                        """'.', '_' and '-', or give a range such as "gpu[01-40]\""""
                    )
                if name.lower() in names:
                    raise UsageError(f"{name} is listed twice")
                if (first := self._spellings.setdefault(name.lower(), name)) != name:
                    raise UsageError(f"{name} is spelt {first} in another list")
                names[name.lower()] = name
            if len(self._spellings) > MAX_NODES:
                raise UsageError(f"a lab may have at most {MAX_NODES:,} nodes")
        return list(names.values())

    def _read_sweep(self, given: str) -> str:
        name, text = read_sweep(given, self._folder)
        if given.lower() not in BUILT_IN:
            text = self_contained(given, text, self._folder)
            if name.lower() in BUILT_IN or self.sweep_files.setdefault(name, text) != text:
                raise UsageError(f"another sweep is called {name!r} too: rename the file")
        return name


def _tables(top: dict[str, Any], kind: str, file: str) -> Iterator[tuple[str, dict[str, Any], str]]:
    """The name, content and place of each `[kind.NAME]`."""
    tables = top.get(kind, {})
    if not isinstance(tables, dict) or not all(isinstance(table, dict) for table in tables.values()):
        raise UsageError(f"{file}: start each {kind}'s settings with a line [{kind}.NAME]")
    for name, table in tables.items():
        place = f"{file}: [{kind}.{name}]"
        if inner := next((key for key, value in table.items() if isinstance(value, dict)), None):
            raise UsageError(f'{place}: put a name with dots in quotes, as in [{kind}."{name}.{inner}"]')
        yield name, table, place
