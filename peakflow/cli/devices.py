"""`peakflow devices`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import typer

from peakflow.cli.options import DeviceOption, FormatOption
from peakflow.display.labels import printable
from peakflow.display.tables import Format
from peakflow.display.terminal import notify, print_lines, print_rows

if TYPE_CHECKING:
    from peakflow.backends.info import DeviceInfo


def devices(device: DeviceOption = None, format: FormatOption = Format.TABLE) -> None:
    """List this machine's devices, and say why any is unusable."""
    from peakflow.devices.discovery import discover

    inventory = discover().select(device or ["*"])
    rows = [_properties(found) for found in inventory.devices]
    if format == Format.TABLE:
        print_lines(printable(line) for found in inventory.devices for line in _paragraph(found))
    else:
        print_rows(list(rows[0]) if rows else [], (list(row.values()) for row in rows), format)
    for problem in inventory.problems:
        notify(str(problem))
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


def _paragraph(device: DeviceInfo) -> list[str]:
    from peakflow.units import GIB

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
