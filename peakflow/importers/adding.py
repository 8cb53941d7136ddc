"""Writes the rows and files of an import to a lake."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

import duckdb

from peakflow.errors import PeakflowError
from peakflow.importers.duplicates import IMPORT_MARK, LOG_COLUMNS, ROW_HASH, Duplicates, digest
from peakflow.importers.turns import taking_turn
from peakflow.lake.engine import open_duckdb, read_file, write_parquet
from peakflow.lake.location import Lake
from peakflow.lake.publish import with_series
from peakflow.lake.views import quote, quote_all
from peakflow.system.scratch import scratch_folder


@contextmanager
def adding_to(lake: Lake, again: bool, tell: Callable[[str], object]) -> Iterator["Adder"]:
    with (
        taking_turn(lake, tell) as require_turn,
        open_duckdb() as connection,
        scratch_folder() as scratch,
    ):
        _limit_memory(connection)
        yield Adder(lake, connection, scratch, again, require_turn)


def _limit_memory(connection: duckdb.DuckDBPyConnection) -> None:
    """What does not fit goes to TMPDIR. Each thread needs room to write a group of rows, so their number is limited."""
    connection.execute("""
        set memory_limit = '2GiB'; set enable_external_file_cache = false;
        set threads = least(current_setting('threads'), 4)
    """)


class Adder:
    def __init__(
        self,
        lake: Lake,
        connection: duckdb.DuckDBPyConnection,
        scratch: Path,
        again: bool,
        require_turn: Callable[[], None],
    ) -> None:
        self._require_turn = require_turn
        self.lake, self.connection, self.scratch = lake, connection, scratch
        self.duplicates = Duplicates(lake, connection, scratch, again)
        self.names = self.duplicates.files
        self.run_ids = {PurePosixPath(name).stem for name in self.names if name.startswith("runs/")}
        self.new_run_ids: list[str] = []  # of the runs that were named here, and not by another lake

    def add_rows(self, query: str, has_machine_and_date: bool) -> int:
        (self.duplicates.stage_rows if has_machine_and_date else self.duplicates.stage_logs)(query)
        return self._write_staged()

    def add_run(self, path: Path, name: str) -> int:
        """Adds a run of another lake, and returns the number of its rows that this one lacked."""
        if self.duplicates.stage_run(read_file(path), is_import=IMPORT_MARK in name):
            return self._write_staged(name)
        ((count,),) = self.connection.execute(f"select count(*) from {read_file(path)}").fetchall()
        self.add_file(name, path.read_bytes())
        return int(count)

    def add_file(self, name: str, content: bytes) -> None:
        """A file of the lake, by its name from the root."""
        if name in self.names:
            raise PeakflowError(f"{self.lake.url}/{name} does not hold this import's rows: move it away")
        self._require_turn()
        self.lake.write(name, content)
        if self.lake.read(name) != content:
            raise PeakflowError(f"{self.lake.url}/{name} differs from what was just written to it")
        self.names.add(name)
        if name.startswith("runs/"):
            self.run_ids.add(PurePosixPath(name).stem)

    def _write_staged(self, name: str | None = None) -> int:
        """Returns the number of rows. The same rows always get the same run id."""
        ((count, first, total),) = self.connection.execute(f"""
            select count(*), strftime(min(measured_at), '%Y%m%dT%H%M%SZ'), sum({ROW_HASH})::varchar
            from staged
        """).fetchall()
        if not count:
            return 0
        while (run_id := f"{first}{IMPORT_MARK}{(total := digest(total))[:8]}") in self.duplicates.replaced:
            pass  # The same rows as a retracted run need another name.
        target = name or f"runs/{first[:4]}-{first[4:6]}/{run_id}.parquet"
        run_id, path = PurePosixPath(target).stem, self.scratch / "run.parquet"
        rows = f"select * replace ({quote(run_id)} as run_id) from (from lake.no_rows union all by name from staged)"
        stored = f"(select columns(lambda x: x not in {quote_all(['position', *LOG_COLUMNS])}) from ({rows}))"
        write_parquet(self.connection, with_series(stored), path)
        self.add_file(target, path.read_bytes())
        self.duplicates.remember_staged()
        self.new_run_ids += [] if name else [run_id]
        return int(count)
