"""Lays a comparison out for people: side by side if that fits, else ranked per reading."""

import math
import os
import shutil
import sys
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import zip_longest
from operator import itemgetter
from statistics import median

from peakflow.display.labels import printable
from peakflow.display.naming import (
    Entry,
    Name,
    Per,
    Reading,
    grouped,
    label_readings,
    name_entries,
    name_groups,
    reading_of,
)
from peakflow.display.numbers import format_ratio, format_value
from peakflow.display.tables import GAP, pad, text_width, wrap
from peakflow.errors import first_line
from peakflow.lake.schema import DISCOVERY_BENCHMARK, Row, Status

_MARKS = {
    "within_noise": ("~", "within the noise of the reference"),
    "is_old": ("*", "over 14 days old"),
    "other_method": ("^", "measured by another method than the reference"),
    "failed_widths": ("!", "another configuration failed"),
    "failed_devices": ("#", "some of its devices failed"),
    "date_is_guess": ("?", "its date is a guess"),
    "is_misdated": ("@", "its date cannot be right: a clock was wrong"),
}
# What is needed of each row. The rest is the same for all rows of a reading or of an entry.
CELL_COLUMNS = ("reading", "entry", "value", "ratio", "noise_pct", "status", "reason", "is_reference", *_MARKS)
_AGGREGATES = {
    Per.MACHINE: "Each value is the median of a machine's devices of one model, each under its best back end.",
    Per.MODEL: "Each value is the median of a model's devices, each under its best back end.",
    Per.BACKEND: "Each value is the median of a model's devices. Ratios stay within a model.",
    Per.DRIVER: "Each value is the median of the devices' last ones under that driver. Ratios stay within a model and"
    " back end.",
}
_APART = itemgetter("is_reference", "is_old", "other_method", "failed_devices", "date_is_guess", "is_misdated")
_FINE = (Status.OK, Status.UNSUPPORTED)
_BOLD, _DIM, _RED = 1, 2, 31  # ANSI styles
_INDENT = "  "
_LEAST_LABEL_WIDTH = 22
_LEAST_COLUMN_WIDTH = 13
_LEAST_FOLDED = 4
_LEAST_SPREAD_PCT = 3.0
_MOST_PROBLEMS = 10


