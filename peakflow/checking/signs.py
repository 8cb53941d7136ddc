"""The signs of a hardware fault in one reading of a card's counters, by the vendors' criteria.

No rule compares a counter with an earlier reading, so one that a reboot has reset cannot be a sign.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from peakflow.checking.causes import COOLING, POWER, RESEAT
from peakflow.display.labels import counted
from peakflow.lake.schema import Row

RESET = "drain the card and reset it with `nvidia-smi --gpu-reset` or `amd-smi reset`"
REBOOT = "drain the node and reboot it"
RETURN = "return the card"
_NVLINK = "reset the node's cards; if it stays, have the bridge or the baseboard checked"

# These three limits are DCGM's. It allows so many replays in one test, which is taken to last a minute.
_MOST_RETIRED_PAGES, _MOST_REPLAYS, _MOST_CRC_ERRORS_A_SECOND = 63, 80, 100
_MOST_TIME_BRAKED = 0.1  # of a run
_RECOVERY = {1: ("a reset", RESET), 2: ("a reboot", REBOOT), 3: ("a drain", RESET), 4: ("a drain and a reset", RESET)}
# Any other, such as 13, 31 or 43, may be a program's own doing.
_XIDS = {
    48: ("an uncorrected memory error", "memory", RESET),
    64: ("a failure to remap a row", "memory", RESET),
    74: ("an NVLink error", "link", _NVLINK),
    79: ("the card has fallen off the bus", "link", REBOOT),
    95: ("a memory error that was not contained", "memory", RESET),
    109: ("a context switch timed out", None, RESET),
    119: ("the card's system processor timed out", None, RESET),
    120: ("the card's system processor failed", None, RESET),
    140: ("a memory error that was not recovered", "memory", RESET),
    143: ("the card failed to start", None, RESET),
}


class Sign(NamedTuple):
    name: str
    part: str | None  # None stands for the whole card.
    claim: str
    action: str
    size: float = 1  # If it grows, the fault is news again.


def signs_of(reading: Row, usual_nvlinks: float = 0) -> Iterator[Sign]:
    """The gravest first."""
    now, added = dict(reading["counters"] or ()), dict(reading["counters_added"] or ())
    yield from _in_memory(now)
    if advice := int(now.get("recovery_action", 0)):
        wish, action = _RECOVERY.get(advice, (f"recovery action {advice}", REBOOT))
        yield Sign("recovery_action", None, f"the driver asks for {wish}", action)
    for number in sorted(_XIDS.keys() & set(reading["xids"] or ())):
        meaning, part, action = _XIDS[number]
        yield Sign(f"xid_{number}", part, f"Xid {number}: {meaning}", action)
    if not reading["mig"] and (down := usual_nvlinks - now.get("nvlinks_up", usual_nvlinks)) > 0:  # MIG turns them off.
        claim = f"{down:.0f} of {usual_nvlinks:.0f} NVLinks {'is' if down == 1 else 'are'} down"
        yield Sign("nvlinks_up", "link", claim, _NVLINK, down)
    yield from _during_the_run(added, reading["counted_s"])


def _in_memory(now: Mapping[str, float]) -> Iterator[Sign]:
    if now.get("remap_failed"):
        yield Sign("remap_failed", "memory", "a bad row of memory could not be replaced", RETURN)
    if now.get("sram_threshold_exceeded"):
        yield Sign("sram_threshold_exceeded", "memory", "SRAM errors have passed the vendor's limit", RETURN)
    if (pages := now.get("retired_pages", 0)) > _MOST_RETIRED_PAGES:
        claim = f"{pages:,.0f} pages of memory are retired, and {_MOST_RETIRED_PAGES} are allowed"
        yield Sign("retired_pages", "memory", claim, RETURN, pages)
    if errors := int(now.get("ecc_uncorrected", 0)):
        claim = f"memory has had {counted(errors, 'uncorrected ECC error')} since the driver started"
        yield Sign("ecc_uncorrected", "memory", claim, RESET, errors)
    if now.get("remap_pending"):
        yield Sign("remap_pending", "memory", "a bad row of memory waits to be replaced", RESET)


def _during_the_run(added: Mapping[str, float], seconds: float) -> Iterator[Sign]:
    within = f"in {seconds:,.0f} s"
    if (replays := added.get("pcie_replays", 0)) > _MOST_REPLAYS * max(1, seconds / 60):
        yield Sign("pcie_replays", "link", f"the PCIe link replayed {replays:,.0f} packets {within}", RESEAT)
    if (errors := added.get("nvlink_crc_errors", 0)) > _MOST_CRC_ERRORS_A_SECOND * max(1, seconds):
        yield Sign("nvlink_crc_errors", "link", f"NVLink had {errors:,.0f} CRC errors {within}", _NVLINK)
    if recoveries := int(added.get("nvlink_recoveries", 0)):
        yield Sign(
            "nvlink_recoveries", "link", f"NVLink had to recover {counted(recoveries, 'time')} {within}", _NVLINK
        )
    # A power cap is normal under load, and so is a desktop card that keeps to its temperature.
    for name, what, action in (
        ("hardware_thermal_s", "overheating", COOLING),
        ("power_brake_s", "its power supply", POWER),
    ):
        if (braked := added.get(name, 0)) > _MOST_TIME_BRAKED * seconds:
            yield Sign(name, "cores", f"the card was braked by {what} for {braked:,.1f} of {seconds:,.1f} s", action)
