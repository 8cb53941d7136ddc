"""The machine and the date of results whose file names neither."""

from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from peakflow.display.labels import as_text


@dataclass(frozen=True)
class Origin:
    path: str
    machine: str
    machine_is_guess: bool
    date: datetime
    date_is_guess: bool

    @classmethod
    def of(cls, path: Path, machine: str | None, date: datetime | None) -> "Origin":
        modified = datetime.fromtimestamp(int(path.stat().st_mtime), UTC)
        return cls(as_text(path.absolute()), machine or as_text(path.stem), not machine, date or modified, not date)
