"""A run's journal on the node's own disk: the plan on its first line, then one line per finished point."""

from __future__ import annotations

import fcntl
import os
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from io import FileIO
from pathlib import Path

from peakflow.errors import PeakflowError, explained
from peakflow.lake import checksum
from peakflow.lake.location import Lake
from peakflow.lake.schema import COLUMNS, FORMAT_KEY, FORMAT_VERSION, Row, Status
from peakflow.lake.spool_search import Writer, all_spools, may_be_running, sign_spool_folder, spool_folder, writer_of
from peakflow.system.durable import rename_durably
from peakflow.system.scratch import scratch_path

UNFINISHED = {"status": Status.INTERRUPTED.value, "reason": "the run ended before this point was measured"}
_REPAIR = "if the first line is whole, delete the damaged one to publish the rest; else delete the file"


class Spool:
    """An open spool. It is locked while its file is open, so the lock ends with its process."""

    def __init__(self, file: FileIO, run_id: str, header: Row) -> None:
        self.lake = Lake(str(header["lake"]))
        # The writer's columns count too, so that publishing a newer release's spool drops none of its fields.
        self.columns = COLUMNS | header.get("columns", {})
        self.run_id = run_id
        self._file = file
        self._rows = [{"run_id": run_id} | row for row in header["plan"]]

    @classmethod
    @contextmanager
    def begin(cls, lake: Lake, run_id: str, plan: list[Row]) -> Iterator[Spool]:
        _require_columns(name for row in plan for name in row)
        path = spool_folder() / f"{run_id}.jsonl"
        header = {FORMAT_KEY: FORMAT_VERSION, "lake": lake.url, "columns": COLUMNS, "plan": plan}
        with ExitStack() as stack:
            with _explaining_writes():
                path.parent.mkdir(parents=True, exist_ok=True)
                sign_spool_folder()
                draft = scratch_path(path.parent)
                file = stack.enter_context(FileIO(draft, "a"))
                stack.callback(draft.unlink, missing_ok=True)
                # Locked and whole before it gets the name that publishers look for.
                fcntl.flock(file, fcntl.LOCK_EX)
                _append(file, header)
                rename_durably(draft, path)
            yield cls(file, run_id, header)

    @classmethod
    @contextmanager
    def claim(cls, path: Path) -> Iterator[Spool | None]:
        """Lock and read the spool of a run that has ended. None if the run is, or may be, still going."""
        with FileIO(path, "r+") as file:  # NFS grants an exclusive lock only to a writer.
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                spool = None
            else:
                spool = cls._replay(file, path)
                if not all(row.get("status") for row in spool._rows) and may_be_running(path):
                    spool = None
            yield spool

    @classmethod
    def _replay(cls, file: FileIO, path: Path) -> Spool:
        try:
            header, *records = _parse(file.readall())
            if header[FORMAT_KEY] > FORMAT_VERSION:
                raise PeakflowError(f"the spool {path} is from a newer peakflow: upgrade to publish it")
            spool = cls(file, path.stem, header)
            for record in records:
                spool._rows[record["index"]].update(record["fields"])
        except (LookupError, TypeError, ValueError) as error:
            raise PeakflowError(f"the spool {path} is damaged ({error}): {_REPAIR}") from error
        return spool

    def record(self, index: int, fields: Row) -> None:
        """Update the planned row `index`. It is on disk when this returns."""
        _require_columns(fields)
        row = self._rows[index]
        with _explaining_writes():
            _append(self._file, {"index": index, "fields": fields})
        row.update(fields)

    def rows(self) -> list[Row]:
        """Every planned row, as it would be published now."""
        return [dict(row) if row.get("status") else row | UNFINISHED for row in self._rows]


def spool_paths() -> list[Path]:
    """This node's spools, under any of its names, oldest first."""
    return [path for path in all_spools() if writer_of(path) is not Writer.OTHER_MACHINE]


def awaits(lake: Lake) -> bool:
    """Whether a spool of this node names the lake."""
    for path in spool_paths():
        with suppress(OSError, LookupError, TypeError, ValueError), path.open("rb") as file:
            if checksum.read_json(file.readline().rstrip())["lake"] == lake.url:
                return True
    return False


def _require_columns(names: Iterable[str]) -> None:
    # Publishing would drop a misspelt column without a word.
    if unknown := set(names) - COLUMNS.keys():
        raise ValueError(f"not columns of the lake: {', '.join(sorted(unknown))}")


def _append(file: FileIO, entry: Row) -> None:
    line = checksum.sealed_json(entry) + b"\n"
    end = file.seek(0, os.SEEK_END)
    try:
        while line:
            line = line[file.write(line) :]
    except BaseException:
        file.truncate(end)  # After a full disk, half a line would damage the next one too.
        raise
    os.fsync(file.fileno())


def _parse(content: bytes) -> list[Row]:
    *lines, tail = content.split(b"\n")
    entries = []
    for number, line in enumerate(lines, start=1):
        try:
            entries.append(checksum.read_json(line))
        except ValueError as error:
            raise ValueError(f"line {number}: {error}") from None
    # A kill can cut off the last line. That line is whole if only its newline is missing or damaged.
    for line in (tail, tail[:-1]):
        with suppress(ValueError):
            return [*entries, checksum.read_json(line)]
    return entries


def _explaining_writes() -> AbstractContextManager[None]:
    return explained(f"cannot write a spool in {spool_folder()}, which XDG_STATE_HOME can move")