class CompareTable:
    """Takes the rows of `peakflow compare`, which come by reading and best first."""

    def __init__(
        self, rows: list[Row], readings: Mapping[int, Row], entries: Mapping[Entry, Row], baseline: str | None, per: Per
    ) -> None:
        self._per = per
        self._rows = rows
        self._baseline = baseline
        self._width = shutil.get_terminal_size().columns
        self._reading = {key: reading_of(row) for key, row in readings.items()}
        self._readings = {
            self._reading[key]: cells
            for key, cells in grouped(rows, itemgetter("reading")).items()
            if not self._is_discovery(cells[0])
        }
        self._labels = label_readings(self._reading.values())
        self._names = name_entries(entries) if per is Per.DEVICE else name_groups(entries)
        self._models = {
            entry: (row["device"], row["backend"], row["platform"], row["source"]) for entry, row in entries.items()
        }
        self._cards = _cards(self._names.values())

    def lines(self, unfold: bool) -> Iterator[str]:
        if self._readings:
            yield from (self._side_by_side(noise=True) or self._side_by_side(noise=False) or self._ranked(unfold))
            yield from self._legend()
        yield from self._problems(unfold)

    def flat(self) -> tuple[list[str], list[list[str]]]:
        """Columns and rows for Markdown, with the marks in words."""
        rows = []
        for row in self._rows:
            name = self._name(row)
            value, noise, ratio, _ = _figures(row)
            notes = [meaning for flag, (_, meaning) in _MARKS.items() if row[flag]]
            notes.append(_cause(row) if row["failed_widths"] else row["reason"])
            device = [name.place, name.model, name.backend]
            figures = [value, self._reading[row["reading"]].unit, ratio.removesuffix("x"), noise.removeprefix("±")]
            rows.append([self._title(row), *device, *figures, "; ".join(filter(None, notes))])
        place = "driver" if self._per is Per.DRIVER else "machine"
        return ["reading", place, "device", "back end", "value", "unit", "ratio", "noise", "notes"], rows

    def _name(self, row: Row) -> Name:
        return self._names[row["entry"]]

    def _title(self, row: Row) -> str:
        reading = self._reading[row["reading"]]
        return f"{printable(reading.benchmark)} {self._labels[reading]}".rstrip()

    def _is_discovery(self, row: Row) -> bool:
        return self._reading[row["reading"]].benchmark == DISCOVERY_BENCHMARK

    def _side_by_side(self, noise: bool) -> list[str]:
        """A column per entry. Nothing if the terminal is too narrow."""
        entries = grouped((row for rows in self._readings.values() for row in rows), itemgetter("entry"))
        columns = []
        room = self._width
        for entry in sorted(entries, key=self._names.__getitem__):
            rows = entries[entry]
            name = self._names[entry]
            cells = dict(zip((self._reading[row["reading"]] for row in rows), _figure_cells(rows, noise), strict=True))
            words = [name.machine, *" ".join(name[1:]).split()]
            width = max(_LEAST_COLUMN_WIDTH, *map(text_width, [*cells.values(), *words]))
            columns.append((name, cells, width))
            room -= len(GAP) + width
            if room < _LEAST_LABEL_WIDTH:
                return []

        labels = list(self._left_column())
        if any(text_width(_INDENT * 2 + word) > room for label, _ in labels for word in label.split()):
            return []
        label_width = min(room, max(text_width(label) for label, _ in labels))
        spare = min(4, (room - label_width) // len(columns))
        widths = [width + spare for _, _, width in columns]

        def line(label: str, cells: Sequence[str]) -> str:
            padded = (_red_if_failed(pad(cell, width, right=True)) for cell, width in zip(cells, widths, strict=False))
            left = pad(label, label_width)
            return GAP.join([left if label[:1] in " ─" else _styled(left, _BOLD), *padded]).rstrip()

        lines = []
        for parts in zip(*((name.place, name.model, name.backend) for name, _, _ in columns), strict=True):
            lines += [line("", cells) for cells in zip_longest(*map(wrap, parts, widths), fillvalue="") if any(cells)]
        lines.append(line("─" * label_width, ["─" * width for width in widths]))
        for label, reading in labels:
            *above, last = wrap(label, label_width, _INDENT * 2)
            lines += [line(text, []) for text in above]
            lines.append(line(last, [cells.get(reading, "") for _, cells, _ in columns] if reading else []))
        return [*lines, ""]

    def _left_column(self) -> Iterator[tuple[str, Reading | None]]:
        """The left column: each benchmark, then its readings. One that has no axes shares its line."""
        for readings in grouped(self._readings, lambda reading: (reading.benchmark, reading.unit)).values():
            bare = next((reading for reading in readings if not self._labels[reading]), None)
            yield _with_unit(printable(readings[0].benchmark), readings[0].unit), bare
            yield from ((_INDENT + self._labels[one], one) for one in readings if one is not bare)

    def _ranked(self, unfold: bool) -> Iterator[str]:
        for reading, rows in self._readings.items():
            title = _with_unit(self._title(rows[0]), reading.unit)
            yield from (_styled(text, _BOLD) for text in wrap(title, self._width, _INDENT * 2))
            is_folded = not unfold and self._per in (Per.DEVICE, Per.MACHINE)
            folds = _fold(rows, self._models) if is_folded else [([row], True) for row in rows]
            middles = [members[len(members) // 2] for members, _ in folds]
            places = [
                self._name(members[0]).place if len(members) == 1 else f"{len(members)} {self._per}s"
                for members, _ in folds
            ]
            place_width = min(24, max(map(text_width, places)))
            cells = _figure_cells(middles, noise=True)
            for (members, usual), place, cell in zip(folds, places, cells, strict=True):
                name = self._name(members[0])
                texts = [f"{pad(place, place_width)}{GAP}{name.model}, {name.backend}".rstrip(", ").lstrip()]
                if len(members) > 1 and members[0]["value"] is not None:
                    least, most = sorted((members[0]["value"], members[-1]["value"]))
                    texts.append(f"{_INDENT}from {format_value(least)} to {format_value(most)}")
                if len(members) > 1 and not usual:
                    texts.append(_INDENT + self._places(members))
                margin = _INDENT + cell + GAP
                first, *rest = (part for text in texts for part in wrap(text, self._width - len(margin), _INDENT))
                yield _red_if_failed(margin) + first
                yield from (" " * len(margin) + text for text in rest)
            yield ""

    def _places(self, rows: list[Row]) -> str:
        """Every device by name, or just its machine where all of that model are meant."""
        places = []
        for (machine, model), cards in _cards(map(self._name, rows)).items():
            if len(cards) == len(self._cards[machine, model]) > 1:
                places.append(f"{machine} (all {len(cards)})")
            else:
                places += [name.place or name.model for name in cards]
        return ", ".join(dict.fromkeys(places))

    def _legend(self) -> Iterator[str]:
        reference = "the best" if self._baseline is None else printable(self._baseline)
        notes = [f"Ratios are to {reference}; higher is better."]
        notes += [_AGGREGATES[self._per]] if self._per in _AGGREGATES else []
        notes += [" ".join(mark) for flag, mark in _MARKS.items() if any(map(itemgetter(flag), self._rows))]
        if any(row["status"] == Status.UNSUPPORTED for row in self._rows):
            notes.append("- unsupported")
        yield from (_styled(text, _DIM) for note in notes for text in wrap(note, self._width, _INDENT))

    def _problems(self, unfold: bool) -> Iterator[str]:
        """Why values are missing. One cause is one paragraph, however many points it cost."""
        failed = [row for row in self._rows if row["failed_widths"] or row["status"] not in _FINE]
        # An unusable card may have no line above, so it is never cut off here.
        failed.sort(key=lambda row: not self._is_discovery(row))
        causes = list(grouped(failed, _cause).items())
        unusable = sum(self._is_discovery(rows[0]) for _, rows in causes)
        shown = causes if unfold else causes[: unusable + _MOST_PROBLEMS]
        if shown and self._readings:
            yield ""
        for cause, rows in shown:
            titles = list(dict.fromkeys(map(self._title, rows)))
            backends = sorted({self._name(row).backend for row in rows} - {""})
            where = self._places(rows) + (f" ({', '.join(backends)})" if backends else "")
            what = titles[0] + (f" and {len(titles) - 1} more" if len(titles) > 1 else "")
            yield from wrap(f"{where}: {what}: {cause}", self._width, _INDENT)
        if hidden := len(causes) - len(shown):
            yield f"--all shows {hidden} more."


def _cards(names: Iterable[Name]) -> dict[tuple[str, str], list[Name]]:
    """The physical devices among these, by machine and model."""
    cards = sorted({name._replace(backend="") for name in names})
    return grouped(cards, lambda name: (name.machine, name.model))


def _fold(rows: list[Row], models: Mapping[Entry, Hashable]) -> list[tuple[list[Row], bool]]:
    """Gather equal devices that did equally well, and say of each group whether it is the usual one."""
    keys: dict[int, tuple[Hashable, bool]] = {}
    for model, peers in grouped(rows, lambda row: models[row["entry"]]).items():
        logs = {id(row): math.log(row["value"]) for row in peers if 0 < (row["value"] or 0) < math.inf}
        # The peers come best first, so with half of them slow the fast half is still the usual one.
        middle = list(logs.values())[(len(logs) - 1) // 2] if logs else 0
        noise_pct = median([row["noise_pct"] or 0 for row in peers if id(row) in logs] or [0])
        step = 2 * math.log1p(max(_LEAST_SPREAD_PCT, 2 * noise_pct) / 100)
        for row in peers:
            band = round((logs[id(row)] - middle) / step) if id(row) in logs else None
            flags = (*_APART(row), bool(row["failed_widths"]))
            usual = (band == 0 and not any(flags)) or row["status"] == Status.UNSUPPORTED
            keys[id(row)] = ((model, band, row["status"], flags), usual)

    folds = []
    for (_, usual), members in grouped(rows, lambda row: keys[id(row)]).items():
        folds += [(members, usual)] if len(members) >= _LEAST_FOLDED else [([row], usual) for row in members]
    rank = {id(row): position for position, row in enumerate(rows)}
    return sorted(folds, key=lambda fold: rank[id(fold[0][len(fold[0]) // 2])])


def _figures(row: Row) -> tuple[str, str, str, str]:
    """Value or status, noise, ratio, marks."""
    marks = "".join(mark for flag, (mark, _) in _MARKS.items() if row[flag])
    if row["status"] != Status.OK or row["value"] is None:
        return printable(row["status"]), "", "", marks
    noise = "" if row["noise_pct"] is None else f"±{row['noise_pct']:.1f}%"
    return format_value(row["value"]), noise, "" if row["ratio"] is None else format_ratio(row["ratio"]), marks


def _figure_cells(rows: list[Row], noise: bool) -> list[str]:
    """Cells of one width whose parts line up. A status stands where the figures would."""
    figures = [_figures(row) for row in rows]
    valued = [parts for row, parts in zip(rows, figures, strict=True) if row["value"] is not None]
    widths = {part: max((len(parts[part]) for parts in valued), default=0) for part in range(3)}
    if not noise:
        del widths[1]
    cells = [
        " ".join(parts[part].rjust(width) for part, width in widths.items() if width)
        if row["value"] is not None
        else parts[0].replace(Status.UNSUPPORTED, "-")
        for row, parts in zip(rows, figures, strict=True)
    ]
    cell_width, marks_width = max(map(len, cells)), max(len(parts[3]) for parts in figures)
    return [cell.rjust(cell_width) + parts[3].ljust(marks_width) for cell, parts in zip(cells, figures, strict=True)]


def _with_unit(title: str, unit: str | None) -> str:
    return f"{title} ({printable(unit)})" if unit else title


def _cause(row: Row) -> str:
    if row["failed_widths"]:
        return printable(", ".join(text if "=" in text else f"width {text}" for text in row["failed_widths"]))
    return printable(": ".join(filter(None, [row["status"], first_line(row["reason"])])))


def _red_if_failed(cell: str) -> str:
    word = cell.strip(" *#?@")
    return _styled(cell, _RED) if word in list(Status) and word not in _FINE else cell


def _styled(text: str, style: int) -> str:
    is_plain = os.environ.get("NO_COLOR") or not sys.stdout.isatty()
    return text if is_plain else f"\x1b[{style}m{text}\x1b[0m"
