"""nvbandwidth's test cases under our names, for both its formats."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from peakflow.importers.parsing import LONGEST_LINE, Device, Result, Unreadable, excerpt, measured, not_measured
from peakflow.lake.schema import UNNAMED_DEVICE, Status
from peakflow.units import MIB

# The bidirectional cases are absent: they give one direction's rate, where `transfer.duplex` gives the sum.
COUNTERPARTS: dict[str, tuple[str, dict[str, str]]] = {
    "host_to_device_memcpy_ce": ("transfer.h2d", {"memory": "pinned"}),
    "device_to_host_memcpy_ce": ("transfer.d2h", {"memory": "pinned"}),
    "device_local_copy": ("transfer.d2d", {}),
}
SMALL_BUFFER_NOTE = "buffer size that is smaller"
_USUAL_BUFFER = 512 * MIB
_COUNTS_COPIES_TWICE = (0, 11)  # From this version, a copy within a device counts as a read and a write.

# Such as "0: NAME (00000000:0c:00): (HOST)". Older versions end earlier, and a run over several hosts names a process.
_DEVICE = re.compile(
    r"(?:process +[0-9]+ \((?P<process_host>[^()]+)\): )?(?:device )?(?P<ordinal>[0-9]{1,6}): (?P<name>.+?)"
    r"(?: \((?P<domain>[0-9a-f]{4,8}):(?P<bus>[0-9a-f]{2}:[0-9a-f]{2})\))?(?:: \((?P<host>.*)\))?",
    re.I,
)
_COMMAND = re.compile(r"""(?:^|[\s/'"])nvbandwidth(?=$|\s+[-|>]|['";])([^|;>]*)""")
_BUFFER_OPTION = re.compile(r"""\s(?:-b ?|--buffer-?size[ =])([^\s'"]+)""", re.I)

Row = tuple[int | None, Sequence[str]]  # its line, and its cells


@dataclass
class Run:
    before: Sequence[str]  # the lines above its output
    version: str | None = None
    driver: str | None = None
    host: str | None = None
    has_small_buffer: bool = False
    devices: list[Device] = field(default_factory=list)

    def add_device(self, text: str, line: int | None = None) -> None:
        if not (found := _DEVICE.fullmatch(text.strip()[:LONGEST_LINE])):
            raise Unreadable(f"{excerpt(text)} does not name a GPU", line)
        address = f"{int(found['domain'], 16):04x}:{found['bus'].lower()}.0" if found["bus"] else None
        host = found["process_host"] or found["host"] or self.host
        self.devices.append(self._device(found["name"], int(found["ordinal"]), host, address))

    def assume_devices(self, count: int) -> None:
        """For output that does not list them."""
        self.devices = self.devices or [self._device(UNNAMED_DEVICE, index, self.host) for index in range(count)]

    def _device(self, name: str, ordinal: int, host: str | None, address: str | None = None) -> Device:
        return Device(name, "cuda", "CUDA", ordinal, self.driver, host, address, source_version=self.version)

    def matrix(self, case: str, description: str, rows: Sequence[Row]) -> Iterator[Result]:
        """One row has a cell for each GPU. Several rows have one for each pair of GPUs."""
        part = re.search(r"\(column\) (\w+) bandwidth", description, re.I)
        devices = self.devices
        if rows and len(rows[0][1]) != len(devices) and not case.startswith("multinode"):
            devices = [one for one in devices if one.machine == devices[0].machine]  # The first process runs these.
        if "bisect" in case and all(len(cells) == 1 for _, cells in rows) and len(rows) == len(devices):
            # Each GPU writes to the one half the job away.
            for index, (line, (cell,)) in enumerate(rows):
                peer = (index + len(rows) // 2) % len(rows)
                yield self._measured(self._blank(devices[index], case, {"peer": str(peer)}), cell, line)
            return
        for index, (line, cells) in enumerate(rows):
            if len(cells) != len(devices) or len(rows) not in (1, len(devices)):
                shape = f"{len(rows)} by {len(cells)}"
                raise Unreadable(f"the matrix of {case} is {shape}, but {len(devices)} GPUs are listed", line)
            for column, cell in enumerate(cells):
                axes = {"part": part[1].lower()} if part else {}
                if len(rows) > 1:
                    axes["peer"] = str(column)
                # A GPU is not its own peer. Version 0.1 prints a zero there.
                if len(rows) == 1 or index != column or cell.upper() not in ("N/A", "0.00"):
                    blank = self._blank(devices[index if len(rows) > 1 else column], case, axes)
                    result = self._measured(blank, cell, line)
                    if case.startswith("device_local_copy"):
                        result = self._counted_once(result, blank, description, cell)
                    yield result

    def not_run(self, case: str, waived: bool, reason: str) -> list[Result]:
        status, reason = (Status.UNSUPPORTED, "nvbandwidth waived it") if waived else (Status.FAILED, reason)
        return [self._sized(not_measured(self._blank(device, case, {}), status, reason)) for device in self.devices]

    def _counted_once(self, printed: Result, blank: Result, description: str, cell: str) -> Result:
        if version := re.match(r"v?([0-9]{1,4})\.([0-9]{1,4})", self.version or "", re.I):
            if (int(version[1]), int(version[2])) < _COUNTS_COPIES_TWICE:
                return printed
            result = self._measured(blank, cell, printed.line, scale=0.5)
        elif "ce local" in description.lower():  # Version 0.10 prints this and counts once, later ones twice.
            own = replace(blank, benchmark="nvbandwidth.device_local_copy", size_is_unstated=False)
            result = self._measured(own, cell, printed.line)
        else:
            return printed
        return replace(result, formerly=printed.formerly or printed)

    def _measured(self, blank: Result, cell: str, line: int | None, scale: float = 1) -> Result:
        if cell.upper() == "N/A":
            return self._sized(not_measured(blank, Status.UNSUPPORTED, "nvbandwidth has N/A here", line))
        return self._sized(measured(blank, cell, line, scale))

    def _blank(self, device: Device, case: str, axes: dict[str, str]) -> Result:
        benchmark, fixed = COUNTERPARTS.get(case, (f"nvbandwidth.{case}", {}))
        unit = "ns" if "latency" in case else "GB/s"
        is_large = case in COUNTERPARTS and not self.has_small_buffer
        is_joint = self.devices[0].machine != self.devices[-1].machine
        return Result(device, benchmark, fixed | axes, unit, size_is_unstated=is_large, is_joint=is_joint)

    def _sized(self, result: Result) -> Result:
        """Latencies are measured in a buffer of their own."""
        if self._buffer is None or result.unit == "ns":
            return result
        if self._buffer == str(_USUAL_BUFFER) and not result.size_is_unstated:
            return result  # It goes on in the series of the runs that gave no size.
        return replace(result, axes={**result.axes, "size": self._buffer}, size_is_unstated=False, formerly=result)

    @cached_property
    def _buffer(self) -> str | None:
        """In bytes. Only the command tells it, so it is known where the log shows that."""
        commands = [command for line in self.before if (command := _COMMAND.search(line))]
        if not commands or not (option := _BUFFER_OPTION.search(commands[-1][1])):
            return None
        if not re.fullmatch(r"[0-9]{1,9}", option[1]):
            raise Unreadable(f"the command {excerpt(commands[-1][0].strip())} does not give its buffer as a number")
        return str(int(option[1]) * MIB)
