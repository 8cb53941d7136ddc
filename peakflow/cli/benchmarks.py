"""`peakflow benchmarks`."""

from __future__ import annotations

import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from peakflow.cli.options import FormatOption, OnlyOption
from peakflow.display.tables import Format, wrap
from peakflow.display.terminal import print_lines, print_rows

if TYPE_CHECKING:
    from peakflow.benchmarks.framework.axes import Axis
    from peakflow.benchmarks.framework.definition import Benchmark


def benchmarks(
    file: Annotated[Path | None, typer.Argument(help="List those of your own Python file instead.")] = None,
    only: OnlyOption = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """List the benchmarks with their axes, units and meaning."""
    from peakflow.benchmarks import catalogue, matching
    from peakflow.benchmarks.framework import own

    known = own.from_file(file) if file else catalogue()
    chosen = [known[name] for name in matching(list(known), only or [])]
    if format == Format.TABLE:
        print_lines(line for benchmark in chosen for line in _paragraph(benchmark))
    else:
        rows = ((b.name, b.unit, _axes(b), _method(b), b.description) for b in chosen)
        print_rows(("benchmark", "unit", "axes", "method", "description"), rows, format)


def _axes(benchmark: Benchmark) -> dict[str, str]:
    # Every benchmark has `duration`, so listing it would only repeat.
    return {name: axis.accepts + _default(axis) for name, axis in benchmark.axes.items() if name != "duration"}


def _method(benchmark: Benchmark) -> str:
    return "; ".join(f"{devices}: {text}" for devices, text in benchmark.versions.items()).removeprefix("all: ")


def _default(axis: Axis) -> str:
    from peakflow.benchmarks.framework.axes import spell

    if axis.default is None:
        return ""
    return " (default: by device)" if callable(axis.default) else f" (default: {spell(axis.default)})"


def _paragraph(benchmark: Benchmark) -> Iterator[str]:
    width = shutil.get_terminal_size().columns
    yield f"{benchmark.name} ({benchmark.unit})"
    if benchmark.description:
        yield from wrap(f"  {benchmark.description}", width, "  ")
    for name, accepts in _axes(benchmark).items():
        yield from wrap(f"    {name}: {accepts}", width, "      ")
