"""Notes in the lake that name findings: those that a person has accepted, and those that an alert has reported."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime

from duckdb import DuckDBPyConnection

from peakflow.checking.findings import Finding, Group, Kind, State, short_id
from peakflow.checking.grouping import narrowed
from peakflow.lake.location import Lake
from peakflow.lake.notes import add_note

ACK, ANNOUNCED, NOTIFIED, RETIRE = "ack", "announced", "notified", "retire"  # kinds of notes
WORSE_PCT = 5  # A noted finding counts as new if its loss grows by this many percentage points.


@dataclass(frozen=True)
class FindingNote:
    subject: str
    why: str | None
    until: datetime
    change_pct: float
    is_erratic: bool

    def covers(self, finding: Finding) -> bool:
        """By time, since the date of a loss may shift as more runs come."""
        if self.until in finding.otherwise_at:  # It was about a busy point, say, and this is a wrong answer.
            return False
        # Good spells belong to an erratic fault, but they end a lasting one.
        began = (None if self.is_erratic else finding.returned_at) or finding.worsened_at or finding.since
        return began <= self.until and (finding.change_pct or 0) > self.change_pct - WORSE_PCT


def _keys(finding: Finding) -> list[str]:
    """The key that names a finding, then those that include it: a slow part includes its benchmarks."""
    run = " misdated" * finding.is_misdated
    if finding.kind is Kind.HARDWARE:
        return [f"{finding.kind} {finding.device_id} {finding.status}"]
    if finding.kind.family != "slow":
        return [f"{finding.kind} {finding.series or finding.device_id}{run}"]
    part = f"{finding.device_id}{run} {finding.part}"
    subjects = [part] if finding.is_whole_part else [f"{part} {finding.benchmark}", part]
    # A card that is slow in all runs is worse than one that is slow in some.
    shapes = ["erratic", "slow"] if finding.kind is Kind.ERRATIC else ["slow"]
    return [f"{shape} {subject}" for shape in shapes for subject in subjects]


class FindingNotes:
    def __init__(self, connection: DuckDBPyConnection, kind: str) -> None:
        self._notes = defaultdict(list)
        query = "select subject, why, details from notes where kind = ? and in_force order by noted_at desc, note_id"
        for subject, why, details in connection.execute(query, [kind]).fetchall():
            for key, text in (details or {}).items():
                until, change_pct = text.split()
                about = datetime.fromisoformat(until), float(change_pct), key.startswith(Kind.ERRATIC)
                self._notes[key].append(FindingNote(subject, why, *about))

    def on(self, finding: Finding) -> FindingNote | None:
        return self._first(_keys(finding), finding) or self._on_most_series(finding)

    def _on_most_series(self, finding: Finding) -> FindingNote | None:
        """Notes of 0.2 name each slow series. A note on a few of them was about a smaller fault."""
        keys = ([f"{Kind.CHANGE} {series}", f"{Kind.OUTLIER} {series}"] for series in finding.all_series)
        notes = [note for pair in keys if (note := self._first(pair, finding))]
        return notes[0] if notes and 2 * len(notes) >= len(finding.all_series) and not finding.is_misdated else None

    def _first(self, keys: list[str], finding: Finding) -> FindingNote | None:
        return next((note for key in keys for note in self._notes.get(key, ()) if note.covers(finding)), None)


def note_findings(lake: Lake, kind: str, findings: Iterable[Finding], why: str | None = None) -> str:
    """Returns the note's subject. Of findings with one key, as from two tools, the worst is recorded."""
    worst_last = sorted(findings, key=lambda finding: -(finding.change_pct or 0))
    details = {_keys(one)[0]: f"{one.seen_at.isoformat()} {one.change_pct or 0:.2f}" for one in worst_last}
    subject = short_id(sorted(details.items()))
    add_note(lake, kind, subject, why, details=details)
    return subject


def unsent_alerts(groups: Iterable[Group], sent: FindingNotes) -> list[Group]:
    """The trouble that no alert has named yet. Each group holds only what is new in it."""
    return narrowed(groups, lambda finding: finding.is_trouble and not sent.on(finding))


def acknowledged(finding: Finding, acks: FindingNotes) -> Finding:
    if finding.is_trouble and (note := acks.on(finding)):
        return replace(finding, state=State.ACKNOWLEDGED, why=note.why, ack_id=note.subject)
    return finding
