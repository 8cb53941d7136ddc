"""Reads a sweep file, and refuses a wrong one before anything runs."""

import json
import math
from collections.abc import Iterator
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

from peakflow.benchmarks import catalogue
from peakflow.benchmarks.framework import own
from peakflow.benchmarks.framework.axes import Value, spell
from peakflow.benchmarks.framework.definition import Benchmark
from peakflow.errors import UsageError, suggest
from peakflow.sweeps.points import Point, Sweep
from peakflow.system.folders import typed_path
from peakflow.system.toml_files import as_list, known_keys, parse, read_text

MAX_POINTS = 10_000  # on each device
PACKED = "packed_files"
BUILT_IN = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.toml"))}


def load_sweep(name: str) -> Sweep:
    """A built-in sweep by its name, or a TOML file by its path."""
    return parse_sweep(*read_sweep(name), place=name, folder=typed_path(name).parent)


def read_sweep(name: str, folder: Path = Path()) -> tuple[str, str]:
    """The name that a sweep has in the lake, and its text. A relative path starts at `folder`."""
    path = BUILT_IN.get(name.lower()) or typed_path(name, folder)
    if path.suffix == ".py":
        raise UsageError(f"{name} is not a sweep: name it in a TOML file's [[benchmark]] as file = {_quoted(name)}")
    text = read_text(path, name, f"{name!r} is neither a file nor a built-in sweep; {suggest(name, BUILT_IN)}")
    return name.lower() if name.lower() in BUILT_IN else path.name, text


def parse_sweep(name: str, text: str, place: str, folder: Path = Path()) -> Sweep:
    """Benchmark files are looked for in the text itself, and then from `folder`."""
    return Sweep(name, list(_requests(parse(text, place), place, folder)))


def self_contained(name: str, text: str, folder: Path) -> str:
    """The checked text of the sweep file `name`, with the benchmark files that it names and their kernels."""
    folder = typed_path(name, folder).parent
    parse_sweep(name, text, name, folder)
    tables, packed = _parts(parse(text, name), name)
    for file in dict.fromkeys(_given(table, "file") for table in tables):
        if file and file not in packed:
            text += f"\n[{PACKED}.{_quoted(file)}]\n"
            text += "".join(f"{_quoted(k)} = {_quoted(v)}\n" for k, v in own.pack(typed_path(file, folder)).items())
    return text


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")


def _given(table: dict[str, Any], wanted: str) -> Any:
    return next((value for key, value in table.items() if key.strip().lower() == wanted), None)


def _parts(document: dict[str, Any], file: str) -> tuple[list[dict[str, Any]], dict[str, dict[str, str]]]:
    packed = document.pop(PACKED, {})
    tables = known_keys(document, ["benchmark"], file).get("benchmark")
    if not tables or not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise UsageError(f"{file}: start each benchmark with a line [[benchmark]], in double brackets")
    if not isinstance(packed, dict) or not all(
        isinstance(texts, dict) and all(isinstance(text, str) for text in texts.values()) for texts in packed.values()
    ):
        raise UsageError(f"{file}: {PACKED} is for `peakflow deploy` to write")
    return tables, packed


def _requests(document: dict[str, Any], file: str, folder: Path) -> Iterator[Point]:
    tables, packed = _parts(document, file)
    installed, total, origins = catalogue(), 0, dict[str, str | None]()

    @cache
    def from_file(given: str) -> dict[str, Benchmark]:
        found = own.from_file(own.unpack(given, packed[given]) if given in packed else typed_path(given, folder))
        for name, benchmark in found.items():
            if name in installed or origins.setdefault(name, benchmark.digest) != benchmark.digest:
                raise UsageError(f"{given}: another benchmark is called {name!r} too; rename yours")
        return found

    for number, table in enumerate(tables, 1):
        place = f"{file}: [[benchmark]] number {number}"
        names, own_file = _given(table, "name"), _given(table, "file")
        if own_file is not None and not (own_file and isinstance(own_file, str)):
            raise UsageError(f'{place}: file is the path of one Python file, such as file = "blur.py"')
        benchmarks = from_file(own_file) if own_file else installed
        if own_file and names is None:
            names = list(benchmarks)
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
    given = known_keys(table, ["name", "file", *benchmark.axes], place)
    given = {name: values for name, values in given.items() if name in benchmark.axes}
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
