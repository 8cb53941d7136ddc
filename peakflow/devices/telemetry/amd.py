"""What the amdgpu driver tells of a card in sysfs."""

import re
from pathlib import Path

from peakflow.backends.info import Board
from peakflow.devices import bus, rocm
from peakflow.devices.telemetry.sensors import Counters, Sensors
from peakflow.lake.schema import Row
from peakflow.system.host import read_text
from peakflow.units import MIB

_GENERATIONS = {"2.5": 1, "5.0": 2, "8.0": 3, "16.0": 4, "32.0": 5, "64.0": 6}  # by GT/s
_JOB_BYTES = 256 * MIB  # ROCm takes a little memory on every card that a process can see.


def drives(pci_address: str) -> bool:
    return bus.kernel_driver(pci_address) == "amdgpu"


def cards() -> list[str]:
    return [gpu.pci_address for gpu in bus.scan() if drives(gpu.pci_address)]


def list_boards() -> dict[str, Board]:
    return {address: AmdSensors(address).board() for address in cards()}


def _first(folder: Path, *patterns: str, unit: float = 1) -> float | None:
    """The number in the first of these files that has one."""
    texts = (read_text(path) for pattern in patterns for path in sorted(folder.glob(pattern)))
    return next((int(text) / unit for text in texts if text.isdigit()), None)


class AmdSensors(Sensors):
    def __init__(self, pci_address: str) -> None:
        self._address, self._folder = pci_address, bus.folder(pci_address)

    def _monitor(self, *names: str, unit: float) -> float | None:
        return _first(self._folder, *(f"hwmon/hwmon*/{name}" for name in names), unit=unit)

    def board(self) -> Board:
        return Board(
            serial=read_text(self._folder / "serial_number") or read_text(self._folder / "unique_id") or None,
            vbios=read_text(self._folder / "vbios_version") or None,
            part_number=read_text(self._folder / "product_number") or None,
            power_limit_w=self._monitor("power1_cap", unit=1e6),
        )

    def jobs(self) -> int | None:
        if not (ids := [id for address, id in rocm.compute_nodes() if address == self._address]):
            return None
        processes = (bus.ROOT / "sys/class/kfd/kfd/proc").glob("[0-9]*")
        return sum((_first(process, f"vram_{ids[0]}") or 0) >= _JOB_BYTES for process in processes)

    def utilization(self) -> int | None:
        return bus.read_number(self._address, "gpu_busy_percent")

    def free_bytes(self) -> int | None:
        total, used = (bus.read_number(self._address, f"mem_info_vram_{name}") for name in ("total", "used"))
        return None if total is None or used is None else total - used

    def load(self) -> Row:
        return {
            "clock_mhz": self._monitor("freq1_input", unit=1e6),
            "temperature_c": self._monitor("temp1_input", "temp2_input", unit=1e3),  # An MI300 has only the second.
            "power_w": self._monitor("power1_average", "power1_input", unit=1e6),
        }

    def everything(self) -> Row:
        return self.load() | {
            "memory_clock_mhz": self._monitor("freq2_input", unit=1e6),
            "pcie_generation": _GENERATIONS.get(read_text(self._folder / "current_link_speed").partition(" ")[0]),
            "pcie_width": bus.read_number(self._address, "current_link_width"),
        }

    def counters(self) -> Counters:
        found: dict[str, float | None] = {
            "pcie_replays": bus.read_number(self._address, "pcie_replay_count"),
            "memory_temperature_c": self._monitor("temp3_input", unit=1e3),
        }
        # Each block of the chip has a file, with lines such as `ue: 0`.
        counts = "\n".join(map(read_text, self._folder.glob("ras/*_err_count")))
        for name, label in (("ecc_corrected", "ce"), ("ecc_uncorrected", "ue")):
            if numbers := re.findall(rf"^{label}: (\d+)$", counts, re.M):
                found[name] = sum(map(int, numbers))
        if (pages := self._folder / "ras/gpu_vram_bad_pages").exists():
            states = re.findall(r": ([RPF])$", read_text(pages), re.M)  # reserved, pending or failed
            found |= {"bad_pages": len(states), "remap_pending": "P" in states, "remap_failed": "F" in states}
        return {name: float(value) for name, value in found.items() if value is not None}
