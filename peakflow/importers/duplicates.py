"""Recognises what was imported before, and deletes it from the table `staged`.

Each row gets an `import_key`. Lakes store these keys, so the way of computing them must never change.

Where a file gives each row's machine and date, the key is a digest of the row. A log gives neither, and two logs may
share a result, so there the key is a digest of all results up to that one. A copy then ends on a known key, and a file
that has grown passes through a key at which an earlier one ended. Each host of a job log counts as a log of its own.

A measurement or a log's row may also come in a table that was exported from its lake. Its digest as a row finds it.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from hashlib import blake2b
from itertools import groupby
from pathlib import Path, PurePosixPath

import duckdb

from peakflow.errors import PeakflowError
from peakflow.importers.known_logs import END, KnownLogs, LogRow
from peakflow.importers.misread import EarlyImports, Reading
from peakflow.lake import views
from peakflow.lake.engine import streamed
from peakflow.lake.location import Lake
from peakflow.lake.publish import as_table
from peakflow.lake.snapshot import Checked, Snapshot
from peakflow.lake.views import quote_all, sql_text

IMPORT_MARK = "-import-"  # in the run's id, so that no other run need be opened
_SECOND = "if(date_is_guess, null, epoch_us(measured_at) // 1000000)"
# For a run's id. Nodes with equal digits differ only in a guessed name.
ROW_HASH = f"hash(import_key, if(machine_is_guess, '?' || machine, machine), {_SECOND})"

# Beside the lake's columns: the number of a row's log, the time that the log gives it, and `Result.formerly`.
LOG_COLUMNS = {
    "file": "integer",
    "stamp": "varchar",
    "formerly": "struct(params map(varchar, varchar), status varchar, value double, samples double[])",
}

_BY_ROW = "row:"
_ORIGIN = f"machine, machine_is_guess is true, {_SECOND}, coalesce(source_file, ''), source_file_id"
_RESULT, _FORMER_RESULT = (
    f"source, device, backend, platform, benchmark, {of}params, unit, {of}status, coalesce({of}value, {of}samples[1])"
    for of in ("", "formerly.")
)
_ROW_KEY = f"'{_BY_ROW}' || left(md5(json_array(machine, device_id, epoch_us(measured_at), {_RESULT})::varchar), 20)"
# What `imported` keeps of a row. Only those of logs need their origin, and a table may have millions of others.
_REMEMBERED = f"""
    import_key,
    if(starts_with(import_key, '{_BY_ROW}'), null, row({_ORIGIN}))
        ::struct(machine varchar, is_guess boolean, second bigint, file varchar, file_id varchar),
    source is not distinct from 'peakflow'
"""
# What `EarlyImports` needs of a row that release 0.2 took from a log. It wrote no `source_file_id`.
_EARLY = f"""
    if(starts_with(import_key, '{_BY_ROW}') or source_file_id is not null or source = 'table', null,
        row(run_id, benchmark, samples[1]))::struct(run_id varchar, benchmark varchar, number double)
