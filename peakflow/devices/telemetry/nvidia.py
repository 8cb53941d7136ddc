"""What NVIDIA's management library knows of a card."""

from collections.abc import Callable
from contextlib import suppress
from ctypes import byref
from typing import Any

import pynvml as nvml

from peakflow.backends.info import Board
from peakflow.devices.telemetry.sensors import Counters, Sensors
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
    0x200: "board_limit",
    0x400: "reliability",
}
_PCIE_LINKS = {
    nvml.NVML_TOPOLOGY_INTERNAL: "switch",  # two GPUs on one board
    nvml.NVML_TOPOLOGY_SINGLE: "switch",
    nvml.NVML_TOPOLOGY_MULTIPLE: "switches",
    nvml.NVML_TOPOLOGY_HOSTBRIDGE: "host_bridge",
    nvml.NVML_TOPOLOGY_NODE: "numa_node",
    nvml.NVML_TOPOLOGY_SYSTEM: "sockets",
}
# The fields of nvml.h that add up to each counter. They are numbers, since an old binding lacks the newer names.
_FIELDS = {
    "ecc_corrected": (3,),
    "ecc_uncorrected": (4,),
    "lifetime_ecc_corrected": (5,),
    "lifetime_ecc_uncorrected": (6,),
    "retired_pages": (29, 30),
    "remap_pending": (31,),  # of a page, before Ampere
    "nvlink_crc_errors": (38, 45),
    "nvlink_replays": (52,),
    "nvlink_recoveries": (59,),
    "power_cap_s": (74,),
    "memory_temperature_c": (82,),
    "pcie_replays": (94,),
    "pcie_recoveries": (169,),
    "recovery_action": (230,),
    "thermal_s": (269,),
    "hardware_thermal_s": (270,),
    "power_brake_s": (271,),
}
_VALUE_TYPES = ("dVal", "uiVal", "ulVal", "ullVal", "sllVal", "siVal", "usVal")
_REMAPPED = ("rows_remapped_corrected", "rows_remapped_uncorrected", "remap_pending", "remap_failed")
_MOST_XIDS = 1000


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


def cuda_levels() -> tuple[int, list[int]]:
    """The newest CUDA that the driver runs, as 12040 for 12.4, and each card's compute capability."""
    nvml.nvmlInit()
    cards = (_ask(nvml.nvmlDeviceGetHandleByIndex, index) for index in range(nvml.nvmlDeviceGetCount()))
    levels = (_ask(nvml.nvmlDeviceGetCudaComputeCapability, card) for card in cards if card)
    return nvml.nvmlSystemGetCudaDriverVersion(), [10 * level[0] + level[1] for level in levels if level]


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
        vbios=_ask(nvml.nvmlDeviceGetVbiosVersion, card),
        part_number=_ask(nvml.nvmlDeviceGetBoardPartNumber, card),
        power_limit_w=_ask(nvml.nvmlDeviceGetEnforcedPowerLimit, card, then=lambda mw: mw / 1000),
        ecc=_ask(nvml.nvmlDeviceGetEccMode, card, then=lambda modes: bool(modes[0])),
        mig=_ask(nvml.nvmlDeviceGetMigMode, card, then=lambda modes: bool(modes[0])),
        max_clock_mhz=_ask(nvml.nvmlDeviceGetMaxClockInfo, card, nvml.NVML_CLOCK_SM),
        max_memory_clock_mhz=_ask(nvml.nvmlDeviceGetMaxClockInfo, card, nvml.NVML_CLOCK_MEM),
        bus_width_bits=_ask(nvml.nvmlDeviceGetMemoryBusWidth, card),
        max_pcie_generation=_ask(nvml.nvmlDeviceGetMaxPcieLinkGeneration, card),
        max_pcie_width=_ask(nvml.nvmlDeviceGetMaxPcieLinkWidth, card),
    )


class NvidiaSensors(Sensors):
    def __init__(self, pci_address: str, mig_instance: str | None = None) -> None:
        nvml.nvmlInit()
        # Not by UUID, which fails if any card of the node has fallen off the bus.
        self._card = self._share = nvml.nvmlDeviceGetHandleByPciBusId(pci_address)
        if mig_instance:  # jobs on the card's other instances are no concern of this one
            self._share = _ask(nvml.nvmlDeviceGetHandleByUUID, mig_instance)
        self._events: Any = None

    def jobs(self) -> int | None:
        """Those that also draw are a desktop's, and are left out."""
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

    def free_bytes(self) -> int | None:
        free: int | None = self._share and _ask(nvml.nvmlDeviceGetMemoryInfo, self._share, then=lambda info: info.free)
        return free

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

    def counters(self) -> Counters:
        card, wanted = self._card, [field for fields in _FIELDS.values() for field in fields]
        answers = _ask(nvml.nvmlDeviceGetFieldValues, card, wanted) or []
        values = {one.fieldId: getattr(one.value, _VALUE_TYPES[one.valueType]) for one in answers if not one.nvmlReturn}
        found = {
            name: sum(known) / (1e9 if name.endswith("_s") else 1)
            for name, fields in _FIELDS.items()
            if (known := [values[field] for field in fields if field in values])
        }
        found |= zip(_REMAPPED, _ask(nvml.nvmlDeviceGetRemappedRows, card) or (), strict=False)
        sram = nvml.c_nvmlEccSramErrorStatus_v1_t()
        if _ask(nvml.nvmlDeviceGetSramEccErrorStatus, card, byref(sram)) is not None:
            found["sram_threshold_exceeded"] = sram.bThresholdExceeded
        links = [_ask(nvml.nvmlDeviceGetNvLinkState, card, link) for link in range(nvml.NVML_NVLINK_MAX_LINKS)]
        if any(state is not None for state in links):
            found["nvlinks_up"] = sum(map(bool, links))  # An idle link may be asleep.
        if not found.get("memory_temperature_c"):  # A card with no such sensor says 0.
            found.pop("memory_temperature_c", None)
        return {name: float(value) for name, value in found.items()}

    def listen(self) -> None:
        with suppress(nvml.NVMLError):
            events = nvml.nvmlEventSetCreate()
            nvml.nvmlDeviceRegisterEvents(self._card, nvml.nvmlEventTypeXidCriticalError, events)
            self._events = events

    def xids(self) -> list[int] | None:
        if self._events is None:
            return None
        numbers: list[int] = []
        while len(numbers) < _MOST_XIDS and (event := _ask(nvml.nvmlEventSetWait_v2, self._events, 0)):
            numbers.append(event.eventData)
        return sorted(set(numbers))
