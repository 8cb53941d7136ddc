"""Says what came with a step in a series: an upgrade, a move, or a change in the card's state."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from peakflow.checking import causes
from peakflow.checking.causes import Cause
from peakflow.checking.events import Event
from peakflow.checking.findings import UNKNOWN_CAUSE
from peakflow.checking.history import moment
from peakflow.checking.parts import is_collective
from peakflow.checking.peer_evidence import PeerEvidence
from peakflow.checking.present import Present
from peakflow.display.labels import counted
from peakflow.lake.schema import Row

_RUNS_ELSEWHERE = 2


@dataclass(frozen=True)
class Explanation:
    causes: list[Cause]
    evidence: list[str]
    shared: str | None = None  # a cause that other machines may have too


class Explainer:
    def __init__(self, present: Present) -> None:
        self._history, self.peers = present.history, PeerEvidence(present)

    def step(self, event: Event, row: Row, before: Row, after: Row) -> Explanation:
        change, found, shared = event.change, [], None
        if not change.is_drift:  # Whatever was upgraded at one moment of a drift did not cause it.
            for upgrade in causes.version_changes(before, after):
                remark, blamed = self.peers.on_driver(event, row, upgrade) if upgrade.column == "driver" else ("", True)
                found.append(Cause(f"{upgrade}{remark}", upgrade.action if blamed and not shared else ""))
                shared = shared or (str(upgrade) if blamed else None)
            if (slots := causes.slots(before, after)) and self._is_move(*slots):
                (old, old_slot), (new, new_slot) = slots
                way = f"from {old} to {new}" if old != new else f"from slot {old_slot} to {new_slot}"
                found.append(Cause(f"the card moved {way}", "measure it in its old slot, and another card in this one"))
        found += (physical := list(causes.hardware(before, after, row["benchmark"], event.step)))
        if not shared and not physical and not change.is_drift and (others := self.peers.changed_that_day(event)):
            shared, text = f"{moment(event.at):%Y-%m-%d}", f"{counted(others, 'other machine')} changed that day too"
            found = found or [Cause(f"{UNKNOWN_CAUSE}, but {text}", "look for what changed in the whole lab that day")]
        # A collective is timed in the same way by every version.
        if not found and _is_unversioned_tool(row["source"], after) and not is_collective(row["benchmark"]):
            text = f"{UNKNOWN_CAUSE}; the tool's version is unknown too, and a new one may measure differently"
            found = [Cause(text, "run one version of the tool on this card and on a peer")]
        evidence = ["a drift" if change.is_drift else "a step", f"noise {change.noise:.1%}"]
        last_old, first_new = moment(event.before.last).date(), moment(event.after.first).date()
        if not change.is_drift and change.earliest < change.latest and last_old < first_new:
            evidence.append(f"it began after {last_old}, by {first_new}")
        return Explanation(found, evidence + ([] if found else [causes.telemetry(before, after)]), shared)

    def followed(self, row: Row, since: int, then: Row) -> list[Cause]:
        """Whether the card has been as slow in another machine. `then` is the context of its first slow runs."""
        old, new = (then["machine"][0], then["pci_address"][0]), (row["machine"], row["pci_address"])
        machines = [day.machine for day in self._history.days_of(row) if day.ended >= since]
        if (
            old[0] != new[0]
            and min(map(machines.count, (old[0], new[0]))) >= _RUNS_ELSEWHERE
            and self._is_move(old, new)
        ):
            return [Cause(f"the fault followed the card from {old[0]} to {new[0]}", "return the card")]
        return []

    def _is_move(self, old: tuple[str, str | None], new: tuple[str, str | None]) -> bool:
        """A host was only renamed if the card kept its slot, and one name ended before the other began."""
        return old[1] != new[1] or max(self._reports[old[0]], default=0) >= min(self._reports[new[0]], default=0)

    @cached_property
    def _reports(self) -> dict[str, list[int]]:
        times = defaultdict(list)
        for days in self._history.reports.values():
            for day in days:
                times[day.machine].append(day.began)
        return times


def _is_unversioned_tool(source: str, context: Row) -> bool:
    """A tool's log has the tool's name in its method. A lab's own table does not come from a tool that we know."""
    is_tool = source not in ("peakflow", "table") and (context["method"][0] or "").startswith(source)
    return is_tool and not any(context["source_version"])
