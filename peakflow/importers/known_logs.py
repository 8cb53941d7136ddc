"""Finds the part of a log that the lake lacks. Equal results count as a copy only if they are the same machine's."""

import os
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from functools import cache
from itertools import takewhile
from typing import NamedTuple

from peakflow.importers.machine_names import RANK, name_with_folder, original, place_of

END = "."  # after the key of a log's last row


class LogRow(NamedTuple):
    key: str
    machine: str
    machine_is_guess: bool
    second: int | None  # None where the date is a guess
    file: str
    file_id: str | None  # None in the rows of release 0.2
    position: int = 0
    former_key: str | None = None  # as release 0.2 would have computed it, if it misread the log


class KnownLogs:
    def __init__(self, rows: Iterable[LogRow]) -> None:
        self._rows: dict[str, list[LogRow]] = defaultdict(list)
        self._shared: dict[str, dict[Hashable, set[int | None]]] = {}
        self._real_path, self._exists = cache(os.path.realpath), cache(os.path.exists)
        self._add(rows)

    def new_part(self, log: Sequence[LogRow]) -> list[LogRow]:
        """The rows of the log that are new, which are known from now on. A guessed date matches any."""
        first = next((index for index, row in enumerate(log) if self._dates(row, "", END)), 0)
        # Release 0.2 left out the start of a log if another machine's whole log read the same.
        start = log[:first] if all(row.machine == log[first].machine for row in log[:first]) else []
        new = [*_ended(start), *_ended(self._new_end(log[len(start) :]))]
        self._add(new)
        return new

    def _new_end(self, log: Sequence[LogRow]) -> Sequence[LogRow]:
        # Every row must match, since each row may be another machine's.
        known, last = list(takewhile(lambda row: self._dates(row, "", END), log)), log[-1]
        if len(known) == len(log) and any(last.second is None or last.second in x for x in self._dates(last, "", END)):
            return []
        ends = (index for index, row in enumerate(known[: len(log) - 1], 1) if self._dates(row, END))
        return log[max(ends, default=0) :]

    def _add(self, rows: Iterable[LogRow]) -> None:
        for row in rows:
            self._rows[row.key].append(row)

    def _dates(self, row: LogRow, *endings: str) -> list[set[int | None]]:
        """The dates at which the lake has this row."""
        found = []
        # Another file may rightly have the former key.
        for start, owners_of in ((row.key, self._asks_for), (row.former_key, self._files_of)):
            for ending in endings if start else ():
                if seconds := self._by_owner(f"{start}{ending}"):
                    found += [seconds[owner] for owner in owners_of(row) if owner in seconds]
        return found

    def _by_owner(self, key: str) -> dict[Hashable, set[int | None]]:
        """This looks at the disk, so it is built late. It is kept only for keys that many logs share."""
        if key not in self._rows:
            return {}
        rows, seconds = self._rows[key], self._shared.get(key, {})
        for row in rows:
            for owner in self._answers_to(row):
                seconds.setdefault(owner, set()).add(row.second)
        if len(rows) > 1 or key in self._shared:
            self._shared[key] = seconds
            rows.clear()
        return seconds

    def _files_of(self, row: LogRow) -> list[Hashable]:
        """The file itself, and then wherever it may have been moved or copied from."""
        place = row.machine if row.machine == name_with_folder(row.file) else place_of(row.file)
        return [("file", self._real_path(row.file)), ("place", place)]

    def _asks_for(self, row: LogRow) -> list[Hashable]:
        """A stated machine matches only itself. A guess also matches the same file under any name."""
        if not row.machine_is_guess:
            return [("stated", row.machine)]
        return [*self._files_of(row), ("named", original(row.machine)), *_unchanged_file(row)]

    def _answers_to(self, row: LogRow) -> list[Hashable]:
        owners: list[Hashable] = [("named", original(row.machine))]
        if not row.machine_is_guess:
            owners.append(("stated", row.machine))
        # A name from inside the file counts for more than its path, which may hold another host's output by now.
        if not row.machine_is_guess or row.machine in row.file:
            same, moved = self._files_of(row)
            # A name that came from a folder already tells whether the file in another such folder is a copy.
            is_by_folder = row.machine_is_guess and row.machine != place_of(row.file)[0]
            owners += [same] if is_by_folder and self._exists(row.file) else [same, moved]
            owners.append(("place", name_with_folder(row.file)))
        if not row.machine_is_guess or row.machine.partition(RANK)[0] in row.file:
            owners += _unchanged_file(row)
        return owners


def _unchanged_file(row: LogRow) -> list[Hashable]:
    """Under any name. The ranks of a launcher share a file, and stay apart."""
    return [("id", row.file_id, row.machine.partition(RANK)[2])] if row.file_id else []


def _ended(rows: Sequence[LogRow]) -> list[LogRow]:
    return [*rows[:-1], *(last._replace(key=last.key + END) for last in rows[-1:])]