"""


class Duplicates:
    """Each `query` gives some of the lake's columns, and a `position` that orders the rows."""

    def __init__(self, lake: Lake, connection: duckdb.DuckDBPyConnection, scratch: Path, again: bool) -> None:
        self._lake, self._connection, self._scratch = lake, connection, scratch
        self._checked: Checked = {}
        snapshot = Snapshot(lake, connection, self._checked)
        self.files = set(snapshot.files)
        self.misread: dict[str, str] = {}  # the files that `stage_logs` last left out, each with its earlier run
        self.withheld = 0  # rows that were left out though only retracted runs hold them
        runs = (name for name in self.files if name.startswith("runs/"))
        imports = {name for name in runs if IMPORT_MARK in name.rpartition("/")[2]}
        valid = snapshot.valid(imports)
        damaged = imports.difference(valid)
        connection.execute(views.foundation() + views.definitions(["retracted_runs"]))
        connection.execute(views.pointing_at({"notes": quote_all(snapshot.file_list("notes"))}))
        retracted = [run_id for (run_id,) in connection.execute("select run_id from retracted_runs").fetchall()]
        self.replaced = set(retracted if again else ())
        self._run(
            "imported",
            files=quote_all(snapshot.paths(valid)),
            packs=quote_all(snapshot.paths(self._packs_with(damaged, snapshot))),
            damaged=quote_all(PurePosixPath(name).stem for name in damaged),
            retracted=quote_all(retracted),
            again=again,
            early=_EARLY,
        )

    def _packs_with(self, damaged: set[str], snapshot: Snapshot) -> list[str]:
        """Others may still see the rows of a file that we cannot read, so nothing is added without knowing them."""
        if not damaged:
            return []
        snapshot.drop_damaged_packs()
        if unknown := damaged.intersection(snapshot.lost()):
            raise PeakflowError(
                f"nothing was imported: the earlier import {self._lake.url}/{min(unknown)} cannot be read, so its rows"
                " could be added twice. Restore that file or the right to read it, or move it out of the lake for good"
            )
        return [pack.name for pack in snapshot.packs if damaged & pack.holds.keys()]

    def stage_rows(self, query: str) -> None:
        """Rows that each name their machine and date. Equal ones are all kept, since two cards may read the same."""
        self._stage(f"select *, {_ROW_KEY} as import_key from ({query})")
        if self._exists("select 1 from staged group by import_key having count(*) > 1"):
            self._run("number_equal_rows")
        self._drop_known_rows("import_key")
        self._drop_exported_rows()

    def stage_logs(self, query: str) -> None:
        """Rows whose files lack a machine or a date. The query may also have the `LOG_COLUMNS`."""
        blank = ", ".join(f"null::{kind} as {name}" for name, kind in LOG_COLUMNS.items())
        self._stage(f"from lake.no_rows union all by name (select {blank} limit 0) union all by name ({query})")
        place = "driver, replace(device_id, machine || '/', '')"
        former = f"if(formerly is null, null, json_array({place}, {_FORMER_RESULT})::varchar)"
        columns = f"file, position, coalesce(stamp, ''), json_array({place}, {_RESULT})::varchar, {former}, {_ORIGIN}"
        rows = streamed(self._connection, f"select {columns} from staged order by position")
        logs: dict[str, list[list[LogRow]]] = defaultdict(list)  # of each file, one for each writer
        for _, group in groupby(rows, key=lambda row: row[0]):
            key, former_key, log = "", None, []
            for _, position, stamp, text, former_text, *origin in group:
                if former_text or former_key:
                    former_key = digest((former_key or key) + stamp + (former_text or text))
                log.append(LogRow._make([key := digest(key + stamp + text), *origin, position, former_key]))
            logs[log[0].file].append(log)
        self.misread = self._misread(logs)
        sound = (log for file, own in logs.items() if file not in self.misread for log in own)
        self._keep([row for log in sound for row in self._known_logs.new_part(log)])

    def _misread(self, logs: Mapping[str, Sequence[Sequence[LogRow]]]) -> dict[str, str]:
        if not self._early_imports:
            return {}
        readings: dict[str, Counter[Reading]] = defaultdict(Counter)
        query = "select source_file, benchmark, unnest(list_distinct([samples[1], formerly.samples[1]])) from staged"
        for file, benchmark, number in streamed(self._connection, f"{query} where source <> 'table'"):
            readings[file][benchmark, number] += 1
        runs = {}
        for file, own in logs.items():
            keys = {key for log in own for row in log for key in (row.key, row.former_key) if key}
            if run_id := self._early_imports.run_that_misread(file, keys, readings[file]):
                runs[file] = run_id
        return runs

    @cached_property
    def _early_imports(self) -> EarlyImports | None:
        query = (
            "select origin.file, early.run_id, key, early.benchmark, early.number from imported where early is not null"
        )
        return EarlyImports(streamed(self._connection, query)) if self._exists(query) else None

    def guessed_names(self) -> list[tuple[str, str]]:
        """Each file whose machine an earlier import took from its path, with that machine."""
        return self._connection.execute(sql_text("queries/import/guessed_names")).fetchall()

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
        rows = f"select {_REMEMBERED}, null, false from staged where import_key is not null"
        self._connection.execute(f"insert into imported {rows}; drop table staged")

    def _run(self, name: str, **parts: object) -> None:
        query = sql_text(f"queries/import/{name}")
        self._connection.execute(query.format(remembered=_REMEMBERED, row_key=_ROW_KEY, **parts))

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
        query = f"select import_key, {_ORIGIN}, position from staged where not starts_with(import_key, '{_BY_ROW}')"
        if self._exists(query):
            new: list[LogRow] = []
            log = []
            for key, *others in streamed(self._connection, f"{query} order by position"):
                log.append(LogRow(key.removesuffix(END), *others))
                if key.endswith(END):
                    new += self._known_logs.new_part(log)
                    log = []
            self._keep(new + log)

    @cached_property
    def _known_logs(self) -> KnownLogs:
        query = f"select key, origin.* from imported where not starts_with(key, '{_BY_ROW}')"
        return KnownLogs(LogRow(*row) for row in streamed(self._connection, query))

    def _keep(self, rows: Sequence[LogRow]) -> None:
        keys = ({"position": row.position, "key": row.key} for row in rows)
        kept = as_table(keys, self._scratch / "kept.json", {"position": "bigint", "key": "varchar"})
        joined = f"staged join {kept} as kept using (position)"
        self._stage(f"select staged.* replace (kept.key as import_key) from {joined} order by position")


def digest(text: str) -> str:
    return blake2b(text.encode(), digest_size=10).hexdigest()
