"""Notes in the lake that name findings: those that a person has accepted, and those that an alert has reported."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime

from duckdb import DuckDBPyConnection

from peakflow.checking.findings import Finding, Kind, State, short_id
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

    def covers(self, finding: Finding) -> bool:
        """By time, since the date of a change may shift as more nights come."""
        began = finding.last_ok_at or finding.since
        is_later = began >= self.until if finding.kind is Kind.FAILURE and finding.last_ok_at else began > self.until
        # An outlier's date moves with any change of level, also one for the better.
        is_later = is_later and finding.kind is not Kind.OUTLIER
        return not is_later and (finding.change_pct or 0) > self.change_pct - WORSE_PCT


class FindingNotes:
    def __init__(self, connection: DuckDBPyConnection, kind: str) -> None:
        self._notes = defaultdict(list)
        query = "select subject, why, details from notes where kind = ? and in_force order by noted_at desc, note_id"
        for subject, why, details in connection.execute(query, [kind]).fetchall():
            for key, text in (details or {}).items():
                until, change_pct = text.split()
                self._notes[key].append(FindingNote(subject, why, datetime.fromisoformat(until), float(change_pct)))

    def on(self, finding: Finding) -> FindingNote | None:
        return next((note for note in self._notes.get(finding.key, ()) if note.covers(finding)), None)


def note_findings(lake: Lake, kind: str, findings: Iterable[Finding], why: str | None = None) -> str:
    """Returns the note's subject. Of several changes in a series, the worst is recorded."""
    worst_last = sorted(findings, key=lambda finding: -(finding.change_pct or 0))
    details = {finding.key: f"{finding.seen_at.isoformat()} {finding.change_pct or 0:.2f}" for finding in worst_last}
    subject = short_id(sorted(details.items()))
    add_note(lake, kind, subject, why, details=details)
    return subject


def acknowledged(finding: Finding, acks: FindingNotes) -> Finding:
    if finding.is_trouble and (note := acks.on(finding)):
        return replace(finding, state=State.ACKNOWLEDGED, why=note.why, ack_id=note.subject)
    return finding
