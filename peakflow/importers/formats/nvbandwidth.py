"""nvbandwidth's test cases under our names, for both its formats."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from peakflow.importers.parsing import Device, Result, Unreadable, excerpt, measured, not_measured
from peakflow.lake.schema import Status

# The bidirectional cases are absent: they give one direction's rate, where `transfer.duplex` gives the sum.
COUNTERPARTS: dict[str, tuple[str, dict[str, str]]] = {
    "host_to_device_memcpy_ce": ("transfer.h2d", {"memory": "pinned"}),
    "device_to_host_memcpy_ce": ("transfer.d2h", {"memory": "pinned"}),
    "device_local_copy": ("transfer.d2d", {}),
}
SMALL_BUFFER_NOTE = "buffer size that is smaller"

# Such as "0: NAME (00000000:0c:00): (HOST)". Older versions end earlier.
_DEVICE = re.compile(r"([0-9]{1,6}): (.+?)(?: \(([0-9a-f]{4,8}):([0-9a-f]{2}:[0-9a-f]{2})\))?(?:: \((.*)\))?", re.I)

Row = tuple[int | None, Sequence[str]]  # its line, and its cells


@dataclass
class Run:
    version: str | None = None
    driver: str | None = None
    host: str | None = None
    has_small_buffer: bool = False
    devices: list[Device] = field(default_factory=list)

    def add_device(self, text: str, line: int | None = None) -> None:
        if not (found := _DEVICE.fullmatch(text.strip()[:1000])):
            raise Unreadable(f"{excerpt(text)} does not name a GPU", line)
        address = f"{int(found[3], 16):04x}:{found[4].lower()}.0" if found[3] else None
        machine = found[5] or self.host
        self.devices.append(
            Device(found[2], "cuda", "CUDA", int(found[1]), self.driver, machine, address, source_version=self.version)
        )

    def matrix(self, case: str, description: str, rows: Sequence[Row]) -> Iterator[Result]:
        """One row has a cell for each GPU. Several rows have one for each pair of GPUs."""
        part = re.search(r"\(column\) (\w+) bandwidth", description, re.I)
        for index, (line, cells) in enumerate(rows):
            if len(cells) != len(self.devices) or len(rows) not in (1, len(self.devices)):
                shape = f"{len(rows)} by {len(cells)}"
                raise Unreadable(f"the matrix of {case} is {shape}, but {len(self.devices)} GPUs are listed", line)
            for column, cell in enumerate(cells):
                axes = {"part": part[1].lower()} if part else {}
                if len(rows) > 1:
                    axes["peer"] = str(column)
                blank = self._blank(self.devices[index if len(rows) > 1 else column], case, axes)
                if cell.upper() != "N/A":
                    yield measured(blank, cell, line)
                elif len(rows) == 1 or index != column:
                    yield not_measured(blank, Status.UNSUPPORTED, "nvbandwidth has N/A here")

    def not_run(self, case: str, waived: bool, reason: str) -> list[Result]:
        status, reason = (Status.UNSUPPORTED, "nvbandwidth waived it") if waived else (Status.FAILED, reason)
        return [not_measured(self._blank(device, case, {}), status, reason) for device in self.devices]

    def _blank(self, device: Device, case: str, axes: dict[str, str]) -> Result:
        benchmark, fixed = COUNTERPARTS.get(case, (f"nvbandwidth.{case}", {}))
        unit = "ns" if "latency" in case else "GB/s"
        is_large = case in COUNTERPARTS and not self.has_small_buffer
        return Result(device, benchmark, fixed | axes, unit, size_is_unstated=is_large)
