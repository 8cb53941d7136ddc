"""Names for the readings and entries of a comparison: as short as still tells them apart."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from enum import StrEnum
from typing import NamedTuple, TypeVar

from peakflow.display.labels import describe_point, printable
from peakflow.lake.schema import DISCOVERY_BENCHMARK, Row

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)

_FILLER = re.compile(
    r"^(cpu|pthread)-([a-z0-9_]+-)+(?=[A-Z])"  # PoCL puts its driver and LLVM's target before a CPU's name.
    r"|\b(NVIDIA|AMD|Intel\(R\)) (?!GPU)|\((R|TM)\)| (CPU|Processor|[0-9]+-Core)\b| @ [0-9.]+ ?GHz"
)


class Per(StrEnum):
    """What a comparison sets side by side."""

    DEVICE = "device"
    MACHINE = "machine"
    MODEL = "model"
    BACKEND = "backend"
    DRIVER = "driver"


class Reading(NamedTuple):
    benchmark: str
    params: tuple[tuple[str, str], ...]
    unit: str
    timer: str


Entry = int  # The column `entry`.


class Name(NamedTuple):
    machine: str
    card: str  # Empty unless the machine has several of this model.
    model: str
    backend: str

    @property
    def place(self) -> str:
        return f"{self.machine} {self.card}".rstrip()


def reading_of(row: Row) -> Reading:
    return Reading(row["benchmark"], tuple((row["params"] or {}).items()), row["unit"], row["timer"])


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def label_readings(readings: Iterable[Reading]) -> dict[Reading, str]:
    """What tells each reading from the others of its benchmark and unit."""

    def short(reading: Reading) -> str:
        label = describe_point(reading.benchmark, dict(reading.params))
        return printable(label.removeprefix(reading.benchmark).strip())

    def with_timer(reading: Reading) -> str:
        return f"{short(reading)} timer={_shown(reading.timer)}".lstrip()

    def in_full(reading: Reading) -> str:
        return printable(f"{dict(reading.params)} timer={reading.timer!r}")

    labels = {reading: short(reading) for reading in readings}
    for longer in (with_timer, in_full):
        for alike in grouped(labels, lambda one: (one.benchmark, one.unit, labels[one])).values():
            if len(alike) > 1:
                labels.update({reading: longer(reading) for reading in alike})
    return labels


def name_groups(groups: Mapping[Entry, Row]) -> dict[Entry, Name]:
    models = _name_models({_shown(row["device"]) for row in groups.values()})
    return {
        row["entry"]: Name(
            _machine(row) if row["machine"] else printable(row["driver"] or ""),
            "",
            models[_shown(row["device"])],
            _name_backend(row, siblings),
        )
        for siblings in grouped(groups.values(), lambda row: row["device"]).values()
        for row in siblings
    }


def name_entries(newest: Mapping[Entry, Row]) -> dict[Entry, Name]:
    """From each entry's newest row, so that a card that has moved is named after the machine that has it now."""
    models = _name_models({_shown(row["device"]) for row in newest.values()})
    measured = [row for row in newest.values() if row["benchmark"] != DISCOVERY_BENCHMARK]
    names = {}
    for siblings in grouped(measured, lambda row: (row["machine"], row["device"])).values():
        # Other tools know a card by another id, which does not make it a second card.
        cards = {source: _name_cards(rows) for source, rows in grouped(siblings, lambda row: row["source"]).items()}
        for row in siblings:
            names[row["entry"]] = Name(
                _machine(row),
                printable(cards[row["source"]][row["device_id"]]),
                models[_shown(row["device"])],
                _name_backend(row, siblings),
            )
    # An unusable card keeps the name that it had when it worked, or else is named by its slot.
    known = {(row["machine"], _slot(row)): names[row["entry"]] for row in measured if _slot(row)}
    for entry, row in newest.items():
        if entry not in names:
            unknown = Name(_shown(row["machine"]), printable(_slot(row)), models[_shown(row["device"])], "")
            names[entry] = known.get((row["machine"], _slot(row)), unknown)._replace(backend="")
    return names


def _machine(row: Row) -> str:
    return _shown(row["machine"]) + ("?" if row["machine_is_guess"] else "")


def _name_backend(row: Row, siblings: list[Row]) -> str:
    tool = row["backend"], row["source"]
    platforms = {other["platform"] for other in siblings if (other["backend"], other["source"]) == tool}
    words = [row["backend"], row["platform"] if len(platforms) > 1 else None, tool_of(row)]
    return printable(" ".join(filter(None, words)))


def tool_of(row: Row) -> str | None:
    return f"[{row['source']}]" if row["source"] not in ("peakflow", None) else None


def _name_models(devices: set[str]) -> dict[str, str]:
    short = {device: " ".join(_FILLER.sub("", device).split()) or device for device in devices}
    alike = grouped(devices, short.__getitem__)
    return {device: short[device] if len(alike[short[device]]) == 1 else device for device in devices}


def _name_cards(rows: list[Row]) -> dict[str, str]:
    slots = {row["device_id"]: _slot(row) for row in rows}
    if len(slots) == 1:
        return dict.fromkeys(slots, "")
    # The start of a UUID, or the ordinal that ends an id made of machine and model.
    starts = {device_id: re.sub(r".*/(?=[0-9]+$)", "#", str(device_id))[:12] for device_id in slots}
    for names in (slots, starts):
        if all(names.values()) and len(set(names.values())) == len(names):
            return names
    return {device_id: str(device_id) for device_id in slots}


def _slot(row: Row) -> str:
    return str(row["pci_address"] or "").removeprefix("0000:")


def _shown(text: str | None) -> str:
    return printable(text or "?")
