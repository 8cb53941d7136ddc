"""Reads a lab file, and refuses a wrong one before the server is touched."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any
from zoneinfo import available_timezones

from cronsim import CronSim, CronSimError

from peakflow.errors import UsageError, suggest
from peakflow.lake.location import Lake
from peakflow.sweeps.reader import BUILT_IN, read_sweep, self_contained
from peakflow.system.folders import typed_path
from peakflow.system.toml_files import as_list, known_keys, parse, read_text

DEADLINE_MINUTES, MAX_DEADLINE_MINUTES = 120, 7 * 24 * 60
MAX_NODES = 5_000
NODE_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,252}")

_NODE_KEYS = ["sweep", "schedule", "timezone", "gpus"]
_DROP_KEYS = ["folder", "schedule", "timezone"]
_RANGE = re.compile(r"(.*)\[([0-9]{1,9})-([0-9]{1,9})\](.*)")


@dataclass(frozen=True)
class Node:
    name: str
    sweep: str = "nightly"
    schedule: str | None = None
    timezone: str = "UTC"
    gpus: int = 0


@dataclass(frozen=True)
class Drop:
    """A folder whose files are imported again and again."""

    folder: str
    schedule: str | None = "0 * * * *"
    timezone: str = "UTC"


@dataclass(frozen=True)
class Lab:
    lake: Lake
    nodes: list[Node]
    deadline_minutes: float = DEADLINE_MINUTES
    sweep_files: dict[str, str] = field(default_factory=dict)  # the text of each sweep that is not built in
    drop: Drop | None = None
    notify: str | None = None  # a Prefect notification block


def load_lab(file: str) -> Lab:
    document = parse(read_text(Path(file), file, f"there is no lab file {file!r}"), file)
    top = known_keys(
        document, ["lake", "nodes", *_NODE_KEYS, "deadline_minutes", "notify", "group", "node", "drop"], file
    )
    reader = _Reader(Path(file).absolute().parent)
    if "lake" not in top:
        raise UsageError(f'{file} needs a lake that all nodes reach, such as lake = "/shared/peakflow"')
    lake = _checked(reader.lake, top, "lake", file)
    deadline = _checked(_deadline, top, "deadline_minutes", file) if "deadline_minutes" in top else DEADLINE_MINUTES
    common = reader.settings(top, file)

    listed = reader.names(top, file) if top.get("nodes", []) != [] else []
    settings: dict[str, dict[str, Any]] = {name: {} for name in listed}
    groups: dict[str, str] = {}
    for group, table, place in _tables(top, "group", ["nodes", *_NODE_KEYS], file):
        if "nodes" not in table:
            raise UsageError(f'{place} needs its nodes, such as nodes = ["gpu01", "gpu02"]')
        shared = reader.settings(table, place)
        for name in reader.names(table, place):
            if groups.setdefault(name, group) != group:
                raise UsageError(f"{place}: {name} is in the group {groups[name]!r} already")
            settings[name] = shared
    if not settings:
        raise UsageError(f'{file} needs its nodes, such as nodes = ["gpu01", "gpu02"]')
    for name, table, place in _tables(top, "node", _NODE_KEYS, file):
        if name not in settings:
            raise UsageError(f"{place}: no list of nodes has {name!r}; {suggest(name, settings)}")
        settings[name] = settings[name] | reader.settings(table, place)
    nodes = [Node(name, **common | own) for name, own in settings.items()]
    drop = reader.drop(top["drop"], common.get("timezone", Drop.timezone), f"{file}: [drop]") if "drop" in top else None
    notify = _checked(_block, top, "notify", file) if "notify" in top else None
    return Lab(lake, nodes, deadline, reader.sweep_files, drop, notify)


class _Reader:
    """Checks the values that depend on others, or that name files, which are found from the lab file's folder."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._spellings: dict[str, str] = {}  # of every node so far
        self._sweep_names: dict[str, str] = {}  # Many nodes may name one file, and checking it is slow.
        self.sweep_files: dict[str, str] = {}

    def settings(self, table: dict[str, Any], place: str) -> dict[str, Any]:
        checks = {"sweep": self._sweep, "schedule": _schedule, "timezone": _timezone, "gpus": _gpus}
        return {key: _checked(check, table, key, place) for key, check in checks.items() if key in table}

    def names(self, table: dict[str, Any], place: str) -> list[str]:
        place = f"{place}, nodes"
        names: dict[str, str] = {}
        for entry in as_list(table["nodes"], place):
            for name in _expanded(entry.strip(), place) if isinstance(entry, str) else [entry]:
                if not isinstance(name, str) or not NODE_NAME.fullmatch(name):
                    raise UsageError(
                        f"{place}: {name!r} is no node name. Put each in its own quotes, with only letters, digits, "
                        """'.', '_' and '-', or give a range such as "gpu[01-40]\""""
                    )
                if name.lower() in names:
                    raise UsageError(f"{place}: {name} is listed twice")
                if (first := self._spellings.setdefault(name.lower(), name)) != name:
                    raise UsageError(f"{place}: {name} is spelt {first} in another list")
                names[name.lower()] = name
            if len(self._spellings) > MAX_NODES:
                raise UsageError(f"{place}: a lab may have at most {MAX_NODES:,} nodes")
        return list(names.values())

    def lake(self, value: object) -> Lake:
        text = _text(value)
        return Lake.named(text if "://" in text else typed_path(text, self._folder))

    def drop(self, table: object, timezone: str, place: str) -> Drop:
        if not isinstance(table, dict) or "folder" not in (table := known_keys(table, _DROP_KEYS, place)):
            raise UsageError(f'{place} is a table that needs its folder, such as folder = "/shared/drop"')
        folder = typed_path(_checked(_text, table, "folder", place), self._folder)
        return Drop(str(folder), **{"timezone": timezone} | self.settings(table, place))

    def _sweep(self, value: object) -> str:
        given = _text(value)
        if given not in self._sweep_names:
            self._sweep_names[given] = self._read_sweep(given)
        return self._sweep_names[given]

    def _read_sweep(self, given: str) -> str:
        name, text = read_sweep(given, self._folder)
        if given.lower() not in BUILT_IN:
            text = self_contained(given, text, self._folder)
            if name.lower() in BUILT_IN or self.sweep_files.setdefault(name, text) != text:
                raise UsageError(f"another sweep is called {name!r} too: rename the file")
        return name


