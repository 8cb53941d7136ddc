"""Finds a machine's devices under the names that they have in a lake."""

import json
from contextlib import suppress
from dataclasses import replace

from peakflow.devices.discovery import Inventory, discover
from peakflow.errors import PeakflowError
from peakflow.lake.connection import explaining, open_snapshot, run_query
from peakflow.lake.location import Lake
from peakflow.lake.machine_name import machine_name
from peakflow.system import folders
from peakflow.system.durable import write_whole

_FILE = "device-ids.json"


def discover_for(lake: Lake, machine: str | None = None) -> Inventory:
    inventory = discover(machine_name(lake, machine))
    ids = kept_ids(lake, inventory.machine, former_ids(inventory))
    devices = [replace(device, device_id=ids.get(device.device_id, device.device_id)) for device in inventory.devices]
    return replace(inventory, devices=devices)


def former_ids(inventory: Inventory) -> dict[str, tuple[str, str | None]]:
    """By id, the id that release 0.2 would give a device if that is another, and its PCI address."""
    plain = {device.device_id for device in inventory.devices if not device.former_id}
    return {
        one.device_id: (one.former_id, one.pci_address)
        for one in inventory.devices
        if one.former_id and one.device_id not in plain
    }


def kept_ids(lake: Lake, machine: str, former: dict[str, tuple[str, str | None]]) -> dict[str, str]:
    """A device whose history began under a former id keeps it, so that its series go on."""
    if not former:
        return {}
    file = folders.node_state() / _FILE
    try:
        with open_snapshot(lake, ["latest"], history=False) as connection, explaining(lake):
            known = {
                row["device_id"]: row["pci_address"]
                for row in run_query(connection, "lake/device_ids", machine=machine)
            }
    except PeakflowError:
        with suppress(OSError, ValueError):
            return dict(json.loads(file.read_bytes()))
        return {}
    kept = {}
    for id, (old, address) in former.items():
        # Once a run has given it an address, it goes by that. The old id held an ordinal or a kernel's version.
        placed = [one for one, place in known.items() if address and place == address and one != id]
        is_free = old in known and known[old] in (None, old.rpartition("/")[2]) and old not in former
        if placed or is_free:
            kept[id] = placed[0] if placed else old
    with suppress(OSError):  # for a run while the lake is away
        file.parent.mkdir(parents=True, exist_ok=True)
        write_whole(file, json.dumps(kept).encode())
    return kept
