"""Recognises what was imported before, and deletes it from the table `staged`.

Each row gets an `import_key`. Lakes store these keys, so the way of computing them must never change.

Where a file gives each row's machine and date, the key is a digest of the row. A log gives neither, and two logs may
share a result, so there the key is a digest of all results up to that one. A copy then ends on a known key, and a file
that has grown passes through a key at which an earlier one ended.

A measurement or a log's row may also come in a table that was exported from its lake. Its digest as a row finds it.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from hashlib import blake2b
from itertools import groupby, takewhile
from pathlib import Path
from typing import NamedTuple

import duckdb

from peakflow.lake import views
from peakflow.lake.engine import streamed
from peakflow.lake.location import Lake
from peakflow.lake.publish import as_table
from peakflow.lake.snapshot import Checked, Snapshot
from peakflow.lake.views import quote_all, sql_text

IMPORT_MARK = "-import-"  # in the run's id, so that no other run need be opened
# A row's machine and second, each null where it is a guess.
STATED = "if(machine_is_guess, null, machine), if(date_is_guess, null, epoch_us(measured_at) // 1000000)"

_BY_ROW, _END = "row:", "."
_RESULT = "source, device, backend, platform, benchmark, params, unit, status, coalesce(value, samples[1])"
_ROW_KEY = f"'{_BY_ROW}' || left(md5(json_array(machine, device_id, epoch_us(measured_at), {_RESULT})::varchar), 20)"
_IS_MEASURED = "source is not distinct from 'peakflow'"


class _LogRow(NamedTuple):
    position: int
    key: str
    machine: str | None
    second: int | None


class Duplicates:
    """Each `query` gives some of the lake's columns, and a `position` that orders the rows."""

    def __init__(self, lake: Lake, connection: duckdb.DuckDBPyConnection, scratch: Path, again: bool) -> None:
        self._lake, self._connection, self._scratch = lake, connection, scratch
        self._checked: Checked = {}
        snapshot = Snapshot(lake, connection, self._checked)
        self.files = set(snapshot.files)
        self.withheld = 0  # rows that were left out though only retracted runs hold them
        runs = (name for name in self.files if name.startswith("runs/"))
        imports = snapshot.valid(name for name in runs if IMPORT_MARK in name.rpartition("/")[2])
        connection.execute(views.foundation() + views.definitions(["retracted_runs"]))
        connection.execute(views.pointing_at({"notes": quote_all(snapshot.file_list("notes"))}))
        retracted = [run_id for (run_id,) in connection.execute("select run_id from retracted_runs").fetchall()]
        self.replaced = set(retracted if again else ())
        self._run("imported", files=quote_all(snapshot.paths(imports)), retracted=quote_all(retracted), again=again)

    def stage_rows(self, query: str) -> None:
        """Rows that each name their machine and date. Equal ones are all kept, since two cards may read the same."""
        self._stage(f"select *, {_ROW_KEY} as import_key from ({query})")
        if self._exists("select 1 from staged group by import_key having count(*) > 1"):
            self._run("number_equal_rows")
        self._drop_known_rows("import_key")
        self._drop_exported_rows()

    def stage_logs(self, query: str) -> None:
        """Rows whose files lack a machine or a date. The query also numbers each `file`."""
        self._stage(f"from lake.no_rows union all by name ({query})")
        result = f"json_array(driver, replace(device_id, machine || '/', ''), {_RESULT})::varchar"
        rows = streamed(self._connection, f"select file, position, {result}, {STATED} from staged order by position")
        new: list[_LogRow] = []
        for _, group in groupby(rows, key=lambda row: row[0]):
            key, log = "", []
            for _, position, text, *stated in group:
                log.append(_LogRow(position, key := digest(key + text), *stated))
            new += self._new_part(log)
        self._keep(new)

    def stage_run(self, source: str, is_import: bool) -> bool:
        """A run of another lake. False if it needs no staging, since its file can be copied as it is."""
        if not is_import and not self._exists("from imported where is_measured"):
            return False
        self._stage(f"from lake.no_rows union all by name select *, row_number() over () as position from {source}")
        if is_import:
            self._drop_known_rows("import_key")
            self._drop_exported_rows()
            self._drop_known_logs()
        return bool(self._drop_known_rows(f"if(starts_with(import_key, '{_BY_ROW}'), null, {_ROW_KEY})")) or is_import

    def remember_staged(self) -> None:
        """Call this once the staged rows are in the lake."""
        rows = f"select import_key, {STATED}, {_IS_MEASURED}, false from staged where import_key is not null"
        self._connection.execute(f"insert into imported {rows}; drop table staged")

    def _run(self, name: str, **parts: object) -> None:
        query = sql_text(f"queries/import/{name}")
        self._connection.execute(query.format(stated=STATED, is_measured=_IS_MEASURED, row_key=_ROW_KEY, **parts))

    def _stage(self, query: str) -> None:
        self._connection.execute(f"create or replace table staged as {query}")

    def _exists(self, query: str) -> bool:
        return bool(self._connection.execute(f"{query} limit 1").fetchall())

    def _drop_known_rows(self, key: str) -> int:
        """Deletes the rows that an earlier table added, and returns their number."""
        delete = f"delete from staged where {key} in (select key from imported where starts_with(key, '{_BY_ROW}') and"
        ((count,),) = self._connection.execute(f"{delete} not is_retracted)").fetchall()
        ((withheld,),) = self._connection.execute(f"{delete} is_retracted)").fetchall()
        self.withheld += withheld
        return int(count + withheld)

    def _drop_exported_rows(self) -> None:
        """Only if the table looks like an export, since this searches the whole history."""
        is_exported = "source <> 'table' or machine_is_guess or date_is_guess"
        if self._exists(f"from staged where starts_with(import_key, '{_BY_ROW}') and ({is_exported})"):
            history = Snapshot(self._lake, self._connection, self._checked).file_list("history")
            self._run("delete_exported_rows", history=quote_all(history), replaced=quote_all(self.replaced))

    def _drop_known_logs(self) -> None:
        """From another lake's import, deletes the rows of logs that this lake has imported too."""
        query = f"select position, import_key, {STATED} from staged where not starts_with(import_key, '{_BY_ROW}')"
        if self._exists(query):
            new: list[_LogRow] = []
            log = []
            for position, key, *stated in streamed(self._connection, f"{query} order by position"):
                log.append(_LogRow(position, key.removesuffix(_END), *stated))
                if key.endswith(_END):
                    new += self._new_part(log)
                    log = []
            self._keep(new + log)

    @cached_property
    def _log_keys(self) -> dict[str, list[tuple[str | None, int | None]]]:
        keys = defaultdict(list)
        query = f"select key, machine, second from imported where not starts_with(key, '{_BY_ROW}')"
        for key, machine, second in streamed(self._connection, query):
            keys[key].append((machine, second))
        return keys

    def _new_part(self, log: Sequence[_LogRow]) -> list[_LogRow]:
        """The end of the log that is new. A guess matches any machine or date, and a stated one only itself."""

        def dates_of(row: _LogRow, key: str) -> list[int | None]:
            return [second for machine, second in self._log_keys.get(key, ()) if row.machine in (None, machine)]

        def all_dates_of(row: _LogRow) -> list[int | None]:
            return dates_of(row, row.key) + dates_of(row, row.key + _END)

        # Every row must match, since each row of a table may name another machine.
        known, last = list(takewhile(all_dates_of, log)), log[-1]
        if len(known) == len(log) and last.second in (None, *all_dates_of(last)):
            return []
        ends = (index for index, row in enumerate(known[: len(log) - 1], 1) if dates_of(row, row.key + _END))
        new = [*log[max(ends, default=0) : -1], last._replace(key=last.key + _END)]
        for row in new:
            self._log_keys[row.key].append((row.machine, row.second))
        return new

    def _keep(self, rows: Sequence[_LogRow]) -> None:
        keys = ({"position": row.position, "key": row.key} for row in rows)
        kept = as_table(keys, self._scratch / "kept.json", {"position": "bigint", "key": "varchar"})
        joined = f"staged join {kept} as kept using (position)"
        self._stage(f"select staged.* replace (kept.key as import_key) from {joined} order by position")


def digest(text: str) -> str:
    return blake2b(text.encode(), digest_size=10).hexdigest()
