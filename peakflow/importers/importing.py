"""Walks the given files and folders, recognises each file's format by its content, and adds what is new to the lake."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from peakflow.display.labels import as_text, counted
from peakflow.display.terminal import notify
from peakflow.errors import UsageError
from peakflow.importers import cells, files, logs, misread, other_lake, table
from peakflow.importers.adding import Adder, adding_to
from peakflow.importers.duplicates import LOG_COLUMNS
from peakflow.importers.formats import table_csv
from peakflow.importers.last_cell import check_last_cell
from peakflow.importers.machine_names import MachineNames, namesakes
from peakflow.importers.parsing import Origin, Unreadable
from peakflow.lake import packs
from peakflow.lake.location import Lake
from peakflow.lake.publish import as_table
from peakflow.lake.schema import COLUMNS, Row
from peakflow.measure.lock import Tell, machine_lock
from peakflow.units import MIB, format_size

LARGEST_LOG = 16 * MIB
_ROWS_PER_RUN = 100_000  # of logs; it bounds the memory

# In a folder: hidden files, downloads in progress, backups, spreadsheets' locks, and what describes the folder.
_NEVER_RESULTS = re.compile(r"(?i)([.~]|readme|licen[cs]e).*|.*(~|\.(tmp|part|crdownload))", re.S)
_NOTES = re.compile(r"(?i).*\.md", re.S)  # They may quote another machine's results.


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
    is_watched: bool = False,
) -> Outcome:
    """A file that cannot be read adds no rows and does not stop the others. A named lake must exist.

    With `again`, what only retracted runs hold counts as new. A path that `is_watched` will be imported again soon.
    """
    lake.require_for_writing()
    with machine_lock(tell):  # Reading tables and packing take every core, which would disturb a measurement.
        with adding_to(lake, again, tell) as adder:
            outcome = _Import(adder, machine, date, is_watched).run(paths)
        packs.refresh(lake)
    return outcome


class _Waiting(NamedTuple):
    path: Path
    rows: list[Row]


@dataclass
class _Import:
    adder: Adder
    machine: str | None
    date: datetime | None
    is_watched: bool
    outcome: Outcome = field(default_factory=Outcome)
    waiting: list[_Waiting] = field(default_factory=list)  # They share a run, since a file each would be slow.
    waiting_rows: int = 0
    guesses: int = 0
    visited: set[Path] = field(default_factory=set)
    named_by_path: list[tuple[str, str]] = field(default_factory=list)
    passed_over: list[Path] = field(default_factory=list)

    def run(self, paths: Sequence[Path]) -> Outcome:
        cells.install(self.adder.connection)
        found = [one for path in paths for one in self._find(path)]
        texts = [as_text(path.absolute()) for path in found]
        names = MachineNames(texts, self.adder.duplicates.guessed_names())
        for path, text in zip(found, texts, strict=True):
            self._import(path, names.of(text))
        self._add_logs()
        self.outcome.run_ids = self.adder.new_run_ids
        self._name_passed_over(found)
        if self.guesses and self.outcome.rows:
            self.outcome.notes.append(
                f"the machine or date of {counted(self.guesses, 'file')} is a guess,"
                " from the path, a heading or the modification time: --machine and --date state them"
            )
        self.outcome.notes += namesakes(self.named_by_path) if self.outcome.rows else ()
        if withheld := self.adder.duplicates.withheld:
            self.outcome.notes.append(f"{counted(withheld, 'row')} of retracted runs stayed out: --again adds them")
        return self.outcome

    def _find(self, path: Path) -> list[Path]:
        """The files and lakes at this path."""
        with self._reporting_errors(path):
            if not path.is_dir():
                return [path]
            real = path.resolve()
            if real in self.visited or real == Path(self.adder.lake.url).resolve():
                return []
            self.visited.add(real)
            inside = sorted(path.iterdir())
            if other_lake.is_lake(path):
                self.passed_over += [one for one in inside if one.name not in other_lake.PARTS]
                return [path]
            found = []
            for one in inside:
                if _NEVER_RESULTS.fullmatch(one.name) or _NOTES.fullmatch(one.name):
                    self.passed_over.append(one)
                else:
                    found += self._find(one)
            return found
        return []

    def _name_passed_over(self, found: Sequence[Path]) -> None:
        """Where there is nothing but notes, they must be what the user meant, so that is an error."""
        advice = "to import one, name it in the command"
        unread = set(self.passed_over).difference(found)
        notes = {one for one in unread if not found and _NOTES.fullmatch(one.name)}
        notes = {one for one in notes if not _NEVER_RESULTS.fullmatch(one.name)}
        self._fail(f"notes in Markdown are passed over, and there was nothing else: {advice}", *sorted(notes))
        if others := sorted(unread - notes):
            self.outcome.notes.append(f"passed over {', '.join(map(as_text, others))}: {advice}")

    def _import(self, path: Path, guess: str) -> None:
        with self._reporting_errors(path):
            if path.is_dir():
                self._copy(other_lake.files_of(path))
                return
            files.require_file(path)
            if run := other_lake.single_run(path):
                self._copy(run)
            else:
                self._file(path, Origin.of(path, self.machine, self.date, guess))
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

    def _copy(self, paths: Mapping[str, Path]) -> None:
        self.outcome.files += len(paths)
        for path, result in other_lake.copy(self.adder, paths):
            if isinstance(result, str):
                self.outcome.files -= 1
                self._fail(result, path)
            else:
                self.outcome.rows += result

    def _file(self, path: Path, origin: Origin) -> None:
        size = path.stat().st_size
        if loaded := files.load_table(self.adder.connection, path, table_csv.header_of):
            note = check_last_cell(path, loaded, self.is_watched)
            if path.stat().st_size != size:  # Then the end that was checked is not the one that was loaded.
                raise Unreadable("it changed while it was read: import it again once it is complete")
            self._table(loaded, origin)
            self.outcome.notes += [f"{as_text(path)}: {note}"] if note else []
        elif size > LARGEST_LOG:
            raise Unreadable(f"it is no plain table, and larger than a log may be ({format_size(LARGEST_LOG)})")
        else:
            log = logs.read_log(path.read_text(files.ENCODING))
            self.waiting.append(_Waiting(path, rows := list(logs.rows(log, origin))))
            if any(row["machine_is_guess"] and row["machine"] == origin.machine for row in rows):
                self.named_by_path.append((origin.path, origin.machine))
            self.waiting_rows += len(log.entries)
            self.outcome.notes += [f"{as_text(path)}: {note}" for note in logs.notes(log, origin)]

    def _table(self, loaded: table.Cells, origin: Origin) -> None:
        query, ignored = table.read(self.adder.connection, self.adder.scratch, loaded, origin, self.adder.run_ids)
        has_machine, has_date = "machine" in loaded.names, "measured_at" in loaded.names
        self.outcome.rows += self.adder.add_rows(query, has_machine and has_date)
        self._count_file((origin.machine_is_guess and not has_machine) or (origin.date_is_guess and not has_date))
        if ignored:
            self.outcome.notes.append(f"{origin.path}: {table.ignoring(ignored)}")

    def _add_logs(self) -> None:
        waiting, self.waiting, self.waiting_rows = self.waiting, [], 0
        if not waiting:
            return
        with self._reporting_errors(*(one.path for one in waiting)):
            columns = COLUMNS | LOG_COLUMNS
            source = as_table(_by_writer(waiting), self.adder.scratch / "rows.json", columns)
            query = f"select *, row_number() over () as position from {source}"
            self.outcome.rows += self.adder.add_rows(query, has_machine_and_date=False)
            for one in waiting:
                if run_id := self.adder.duplicates.misread.get(as_text(one.path.absolute())):
                    self._fail(misread.advice(run_id), one.path)
                else:
                    self._count_file(any(row["machine_is_guess"] or row["date_is_guess"] for row in one.rows))

    def _count_file(self, has_guess: bool) -> None:
        self.outcome.files += 1
        self.guesses += has_guess


def _by_writer(waiting: Sequence[_Waiting]) -> Iterator[Row]:
    """Each writer's rows count as a log of their own, since each one's grow at their own pace."""
    own_rows = defaultdict(list)
    for index, one in enumerate(waiting):
        for row in one.rows:
            own_rows[index, row.pop("writer")].append(row)
    for number, rows in enumerate(own_rows.values()):
        yield from (row | {"file": number} for row in rows)
