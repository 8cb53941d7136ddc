"""Adds imported rows to a lake, leaving out those that earlier imports brought.

Each row gets an `import_key`. Where a file dates and places its rows, the key is a digest of the row. A log does
neither, and two logs may well share a reading, so there the key is a digest of all readings up to that one. A copy
then ends on a known key, and a grown file passes through a key at which an earlier one ended.

A measurement or a log's row may also come in a table that was exported from its lake. Its digest as a row tells.
"""

import glob
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from hashlib import blake2b
from itertools import groupby, takewhile
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import duckdb

from peakflow.errors import PeakflowError
from peakflow.lake import views
from peakflow.lake.engine import open_duckdb, stream
from peakflow.lake.location import Lake
from peakflow.lake.publish import as_table, write_run
from peakflow.lake.snapshot import Snapshot, Verdicts
from peakflow.lake.views import quote, quote_all
from peakflow.system import folders
from peakflow.system.locks import lock_file

IMPORT_MARK = "-import-"  # in the run's id, so that no other run need be opened

_BY_ROW, _END = "row:", "."
_READING = "source, device, backend, platform, benchmark, params, unit, status, coalesce(value, samples[1])"
_STATED = "if(machine_is_guess, null, machine), if(date_is_guess, null, epoch_us(measured_at) // 1000000)"
_ROW_KEY = f"'{_BY_ROW}' || left(md5(json_array(machine, device_id, epoch_us(measured_at), {_READING})::varchar), 20)"
_IS_MEASURED = "source is not distinct from 'peakflow'"


class Added(NamedTuple):
    rows: int
    run_id: str | None = None


class _Link(NamedTuple):
    """A row of a log. Its machine and date are None where they are guesses."""

    position: int
    key: str
    machine: str | None
    second: int | None


@contextmanager
def adding_to(lake: Lake, again: bool = False) -> Iterator["Adder"]:
    """Imports take turns, so that each sees what the one before it added."""
    with _lock(lake), open_duckdb() as connection, TemporaryDirectory(prefix="peakflow-") as scratch:
        yield Adder(lake, connection, Path(scratch), again)


def _lock(lake: Lake) -> ExitStack:
    # An object store has no locks. There, nodes that race with the same files write the same run.
    path = (Path(lake.url) if lake.is_local else folders.node_state()) / "import.lock"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        return lock_file(path)
    except OSError as error:
        raise PeakflowError(f"cannot lock {path}, which keeps two imports from adding the same: {error}") from error


def read_file(path: Path) -> str:
    """A table function over one Parquet file, whatever its path holds."""
    return views.read_files(quote_all([glob.escape(str(path.absolute()))]))


def streamed(connection: duckdb.DuckDBPyConnection, query: str) -> Iterator[tuple[Any, ...]]:
    """A few rows at a time, since Python needs far more memory for them. The connection stays free meanwhile."""
    with connection.cursor() as cursor:
        _, rows = stream(cursor, query)
        yield from rows


