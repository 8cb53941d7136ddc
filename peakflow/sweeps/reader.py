"""Reads a sweep file, and refuses a wrong one before anything runs."""

import math
import os
import re
import tomllib
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

from peakflow.benchmarks import catalogue
from peakflow.benchmarks.axes import Value, spell
from peakflow.benchmarks.definition import Benchmark
from peakflow.errors import UsageError, suggest
from peakflow.once import once
from peakflow.sweeps.points import Point, Sweep
from peakflow.units import MIB

MAX_POINTS = 10_000  # on each device
MAX_FILE_BYTES = MIB
BUILT_IN = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.toml"))}


@once
def load_sweep(name: str) -> Sweep:
    """A built-in sweep by its name, or a TOML file by its path."""
    path = BUILT_IN.get(name.lower()) or Path(os.path.expanduser(name))  # noqa: PTH111 (Path's may raise)
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise UsageError(f"{name}: a sweep file may have at most {MAX_FILE_BYTES:,} bytes")
        document = tomllib.loads(content.decode("utf-8-sig"))
    except FileNotFoundError:
        raise UsageError(f"{name!r} is neither a file nor a built-in sweep; {suggest(name, BUILT_IN)}") from None
    except UnicodeDecodeError as error:
        raise UsageError(f"{name}: save the file as UTF-8 ({error})") from None
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{name}: {error}{_quoted_line(content, str(error))}") from None
    except (OSError, ValueError, RecursionError) as error:
        raise UsageError(f"{name}: {error}") from None
    return Sweep(name.lower() if name.lower() in BUILT_IN else path.name, list(_requests(document, name)))


def _quoted_line(content: bytes, message: str) -> str:
    """The line that a syntax error names, with invisible characters spelt out."""
    place = re.search(r"at line (\d+), column \d+\)$", message)
    lines = re.split(r"\r?\n", content.decode("utf-8-sig"))
    return f" in {lines[int(place[1]) - 1][:80]!r}" if place else ""


def _requests(document: dict[str, Any], file: str) -> Iterator[Point]:
    tables = _keys(document, ["benchmark"], file).get("benchmark")
    if not tables or not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise UsageError(f"{file}: start each benchmark with a line [[benchmark]], in double brackets")
    benchmarks, total = catalogue(), 0
    for number, table in enumerate(tables, 1):
        place = f"{file}: [[benchmark]] number {number}"
        names = next((value for key, value in table.items() if key.strip().lower() == "name"), None)
        if names is None:
            raise UsageError(f'{place} needs a name, such as name = "compute.fp32"')
        for name in _as_list(names, f"{place}, name"):
            benchmark = benchmarks.get(str(name).strip().lower())
            if not benchmark:
                raise UsageError(f"{place}: there is no benchmark {name!r}; {suggest(str(name), benchmarks)}")
            where = f"{place} ({benchmark.name})"
            axes = _axes(benchmark, table, where)
            total += math.prod(map(len, axes.values()))
            if total > MAX_POINTS:
                raise UsageError(f"{where} brings the sweep to {total:,} points; the limit is {MAX_POINTS:,}")
            for values in product(*axes.values()):
                yield _possible(Point(benchmark, dict(zip(axes, values, strict=True))), where)


def _keys(table: dict[str, Any], valid: list[str], place: str) -> dict[str, Any]:
    known = {}
    for key, value in table.items():
        name = key.strip().lower()
        if name not in valid:
            raise UsageError(f"{place}: unknown key {key!r}; {suggest(key, valid)}")
        if name in known:
            raise UsageError(f"{place}: the key {name!r} is given twice")
        known[name] = value
    return known


def _as_list(given: object, place: str) -> list[object]:
    if given == []:
        raise UsageError(f"{place}: the list is empty")
    return given if isinstance(given, list) else [given]


def _axes(benchmark: Benchmark, table: dict[str, Any], place: str) -> dict[str, list[Value]]:
    given = _keys(table, ["name", *benchmark.axes], place)
    del given["name"]
    axes: dict[str, list[Value]] = {name: [] for name in given}
    for name, values in given.items():
        for value in _as_list(values, f"{place}, {name}"):
            try:
                axes[name].append(benchmark.axes[name].parse(value))
            except ValueError as error:
                raise UsageError(f"{place}: {name} cannot be {value!r}; {error}") from None
    return axes


def _possible(request: Point, place: str) -> Point:
    try:
        request.completed(None)
    except ValueError as error:
        given = ", ".join(f"{name} = {spell(value)}" for name, value in request.params.items())
        raise UsageError(f"{place}, with {given}: {error}") from None
    return request