def _checked(check: Callable[[object], Any], table: dict[str, Any], key: str, place: str) -> Any:
    try:
        return check(table[key])
    except UsageError as error:
        raise UsageError(f"{place}, {key}: {error}") from None


def _tables(top: dict[str, Any], kind: str, keys: list[str], file: str) -> list[tuple[str, dict[str, Any], str]]:
    """The name, content and place of each `[kind.NAME]`."""
    tables = top.get(kind, {})
    if not isinstance(tables, dict) or not all(isinstance(table, dict) for table in tables.values()):
        raise UsageError(f"{file}: start each {kind}'s settings with a line [{kind}.NAME]")
    found = []
    for name, table in tables.items():
        place = f"{file}: [{kind}.{name}]"
        if inner := next((key for key, value in table.items() if isinstance(value, dict)), None):
            raise UsageError(f'{place}: put a name with dots in quotes, as in [{kind}."{name}.{inner}"]')
        found.append((name, known_keys(table, keys, place), place))
    return found


def _expanded(entry: str, place: str) -> list[str]:
    if not (match := _RANGE.fullmatch(entry)):
        return [entry]
    before, first, last, after = match.groups()
    if not 0 <= int(last) - int(first) < MAX_NODES:
        raise UsageError(f"{place}: the range in {entry!r} must rise, over at most {MAX_NODES:,} nodes")
    return [f"{before}{number:0{len(first)}}{after}" for number in range(int(first), int(last) + 1)]


def _text(value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        raise UsageError(f"expected one text in quotes, not {value!r}")
    return value.strip()


def _schedule(value: object) -> str | None:
    text = " ".join(_text(value).lower().split())
    if text == "never":
        return None
    try:
        if len(text.split()) != 5:
            raise CronSimError("It needs five fields")
        if next(CronSim(text, datetime.now()), None) is None:
            raise CronSimError("That day never comes")
    except (CronSimError, ValueError) as error:
        raise UsageError(
            f'{value!r} is no cron schedule ({str(error).lower()}). "0 2 * * *" is 02:00 each day; "never" is none'
        ) from None
    return text


@cache
def _zones() -> dict[str, str]:
    return {zone.lower(): zone for zone in sorted(available_timezones() - {"localtime"})}


def _timezone(value: object) -> str:
    text = _text(value)
    zones = _zones()
    if text.lower() not in zones:
        cities = (zone for zone in zones.values() if zone.lower().endswith(f"/{text.lower().replace(' ', '_')}"))
        hint = suggest(next(cities, text), zones.values())
        # All zones would be too long a list.
        raise UsageError(f"unknown time zone {text!r}; {hint if hint.endswith('?') else 'name one like Europe/Berlin'}")
    return zones[text.lower()]


def _gpus(value: object) -> int:
    if type(value) is not int or value < 0:
        raise UsageError(f"expected a whole number from 0, without quotes, not {value!r}")
    return value


def _block(value: object) -> str:
    if not re.fullmatch(r"[a-z0-9-]+/[a-z0-9-]+", text := _text(value)):
        # The text is not repeated, since it may be a webhook's secret address.
        raise UsageError('expected the type and name of a Prefect block, such as "slack-webhook/gpu-lab"')
    return text


def _deadline(value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 < value <= MAX_DEADLINE_MINUTES:
        raise UsageError(f"expected a number above 0 and up to {MAX_DEADLINE_MINUTES:,}, without quotes, not {value!r}")
    return value
