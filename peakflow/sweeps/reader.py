"""Reads a sweep file, and refuses a wrong one before anything runs."""

import math
import os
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
from peakflow.toml_files import as_list, known_keys, parse, read_text

MAX_POINTS = 10_000  # on each device
BUILT_IN = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.toml"))}


@once
def load_sweep(name: str) -> Sweep:
    """A built-in sweep by its name, or a TOML file by its path."""
    return parse_sweep(*read_sweep(name), place=name)


def read_sweep(name: str, folder: Path = Path()) -> tuple[str, str]:
    """The name that a sweep has in the lake, and its text. A relative path starts at `folder`."""
    path = BUILT_IN.get(name.lower()) or folder / os.path.expanduser(name)  # noqa: PTH111 (Path's may raise)
    text = read_text(path, name, f"{name!r} is neither a file nor a built-in sweep; {suggest(name, BUILT_IN)}")
    return name.lower() if name.lower() in BUILT_IN else path.name, text


def parse_sweep(name: str, text: str, place: str) -> Sweep:
    return Sweep(name, list(_requests(parse(text, place), place)))


def _requests(document: dict[str, Any], file: str) -> Iterator[Point]:
    tables = known_keys(document, ["benchmark"], file).get("benchmark")
    if not tables or not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise UsageError(f"{file}: start each benchmark with a line [[benchmark]], in double brackets")
    benchmarks, total = catalogue(), 0
    for number, table in enumerate(tables, 1):
        place = f"{file}: [[benchmark]] number {number}"
        names = next((value for key, value in table.items() if key.strip().lower() == "name"), None)
        if names is None:
            raise UsageError(f'{place} needs a name, such as name = "compute.fp32"')
        for name in as_list(names, f"{place}, name"):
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


def _axes(benchmark: Benchmark, table: dict[str, Any], place: str) -> dict[str, list[Value]]:
    given = known_keys(table, ["name", *benchmark.axes], place)
    del given["name"]
    axes: dict[str, list[Value]] = {name: [] for name in given}
    for name, values in given.items():
        for value in as_list(values, f"{place}, {name}"):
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
