"""The GPUs on the PCI bus, as the kernel sees them whether or not a driver works."""

import errno
import os
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from peakflow.backends.info import DeviceInfo
from peakflow.system.host import read_text

ROOT = Path("/")

_VENDORS = {"0x10de": "NVIDIA", "0x1002": "AMD"}
_AMD_PROCESSORS = "0x1022"
_GPU_CLASSES = ("0x03", "0x1200")  # display controllers, and processing accelerators
_VISIBILITY = {
    "NVIDIA": ("CUDA_VISIBLE_DEVICES", "NVIDIA_VISIBLE_DEVICES"),
    "AMD": ("ROCR_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL"),
}


@dataclass(frozen=True)
class BusGpu:
    vendor: str
    name: str
    pci_address: str
    kernel_driver: str | None
    is_display: bool
    is_integrated: bool  # the graphics of a Ryzen


def folder(pci_address: str) -> Path:
    return ROOT / "sys/bus/pci/devices" / pci_address


def _nvidia_fact(pci_address: str, name: str) -> str | None:
    facts = read_text(ROOT / "proc/driver/nvidia/gpus" / pci_address / "information")
    match = re.search(rf"^{name}:\s*(.+)$", facts, re.MULTILINE)
    return match[1] if match else None


def read_number(pci_address: str | None, name: str) -> int | None:
    """One of a card's files in sysfs, such as `numa_node`."""
    text = read_text(folder(pci_address) / name) if pci_address else ""
    return int(text) if text.isdigit() else None


def kernel_driver(pci_address: str) -> str | None:
    link = folder(pci_address) / "driver"
    return link.resolve().name if link.exists() else None


def slot_width(pci_address: str | None) -> int | None:
    """The lanes that a card and the port above it both have. A virtual machine's ports are made up, so it has none."""
    if not pci_address or re.search(r"^flags.*\bhypervisor\b", read_text(ROOT / "proc/cpuinfo"), re.MULTILINE):
        return None
    port = folder(pci_address).resolve().parent.name
    card, slot = (read_number(address, "max_link_width") for address in (pci_address, port))
    return min(card, slot) if card and slot else None


def nvidia_driver_version() -> str:
    return read_text(ROOT / "sys/module/nvidia/version")


def name_visible_cards_by_uuid() -> None:
    """For a scheduler's job. Once a card is lost, CUDA's numbers shift, and would name a card of another job."""
    cards = sorted(path.name for path in (ROOT / "proc/driver/nvidia/gpus").glob("*"))
    numbers = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")
    # Under a control group, the numbers count only the job's own cards.
    if any(gpu.pci_address in cards and is_hidden(gpu) for gpu in scan()):
        return
    if all(number.isdigit() and int(number) < len(cards) for number in numbers):
        uuids = [_nvidia_fact(cards[int(number)], "GPU UUID") or "?" for number in numbers]
        if not any("?" in uuid for uuid in uuids):  # The driver may not have read them yet.
            os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(uuids)


def gpus_not_among(devices: Collection[DeviceInfo]) -> list[BusGpu]:
    """The NVIDIA and AMD GPUs that the job was given but that are none of these devices."""
    usable = {device.pci_address for device in devices}
    given = [gpu for gpu in scan() if gpu.pci_address in usable or not is_hidden(gpu)]
    missing = []
    for vendor in _VISIBILITY:
        ours = [gpu for gpu in given if gpu.vendor == vendor]
        unseen = [gpu for gpu in ours if gpu.pci_address not in usable]
        unseen.sort(key=lambda gpu: gpu.kernel_driver is not None)
        expected = len(ours)
        for names in _visible_lists(vendor):
            expected = min(expected, len(names))
            named = [gpu for index, gpu in enumerate(ours) if _is_named(gpu, index, names)]
            unseen.sort(key=lambda gpu: gpu not in named)
        working = len(ours) - len(unseen)
        lost = min(expected - working, len(ours) - _most_on_one_platform(devices, vendor))
        missing += unseen[: max(lost, 0)]
    return missing


def _most_on_one_platform(devices: Collection[DeviceInfo], vendor: str) -> int:
    """Mesa tells no PCI address and heeds no visibility variable, so its GPUs can only be counted against all."""
    unplaced = [device for device in devices if device.kind == "gpu" and not device.pci_address]
    platforms = Counter(gpu.platform for gpu in unplaced if _VENDORS.get(hex(gpu.vendor_id)) == vendor)
    return max(platforms.values(), default=0)


def scan() -> list[BusGpu]:
    gpus = []
    for place in sorted((ROOT / "sys/bus/pci/devices").glob("*")):
        vendor = _VENDORS.get(read_text(place / "vendor"))
        if vendor and read_text(place / "class").startswith(_GPU_CLASSES):
            name = _nvidia_fact(place.name, "Model") or f"{vendor} GPU {read_text(place / 'device')}"
            is_display, is_integrated = read_text(place / "class").startswith("0x0300"), _is_integrated(place)
            gpus.append(BusGpu(vendor, name, place.name, kernel_driver(place.name), is_display, is_integrated))
    return gpus


def _is_integrated(place: Path) -> bool:
    """A Ryzen's graphics share their PCI device with its USB and security controllers, which shows with no driver."""
    functions = place.parent.glob(f"{place.name[:-1]}?")
    is_in_a_processor = any(read_text(function / "vendor") == _AMD_PROCESSORS for function in functions)
    return is_in_a_processor and read_text(place / "class").startswith("0x03")


def _visible_lists(vendor: str) -> list[list[str]]:
    settings = [os.environ[name] for name in _VISIBILITY[vendor] if os.environ.get(name, "all") != "all"]
    # Anything but an index or a UUID, such as -1 or `none`, names no device.
    return [re.findall(r"(?:^|,)\s*(\d+|(?:GPU|MIG)-[^,\s]+)", setting) for setting in settings]


def _is_named(gpu: BusGpu, index: int, names: list[str]) -> bool:
    return str(index) in names or (_nvidia_fact(gpu.pci_address, "GPU UUID") or "").startswith(tuple(names))


def is_hidden(gpu: BusGpu) -> bool:
    """Whether a virtual machine, a container or a scheduler's control group keeps this GPU from us."""
    if gpu.kernel_driver in ("vfio-pci", "pci-stub"):
        return True
    if gpu.vendor == "NVIDIA":
        node = f"nvidia{_nvidia_fact(gpu.pci_address, 'Device Minor')}"
    else:
        node = f"dri/{next(folder(gpu.pci_address).glob('drm/renderD*'), Path('none')).name}"
    if not (ROOT / "dev" / node).exists():
        return _is_container()
    try:
        os.close(os.open(ROOT / "dev" / node, os.O_RDONLY | os.O_NONBLOCK))
    except OSError as error:
        return error.errno == errno.EPERM  # a control group's refusal; wrong permissions give EACCES
    return False


def _is_container() -> bool:
    """Whether /dev has only what someone chose to put there. Not every runtime leaves a file to say so."""
    kinds = re.findall(r"^\S+ /dev (\S+)", read_text(ROOT / "proc/self/mounts"), re.MULTILINE)
    is_marked = (ROOT / ".dockerenv").exists() or (ROOT / "run/.containerenv").exists()
    return is_marked or kinds[-1:] not in ([], ["devtmpfs"])
