"""Which card is which under ROCm, whose OpenCL tells a card's bus but not its PCI domain."""

import os
import re
from collections import Counter
from dataclasses import replace

from peakflow.backends.info import DeviceInfo
from peakflow.devices import bus
from peakflow.system.host import read_text

_AMD = 0x1002


def compute_nodes() -> list[tuple[str, str]]:
    """The PCI address and the id of each GPU that ROCm can use, in ROCm's order."""
    found = []
    nodes = (bus.ROOT / "sys/class/kfd/kfd/topology/nodes").glob("[0-9]*")
    for node in sorted(nodes, key=lambda node: int(node.name)):
        facts = {name: int(value) for name, value in re.findall(r"^(\w+) (\d+)$", read_text(node / "properties"), re.M)}
        if facts.get("simd_count"):
            place = facts.get("location_id", 0)
            address = f"{facts.get('domain', 0):04x}:{place >> 8:02x}:{place >> 3 & 31:02x}.{place & 7}"
            found.append((address, read_text(node / "gpu_id")))
    return found


def with_domains(devices: list[DeviceInfo]) -> list[DeviceInfo]:
    """Of the cards that ROCm lists under one address, the first is the first such card that the job may see."""
    if not any(device.vendor_id == _AMD for device in devices):
        return devices
    visible, seen = _visible(), Counter[object]()

    def placed(device: DeviceInfo) -> DeviceInfo:
        if device.vendor_id != _AMD or not (told := device.pci_address) or device.former_name:
            return device
        alike = [address for address in visible if address[4:] == told[4:]]
        seen[key := (device.environment, device.platform, told)] += 1
        address = alike[seen[key] - 1] if seen[key] <= len(alike) else told
        is_first = address == next((one for one, _ in compute_nodes() if one[4:] == told[4:]), None)
        return replace(device, pci_address=address, former_id=told if is_first and address != told else None)

    return list(map(placed, devices))


def _visible() -> list[str]:
    hidden = {gpu.pci_address for gpu in bus.scan() if bus.is_hidden(gpu)}
    cards = [address for address, _ in compute_nodes() if address not in hidden]
    for variable in (
        "ROCR_VISIBLE_DEVICES",
        "GPU_DEVICE_ORDINAL",
    ):  # The second counts among those that the first leaves.
        if setting := os.environ.get(variable):
            by_name = {f"GPU-{read_text(bus.folder(card) / 'unique_id')}": card for card in cards}
            by_name |= {str(number): card for number, card in enumerate(cards)}
            cards = [by_name[name.strip()] for name in setting.split(",") if name.strip() in by_name]
    return cards
