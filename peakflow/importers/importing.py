"""Walks the given files and folders, recognises each file's format by its content, and adds what is new to the lake."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from peakflow.display.labels import as_text, counted
from peakflow.display.terminal import notify
from peakflow.errors import UsageError
from peakflow.importers import cells, files, logs, other_lake, table
from peakflow.importers.adding import Adder, adding_to
from peakflow.importers.formats import table_csv
from peakflow.importers.parsing import Log, Origin, Unreadable
from peakflow.lake import packs
from peakflow.lake.location import Lake
from peakflow.lake.publish import as_table
from peakflow.lake.schema import COLUMNS
from peakflow.measure.lock import Tell, machine_lock
from peakflow.units import MIB, format_size

LARGEST_LOG = 16 * MIB
_ROWS_PER_RUN = 100_000  # of logs; it bounds the memory

# In a folder: hidden files, downloads in progress, backups, spreadsheets' locks, and what describes the folder.
_IGNORED = re.compile(r"(?i)([.~]|readme|licen[cs]e).*|.*(~|\.(md|tmp|part|crdownload))", re.S)


@dataclass
class Outcome:
    files: int = 0  # that were read
    rows: int = 0  # that were new
    run_ids: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        text = f"{counted(self.files, 'file')} read, {counted(self.rows, 'new row')}"
        return f"{text} as the run {self.run_ids[0]}" if len(self.run_ids) == 1 else text


def require_any(paths: Sequence[Path]) -> None:
    with suppress(OSError):  # A path in a closed folder is named later, with the other files that cannot be read.
        if not any(path.exists() for path in paths):
            raise UsageError(f"there is no such file or folder: {', '.join(map(str, paths))}")


def import_paths(
    paths: Sequence[Path],
    lake: Lake,
    machine: str | None = None,
    date: datetime | None = None,
    again: bool = False,
    tell: Tell = notify,
) -> Outcome:
    """A file that cannot be read adds no rows and does not stop the others. A named lake must exist.

    With `again`, what only retracted runs hold counts as new.
    """
    lake.require_for_writing()
    with machine_lock(tell):  # Reading tables and packing take every core, which would disturb a measurement.
        with adding_to(lake, again) as adder:
            outcome = _Import(adder, machine, date).run(paths)
        packs.refresh(lake)
    return outcome


class _Waiting(NamedTuple):
    path: Path
    origin: Origin
    log: Log


@dataclass
class _Import:
    adder: Adder
    machine: str | None
    date: datetime | None
    outcome: Outcome = field(default_factory=Outcome)
    waiting: list[_Waiting] = field(default_factory=list)  # They share a run, since a file each would be slow.
    waiting_rows: int = 0
    guesses: int = 0
    visited: set[Path] = field(default_factory=set)

    def run(self, paths: Sequence[Path]) -> Outcome:
        cells.install(self.adder.connection)
        for path in paths:
            self._visit(path)
        self._add_logs()
        self.outcome.run_ids = self.adder.new_run_ids
        if self.guesses and self.outcome.rows:
            self.outcome.notes.append(
                f"the machine or date of {counted(self.guesses, 'file')} is a guess,"
                " from the name or modification time: --machine and --date state them"
            )
        if withheld := self.adder.duplicates.withheld:
            self.outcome.notes.append(f"{counted(withheld, 'row')} of retracted runs stayed out: --again adds them")
        return self.outcome

    def _visit(self, path: Path) -> None:
        with self._reporting_errors(path):
            if path.is_dir():
                self._folder(path)
                return
            files.require_file(path)
            if run := other_lake.single_run(path):
                self._copy(run)
            else:
                self._file(path)
        if self.waiting_rows > _ROWS_PER_RUN:
            self._add_logs()

    @contextmanager
    def _reporting_errors(self, *paths: Path) -> Iterator[None]:
        try:
            with files.explaining_failure(self.adder.scratch):
                yield
        except Unreadable as error:
            self._fail(str(error), *paths)

    def _fail(self, cause: str, *paths: Path) -> None:
        self.outcome.errors += [f"{as_text(path)}: {cause}" for path in paths]

    def _folder(self, folder: Path) -> None:
        real = folder.resolve()
        if real in self.visited or real == Path(self.adder.lake.url).resolve():
            return
        self.visited.add(real)
        if other_lake.is_lake(folder):
            self._copy(other_lake.files_of(folder))
            return
        for path in sorted(folder.iterdir()):
            if not _IGNORED.fullmatch(path.name):
                self._visit(path)

    def _copy(self, paths: Mapping[str, Path]) -> None:
        self.outcome.files += len(paths)
        for path, result in other_lake.copy(self.adder, paths):
            if isinstance(result, str):
                self.outcome.files -= 1
                self._fail(result, path)
            else:
                self.outcome.rows += result

    def _file(self, path: Path) -> None:
        origin = Origin.of(path, self.machine, self.date)
        if loaded := files.load_table(self.adder.connection, path, table_csv.header_of):
            self._table(loaded, origin)
        elif path.stat().st_size > LARGEST_LOG:
            raise Unreadable(f"it is no plain table, and larger than a log may be ({format_size(LARGEST_LOG)})")
        else:
            self.waiting.append(_Waiting(path, origin, log := logs.read_log(path.read_text(files.ENCODING))))
            self.waiting_rows += len(log.results)

    def _table(self, loaded: table.Cells, origin: Origin) -> None:
        query, ignored = table.read(self.adder.connection, self.adder.scratch, loaded, origin, self.adder.run_ids)
        has_machine, has_date = "machine" in loaded.names, "measured_at" in loaded.names
        self.outcome.rows += self.adder.add_rows(query, has_machine and has_date)
        self._count_file(origin, has_machine, has_date)
        if ignored:
            self.outcome.notes.append(f"{origin.path}: {table.ignoring(ignored)}")

    def _add_logs(self) -> None:
        waiting, self.waiting, self.waiting_rows = self.waiting, [], 0
        if not waiting:
            return
        with self._reporting_errors(*(one.path for one in waiting)):
            rows = (row | {"file": file} for file, one in enumerate(waiting) for row in logs.rows(one.log, one.origin))
            source = as_table(rows, self.adder.scratch / "rows.json", COLUMNS | {"file": "integer"})
            query = f"select *, row_number() over () as position from {source}"
            self.outcome.rows += self.adder.add_rows(query, has_machine_and_date=False)
            for one in waiting:
                self._count_file(one.origin, bool(one.log.results[0].device.machine), has_date=False)

    def _count_file(self, origin: Origin, has_machine: bool, has_date: bool) -> None:
        self.outcome.files += 1
        self.guesses += (origin.machine_is_guess and not has_machine) or (origin.date_is_guess and not has_date)
