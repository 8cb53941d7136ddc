"""Turns what the drivers and the bus report into devices with a stable identity."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase

from peakflow.backends.info import Board, DeviceInfo
from peakflow.devices import bus, limits, rocm, unusable
from peakflow.devices.probes import Probed, probe
from peakflow.errors import PeakflowError, UsageError, suggest
from peakflow.system import host_names

ABSENT = "absent GPU"
NO_DEVICE = (
    "no OpenCL or CUDA device was found. Install the GPU vendor's driver or, to measure the CPU, "
    "PoCL and a linker (on Debian and Ubuntu: apt install pocl-opencl-icd binutils)"
)


@dataclass(frozen=True)
class DeadGpu:
    """A GPU that the job was given and that no back end can use."""

    name: str
    device_id: str
    pci_address: str | None
    reason: str
    board: Board = field(default_factory=Board)
    is_broken: bool = True  # Otherwise peakflow may only lack a library.
    index: int | None = None


@dataclass(frozen=True)
class Inventory:
    machine: str
    devices: list[DeviceInfo]
    dead: list[DeadGpu]
    problems: list[str]
    shortfall: str | None = None  # in words, if fewer GPUs work than were expected
    lacking: int = 0  # their number
    was_cut_short: bool = False  # A driver was given too little time to answer.

    def all(self) -> list[DeviceInfo | DeadGpu]:
        return [*self.devices, *self.dead]

    def absent(self) -> list[DeadGpu]:
        """One that stands for the GPUs which were expected, and are not even on the bus."""
        is_unexplained = self.shortfall and self.lacking > len(self.dead)
        return [DeadGpu(ABSENT, f"{self.machine}/{ABSENT}", None, self.shortfall or "")] if is_unexplained else []

    def expecting(self, gpus: int) -> "Inventory":
        found = len({device.device_id for device in self.devices if not device.is_cpu})
        return (
            replace(self, shortfall=f"found {found} of {gpus} expected GPUs", lacking=gpus - found)
            if found < gpus
            else self
        )

    def select(self, patterns: Sequence[str] = ()) -> "Inventory":
        """The devices that match any pattern. With none: every GPU, or the CPU where none works or is expected."""
        if not self.all() and not self.shortfall:
            raise PeakflowError("\n".join([NO_DEVICE, *self.problems]))
        if not patterns:
            gpus = [device for device in self.devices if not device.is_cpu]
            return replace(self, devices=gpus if gpus or self.shortfall else self.devices)
        for pattern in patterns if not self.shortfall else ():  # It may name one of those that are lacking.
            if not any(_matches(device, [pattern]) for device in self.all()):
                known = dict.fromkeys(name for device in self.all() for name in _names(device))
                causes = "".join(f"\n{problem}" for problem in self.problems)
                raise UsageError(f"no device matches {pattern!r}; {suggest(pattern, known)}{causes}")
        return replace(
            self,
            devices=[device for device in self.devices if _matches(device, patterns)],
            dead=[gpu for gpu in self.dead if _matches(gpu, patterns)],
        )


def discover(machine: str | None = None, seconds: float | None = None, with_opencl: bool = True) -> Inventory:
    """`seconds` is how long a driver may take to answer."""
    name = (machine or "").strip() or host_names.own_name()
    if any(unicodedata.category(letter) in ("Cc", "Cs") for letter in name):
        raise UsageError(f"a machine's name is one line of UTF-8 text, not {name!r}")
    return identify(probe(seconds, with_opencl), name)


def identify(probed: Probed, machine: str) -> Inventory:
    has_cpu = any(device.is_cpu for device in probed.devices)
    found = probed.devices + [device for device in probed.fallback_devices if not (has_cpu and device.is_cpu)]
    found = rocm.with_domains(found)
    found = [_with_board(device, probed.boards.get(device.pci_address or "", Board())) for device in found]
    devices = _with_identities(found, machine)
    missing = bus.gpus_not_among(devices)
    left_out = [gpu for gpu in missing if unusable.is_left_out_by_design(gpu, probed, devices)]
    has_nvidia = any(device.compute_capability for device in devices) or any(gpu.vendor == "NVIDIA" for gpu in missing)
    problems = (probed.cuda_problems if has_nvidia else []) + probed.problems
    dead = [
        DeadGpu(
            gpu.name,
            probed.boards.get(gpu.pci_address, Board()).uuid or f"{machine}/{gpu.pci_address}",
            gpu.pci_address,
            unusable.reason(gpu, problems, devices),
            probed.boards.get(gpu.pci_address, Board()),
            unusable.is_broken(gpu, probed, devices),
        )
        for gpu in missing
        if gpu not in left_out
    ]
    problems += unusable.notes(left_out)
    return Inventory(machine, *_number(devices, dead), problems, was_cut_short=probed.was_cut_short)


def _with_board(device: DeviceInfo, board: Board) -> DeviceInfo:
    return replace(
        device,
        board=board,
        peers=tuple(replace(peer, link=dict(board.links).get(peer.pci_address, peer.link)) for peer in device.peers),
        driver=device.driver or board.driver or bus.nvidia_driver_version(),
        numa_node=bus.read_number(device.pci_address, "numa_node"),
        slot_width=16
        if limits.is_module(device.name) and limits.host_link(replace(device, board=board))
        else bus.slot_width(device.pci_address),
    )


def _with_identities(devices: list[DeviceInfo], machine: str) -> list[DeviceInfo]:
    uuids = {device.pci_address: device.uuid for device in devices if device.uuid}
    seen, seen_before = Counter[object](), Counter[object]()
    unique: dict[tuple[str, str, str], DeviceInfo] = {}
    for device in devices:
        ordinal = _next_ordinal(seen, device, device.name)
        place = device.pci_address or f"{device.name}/{ordinal}"
        former = device.former_id or (
            device.former_name and f"{device.former_name}/{_next_ordinal(seen_before, device, device.former_name)}"
        )
        # CUDA's UUID comes first: under MIG it names the instance, and NVML's the whole card.
        device_id = device.uuid or uuids.get(device.pci_address) or device.board.uuid or f"{machine}/{place}"
        # One driver is often registered twice.
        unique.setdefault(
            (device_id, device.backend, device.platform),
            replace(device, device_id=device_id, former_id=former and f"{machine}/{former}"),
        )
    return list(unique.values())


def _next_ordinal(seen: Counter[object], device: DeviceInfo, name: str) -> int:
    seen[model := (device.environment, device.locator[:-1], name)] += 1
    return seen[model] - 1


def _number(devices: list[DeviceInfo], dead: list[DeadGpu]) -> tuple[list[DeviceInfo], list[DeadGpu]]:
    """GPUs first, in the order of the bus as nvidia-smi has them. A dead one keeps its number, so the others do too."""
    devices = sorted(devices, key=_place)
    everything: list[DeviceInfo | DeadGpu] = [*devices, *dead]
    identities = list(dict.fromkeys(one.device_id for one in sorted(everything, key=_place)))
    return (
        [replace(device, index=identities.index(device.device_id)) for device in devices],
        [replace(gpu, index=identities.index(gpu.device_id)) for gpu in dead],
    )


def _place(device: DeviceInfo | DeadGpu) -> tuple[bool, str]:
    return isinstance(device, DeviceInfo) and device.is_cpu, device.pci_address or "~"


def _names(device: DeviceInfo | DeadGpu) -> list[str]:
    names = [device.name, device.device_id, device.pci_address, None if device.index is None else str(device.index)]
    if isinstance(device, DeadGpu):
        names += ["gpu", "opencl", "cuda"]
    else:
        names += [device.kind, device.backend, device.platform]
    return [name for name in names if name]


def _matches(device: DeviceInfo | DeadGpu, patterns: Sequence[str]) -> bool:
    names = [name.lower() for name in _names(device)]
    return any(name == p.lower() or fnmatchcase(name, p.lower()) for name in names for p in patterns)
