"""What NVIDIA's management library knows of a card. It can hang on a sick one, so only children call it."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import pynvml as nvml

from peakflow.backends.info import Board, DeviceInfo
from peakflow.lake.schema import Row

# Bits of the clock event reasons. Idleness is left out: it holds nothing back.
_THROTTLE_REASONS = {
    0x02: "application_clocks",
    0x04: "power_cap",
    0x08: "hardware_slowdown",
    0x10: "sync_boost",
    0x20: "thermal",
    0x40: "hardware_thermal",
    0x80: "power_brake",
}
_PCIE_LINKS = {
    nvml.NVML_TOPOLOGY_INTERNAL: "switch",  # two GPUs on one board
    nvml.NVML_TOPOLOGY_SINGLE: "switch",
    nvml.NVML_TOPOLOGY_MULTIPLE: "switches",
    nvml.NVML_TOPOLOGY_HOSTBRIDGE: "host_bridge",
    nvml.NVML_TOPOLOGY_NODE: "numa_node",
    nvml.NVML_TOPOLOGY_SYSTEM: "sockets",
}


def _ask(query: Callable[..., Any], *arguments: Any, then: Callable[[Any], Any] = lambda answer: answer) -> Any:
    try:
        return then(query(*arguments))
    except nvml.NVMLError:
        return None


def _either(*names: str) -> Callable[..., Any]:
    """A query that NVML has renamed. An old driver lacks the new name, and CUDA 14 drops the old one."""

    def query(*arguments: Any) -> Any:
        for name in names:
            with suppress(nvml.NVMLError):
                if function := getattr(nvml, name, None):
                    return function(*arguments)
        raise nvml.NVMLError(nvml.NVML_ERROR_NOT_SUPPORTED)

    return query


_temperature = _either("nvmlDeviceGetTemperature", "nvmlDeviceGetTemperatureV")
_clock_events = _either("nvmlDeviceGetCurrentClocksEventReasons", "nvmlDeviceGetCurrentClocksThrottleReasons")


def list_boards() -> dict[str, Board]:
    """The cards by PCI address. Indices would not do: CUDA_VISIBLE_DEVICES renumbers CUDA's but not NVML's."""
    try:
        nvml.nvmlInit()
    except nvml.NVMLError_LibraryNotFound:
        return {}
    cards = {}
    for index in range(nvml.nvmlDeviceGetCount()):
        card = _ask(nvml.nvmlDeviceGetHandleByIndex, index)
        if card and (pci := _ask(nvml.nvmlDeviceGetPciInfo, card)):
            cards[f"{pci.domain:04x}:{pci.bus:02x}:{pci.device:02x}.0"] = card
    return {
        address: _describe(card, {other: cards[other] for other in cards if other != address})
        for address, card in cards.items()
    }


def _link(card: Any, other: Any) -> str:
    if _ask(nvml.nvmlDeviceGetP2PStatus, card, other, nvml.NVML_P2P_CAPS_INDEX_NVLINK) == nvml.NVML_P2P_STATUS_OK:
        return "nvlink"
    return _PCIE_LINKS.get(_ask(nvml.nvmlDeviceGetTopologyCommonAncestor, card, other), "unknown")


def _describe(card: Any, others: dict[str, Any]) -> Board:
    return Board(
        links=tuple((address, _link(card, other)) for address, other in others.items()),
        uuid=_ask(nvml.nvmlDeviceGetUUID, card),
        driver=_ask(nvml.nvmlSystemGetDriverVersion),
        serial=_ask(nvml.nvmlDeviceGetSerial, card),
        power_limit_w=_ask(nvml.nvmlDeviceGetEnforcedPowerLimit, card, then=lambda mw: mw / 1000),
        ecc=_ask(nvml.nvmlDeviceGetEccMode, card, then=lambda modes: bool(modes[0])),
        mig=_ask(nvml.nvmlDeviceGetMigMode, card, then=lambda modes: bool(modes[0])),
        max_clock_mhz=_ask(nvml.nvmlDeviceGetMaxClockInfo, card, nvml.NVML_CLOCK_SM),
        max_memory_clock_mhz=_ask(nvml.nvmlDeviceGetMaxClockInfo, card, nvml.NVML_CLOCK_MEM),
        bus_width_bits=_ask(nvml.nvmlDeviceGetMemoryBusWidth, card),
        max_pcie_generation=_ask(nvml.nvmlDeviceGetMaxPcieLinkGeneration, card),
        max_pcie_width=_ask(nvml.nvmlDeviceGetMaxPcieLinkWidth, card),
    )


class Sensors:
    """A card's present state, as columns of a row."""

    def __init__(self, info: DeviceInfo) -> None:
        nvml.nvmlInit()
        self._card = self._share = nvml.nvmlDeviceGetHandleByUUID(info.board.uuid)
        if info.board.mig:  # jobs on the card's other instances are no concern of this one
            self._share = _ask(nvml.nvmlDeviceGetHandleByUUID, f"MIG-{(info.uuid or '')[4:]}")

    @classmethod
    def of(cls, info: DeviceInfo) -> "Sensors | None":
        return cls(info) if info.board.uuid else None

    def jobs(self) -> int | None:
        """How many processes compute here, ours included. Those that also draw are a desktop's, and are left out."""
        computing, drawing = (
            self._share and _ask(query, self._share)
            for query in (nvml.nvmlDeviceGetComputeRunningProcesses, nvml.nvmlDeviceGetGraphicsRunningProcesses)
        )
        desktop = {process.pid for process in drawing or []}
        return None if computing is None else sum(process.pid not in desktop for process in computing)

    def utilization(self) -> int | None:
        percent: int | None = self._share and _ask(
            nvml.nvmlDeviceGetUtilizationRates, self._share, then=lambda r: r.gpu
        )
        return percent

    def load(self) -> Row:
        card = self._card
        return {
            "clock_mhz": _ask(nvml.nvmlDeviceGetClockInfo, card, nvml.NVML_CLOCK_SM),
            "temperature_c": _ask(_temperature, card, nvml.NVML_TEMPERATURE_GPU),
            "power_w": _ask(nvml.nvmlDeviceGetPowerUsage, card, then=lambda mw: mw / 1000),
            "throttle_reasons": _ask(
                _clock_events,
                card,
                then=lambda bits: [name for bit, name in _THROTTLE_REASONS.items() if bits & bit],
            ),
        }

    def everything(self) -> Row:
        card = self._card
        return self.load() | {
            "memory_clock_mhz": _ask(nvml.nvmlDeviceGetClockInfo, card, nvml.NVML_CLOCK_MEM),
            "pcie_generation": _ask(nvml.nvmlDeviceGetCurrPcieLinkGeneration, card),
            "pcie_width": _ask(nvml.nvmlDeviceGetCurrPcieLinkWidth, card),
        }