class Adder:
    """Each `query` gives some of the lake's columns, and a `position` that orders the rows."""

    def __init__(self, lake: Lake, connection: duckdb.DuckDBPyConnection, scratch: Path, again: bool = False) -> None:
        self.lake, self.connection, self.scratch = lake, connection, scratch
        self._verdicts: Verdicts = {}
        snapshot = Snapshot(lake, connection, self._verdicts)
        self.names = set(snapshot.files)
        runs = {PurePosixPath(name).stem: name for name in self.names if name.startswith("runs/")}
        self.run_ids = {run_id for run_id, name in runs.items() if name.endswith(".parquet")}
        self.withheld = 0  # rows that were left out though only retracted runs hold them
        imports = snapshot.sound(runs[run_id] for run_id in self.run_ids if IMPORT_MARK in run_id)
        connection.execute(views.foundation() + views.definitions(["retracted_runs"]))
        connection.execute(views.pointing_at({"notes": quote_all(snapshot.file_list("notes"))}))
        retracted = [run_id for (run_id,) in connection.execute("select run_id from retracted_runs").fetchall()]
        self._replaced = set(retracted if again else ())
        # Unless asked, retracted imports count too, or a drop folder would bring them back every night.
        connection.execute(f"""
            create table imported (key, machine, second, is_measured, is_retracted) as
            select import_key, {_STATED}, {_IS_MEASURED},
                run_id in (select unnest({quote_all(retracted)})) as is_retracted
            from lake.read_rows({quote_all(snapshot.paths(imports))})
            where import_key is not null and not ({again} and is_retracted)
        """)

    def add_rows(self, query: str) -> Added:
        """Rows that each name their machine and date. Equal ones are counted, since two cards may read the same."""
        self._stage(f"select *, {_ROW_KEY} as import_key from ({query})")
        if self._exists("select 1 from staged group by import_key having count(*) > 1"):
            self.connection.execute("""
                update staged set import_key = staged.import_key || '/' || nth
                from (
                    select position, row_number() over (partition by import_key order by position) as nth
                    from staged
                    where import_key in (select import_key from staged group by all having count(*) > 1)
                ) as equals
                where staged.position = equals.position and nth > 1
            """)
        self._drop_known_rows("import_key")
        self._drop_exported_rows()
        return self._publish()

    def add_logs(self, query: str) -> Added:
        """Rows whose files lack a machine or a date. The query also numbers each `file`."""
        self._stage(f"from lake.no_rows union all by name ({query})")
        reading = f"json_array(driver, replace(device_id, machine || '/', ''), {_READING})::varchar"
        rows = streamed(self.connection, f"select file, position, {reading}, {_STATED} from staged order by position")
        fresh: list[_Link] = []
        for _, group in groupby(rows, key=lambda row: row[0]):
            key, log = "", []
            for _, position, text, *stated in group:
                log.append(_Link(position, key := _digest(key, text), *stated))
            fresh += self._unseen(log)
        self._keep(fresh)
        return self._publish()

    def add_run(self, path: Path, name: str) -> int:
        """A run of another lake. The number of its rows that this one lacked."""
        is_import = IMPORT_MARK in name
        if is_import or self._exists("from imported where is_measured"):
            self._stage(f"""
                from lake.no_rows union all by name select *, row_number() over () as position from {read_file(path)}
            """)
            if is_import:
                self._drop_known_imports()
            if self._drop_known_rows(f"if(starts_with(import_key, '{_BY_ROW}'), null, {_ROW_KEY})") or is_import:
                return self._publish(name).rows
        ((count,),) = self.connection.execute(f"select count(*) from {read_file(path)}").fetchall()
        self.add_file(name, path.read_bytes())
        return int(count)

    def add_file(self, name: str, content: bytes) -> None:
        """A file of the lake, by its name from the root."""
        if name in self.names:
            raise PeakflowError(f"{self.lake.url}/{name} does not hold this import's rows: move it away")
        self.lake.write(name, content)
        if self.lake.read(name) != content:
            raise PeakflowError(f"{self.lake.url}/{name} reads back otherwise than it was written")
        self.names.add(name)
        if name.startswith("runs/"):
            self.run_ids.add(PurePosixPath(name).stem)

    def _stage(self, query: str) -> None:
        self.connection.execute(f"create or replace table staged as {query}")

    def _exists(self, query: str) -> bool:
        return bool(self.connection.execute(f"{query} limit 1").fetchall())

    def _delete(self, condition: str) -> int:
        ((count,),) = self.connection.execute(f"delete from staged where {condition}").fetchall()
        return int(count)

    def _drop_known_rows(self, key: str) -> int:
        """Those that a table has brought, and how many they are."""
        known = f"select key from imported where starts_with(key, '{_BY_ROW}')"
        count = self._delete(f"{key} in ({known} and not is_retracted)")
        withheld = self._delete(f"{key} in ({known} and is_retracted)")
        self.withheld += withheld
        return count + withheld

    def _drop_exported_rows(self) -> None:
        """Those of an export that the lake has as measurements or logs. Other tables are not worth the search."""
        is_exported = "source <> 'table' or machine_is_guess or date_is_guess"
        if self._exists(f"from staged where starts_with(import_key, '{_BY_ROW}') and ({is_exported})"):
            history = quote_all(Snapshot(self.lake, self.connection, self._verdicts).file_list("history"))
            self._delete(f"""import_key in (
                select {_ROW_KEY} from lake.read_rows({history})
                where measured_at in (select measured_at from staged)
                    and starts_with(import_key, '{_BY_ROW}') is not true
                    and run_id not in (select unnest({quote_all(self._replaced)}))
            )""")

    def _drop_known_imports(self) -> None:
        """Of another lake's import, the rows of files that this lake has had too."""
        self._drop_known_rows("import_key")
        self._drop_exported_rows()
        query = f"select position, import_key, {_STATED} from staged where not starts_with(import_key, '{_BY_ROW}')"
        if self._exists(query):
            fresh: list[_Link] = []
            log = []
            for position, key, *stated in streamed(self.connection, f"{query} order by position"):
                log.append(_Link(position, key.removesuffix(_END), *stated))
                if key.endswith(_END):
                    fresh += self._unseen(log)
                    log = []
            self._keep(fresh + log)

    @cached_property
    def _links(self) -> dict[str, list[tuple[str | None, int | None]]]:
        links = defaultdict(list)
        query = f"select key, machine, second from imported where not starts_with(key, '{_BY_ROW}')"
        for key, machine, second in streamed(self.connection, query):
            links[key].append((machine, second))
        return links

    def _unseen(self, log: Sequence[_Link]) -> list[_Link]:
        """The end of the log that is new. A guess matches any machine or date, and a stated one only itself."""

        def dates_of(link: _Link, key: str) -> list[int | None]:
            return [second for machine, second in self._links.get(key, ()) if link.machine in (None, machine)]

        def all_dates_of(link: _Link) -> list[int | None]:
            return dates_of(link, link.key) + dates_of(link, link.key + _END)

        # Every row must match, since each row of a table may name another machine.
        known, last = list(takewhile(all_dates_of, log)), log[-1]
        if len(known) == len(log) and last.second in (None, *all_dates_of(last)):
            return []
        ends = (index for index, link in enumerate(known[: len(log) - 1], 1) if dates_of(link, link.key + _END))
        start = max(ends, default=0)
        fresh = [*log[start:-1], last._replace(key=last.key + _END)]
        for link in fresh:
            self._links[link.key].append((link.machine, link.second))
        return fresh

    def _keep(self, links: Sequence[_Link]) -> None:
        rows = ({"position": link.position, "key": link.key} for link in links)
        kept = as_table(rows, self.scratch / "kept.json", {"position": "bigint", "key": "varchar"})
        self._stage(f"""
            select staged.* replace (kept.key as import_key)
            from staged join {kept} as kept using (position) order by position
        """)

    def _publish(self, name: str | None = None) -> Added:
        ((count, first, digest),) = self.connection.execute(f"""
            select count(*), strftime(min(measured_at), '%Y%m%dT%H%M%SZ'), sum(hash(import_key, {_STATED}))::varchar
            from staged
        """).fetchall()
        if not count:
            return Added(0)
        while (run_id := f"{first}{IMPORT_MARK}{(digest := _digest('', digest))[:8]}") in self._replaced:
            pass  # The same rows as a retracted run need another name.
        name = name or f"runs/{first[:4]}-{first[4:6]}/{run_id}.parquet"
        run_id, path = PurePosixPath(name).stem, self.scratch / "run.parquet"
        rows = f"""(
            select columns(lambda name: name not in ('position', 'file'))
            from (select * replace ({quote(run_id)} as run_id) from (from lake.no_rows union all by name from staged))
        )"""
        write_run(self.connection, rows, path)
        self.add_file(name, path.read_bytes())
        self.connection.execute(f"""
            insert into imported select import_key, {_STATED}, {_IS_MEASURED}, false
            from staged where import_key is not null;
            drop table staged
        """)
        return Added(count, run_id)


def _digest(before: str, text: str) -> str:
    return blake2b(f"{before}{text}".encode(), digest_size=10).hexdigest()
