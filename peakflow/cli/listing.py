"""`peakflow devices` and `peakflow benchmarks`, which list what can be measured."""

from __future__ import annotations

import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from peakflow.cli.options import DeviceOption, FormatOption, OnlyOption
from peakflow.display.labels import printable
from peakflow.display.tables import Format, wrap
from peakflow.display.terminal import notify, print_lines, print_rows
from peakflow.units import GIB

if TYPE_CHECKING:
    from peakflow.backends.info import DeviceInfo
    from peakflow.benchmarks.framework.axes import Axis
    from peakflow.benchmarks.framework.definition import Benchmark


def devices(device: DeviceOption = None, format: FormatOption = Format.TABLE) -> None:
    """List this machine's devices, and say why any is unusable."""
    from peakflow.devices.discovery import discover

    inventory = discover().select(device or ["*"])
    rows = [_properties(found) for found in inventory.devices]
    if format == Format.TABLE:
        print_lines(printable(line) for found in inventory.devices for line in _device_lines(found))
    else:
        print_rows(list(rows[0]) if rows else [], (list(row.values()) for row in rows), format)
    for problem in inventory.problems:
        notify(problem)
    for gpu in inventory.dead:
        notify(f"{gpu.name} at {gpu.pci_address}: {gpu.reason}")
    if inventory.dead:
        raise typer.Exit(1)


def _properties(device: DeviceInfo) -> dict[str, object]:
    from peakflow.devices import limits

    shown = (
        "device_id backend platform driver kind pci_address numa_node compute_units memory_bytes "
        "max_allocation_bytes cache_bytes local_memory_bytes max_group_size"
    )
    return {
        "index": device.index,
        "device": device.name,
        **{name: getattr(device, name) for name in shown.split()},
        "features": sorted(device.features),
        "fp32_limit_gflops": limits.arithmetic(device, "fp32"),
        "memory_limit_gbps": limits.memory_bus(device, device.memory_bytes),
        "link_limit_gbps": limits.host_link(device),
    }


def _device_lines(device: DeviceInfo) -> list[str]:
    properties = _properties(device)
    limits = {
        "fp32_limit_gflops": "GFLOP/s fp32",
        "memory_limit_gbps": "GB/s memory",
        "link_limit_gbps": "GB/s PCIe",
    }
    known = [f"{properties[name]:,.0f} {words}" for name, words in limits.items() if properties[name]]
    return [
        f"{device.index}  {device.name} ({device.kind}), {device.backend}",
        f"   id       {device.device_id}{f' at {device.pci_address}' if device.pci_address else ''}",
        f"   driver   {device.platform} {device.driver}",
        f"   has      {device.compute_units} compute units, {device.memory_bytes / GIB:.1f} GiB; "
        + ", ".join(sorted(device.features)),
        *([f"   at most  {', '.join(known)}"] if known else []),
    ]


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
        print_lines(line for benchmark in chosen for line in _benchmark_lines(benchmark))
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


def _benchmark_lines(benchmark: Benchmark) -> Iterator[str]:
    width = shutil.get_terminal_size().columns
    yield f"{benchmark.name} ({benchmark.unit})"
    if benchmark.description:
        yield from wrap(f"  {benchmark.description}", width, "  ")
    for name, accepts in _axes(benchmark).items():
        yield from wrap(f"    {name}: {accepts}", width, "      ")
