"""Turns spools into the lake's Parquet files, each exactly once."""

import json
import re
import tempfile
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from pathlib import Path

import duckdb

from peakflow.display.labels import counted
from peakflow.errors import PeakflowError
from peakflow.lake import packs, used
from peakflow.lake.engine import open_duckdb, write_parquet
from peakflow.lake.location import Lake
from peakflow.lake.schema import SERIES_COLUMNS, Row
from peakflow.lake.spool import Spool, awaits, spool_paths
from peakflow.lake.spool_search import spool_folder
from peakflow.lake.urls import without_secrets
from peakflow.lake.views import quote
from peakflow.system import folders
from peakflow.system.locks import lock_file
from peakflow.system.scratch import remove_leftovers, scratch_folder
from peakflow.units import MIB

_OLD_DRAFT = re.compile(r"[\w-]+\.tmp")  # of a spool, as release 0.2.1 names it


@dataclass(frozen=True)
class Publication:
    """The result of publishing one spool. With an `error` it is still there; `lake` is empty if it was unreadable."""

    run_id: str
    lake: str
    rows: int
    error: str | None = None

    def __str__(self) -> str:
        if self.error:
            return f"run {self.run_id} stays in the spool until `peakflow ingest` or the next run: {self.error}"
        return f"run {self.run_id}: {counted(self.rows, 'row')} published to {self.lake}"


def require_published(publications: Iterable[Publication]) -> None:
    if stuck := [str(publication) for publication in publications if publication.error]:
        raise PeakflowError("\n".join(stuck))


def publish_spools(packing: Callable[[], AbstractContextManager[None]] | None = nullcontext) -> list[Publication]:
    """Publish the spool of every run on this node that has ended, to the lake that it names.

    Packing takes every core, so a caller that does not hold the machine's lock passes it as `packing`. With
    None, it is left to a later call.
    """
    remove_leftovers(spool_folder(), also=_OLD_DRAFT)
    remove_leftovers(Path(tempfile.gettempdir()))
    if not spool_paths():
        return []
    folders.node_state().mkdir(parents=True, exist_ok=True)  # After a rename there is none yet.
    # Publishers queue, so that on return an ended run is in its lake even if another process took its spool.
    with lock_file(folders.node_state() / "publish.lock"):
        why_unavailable = cache(_why_unavailable)  # One wait for a silent server, however many spools name it.
        publications = [publication for path in spool_paths() if (publication := _publish_spool(path, why_unavailable))]
    for url in {publication.lake for publication in publications if publication.rows and not publication.error}:
        if packing:
            with packing():
                packs.refresh(Lake(url))
    return publications


def prepare_lake(lake: Lake) -> bool:
    """Create a lake that this node has never used. Returns whether it is new, and raises if it is away."""
    # Release 0.2.1 kept no record of its lakes, but a waiting spool tells. Not so at a URL, where the first run may
    # have lacked its bucket or its credentials.
    if lake.is_local and not lake.exists() and awaits(lake):
        used.remember(lake.url)
    return lake.create_if_new()


def with_series(source: str) -> str:
    """The query for a run's file, from a table or table function that has the schema's columns.

    Only here are `params` sorted and `series` computed, so that all writers agree on them.
    """
    return f"""
        with sorted as (
            select * replace (map_from_entries(list_sort(map_entries(coalesce(params, map {{}})))) as params)
            from {source}
        )
        select * replace (left(sha256(json_array({", ".join(SERIES_COLUMNS)})::varchar), 16) as series)
        from sorted
    """


def _publish_spool(path: Path, why_unavailable: Callable[[Lake], str | None]) -> Publication | None:
    lake, rows, error = "", [], None
    try:
        with Spool.claim(path) as spool:
            if spool is None:
                return None
            lake, rows = spool.lake.url, spool.rows()
            if rows:
                if reason := why_unavailable(spool.lake):
                    raise PeakflowError(reason)
                _publish_rows(spool, rows)
            path.unlink(missing_ok=True)
    except PeakflowError as cause:
        error = str(cause)
    except (OSError, LookupError, TypeError, ValueError, duckdb.Error) as cause:
        if not lake and isinstance(cause, FileNotFoundError):
            return None  # A node that shares the state folder has just published it.
        error = f"cannot publish the spool {path}: {cause}"
    if error and without_secrets(lake) != lake:  # A driver's message may repeat any part of the URL.
        error = f"cannot publish the spool {path}, whose lake's URL holds a password or options"
    return Publication(path.stem, without_secrets(lake), len(rows), error)


def _why_unavailable(lake: Lake) -> str | None:
    try:
        lake.require_for_writing()
    except PeakflowError as error:
        return str(error)
    return None


def _publish_rows(spool: Spool, rows: list[Row]) -> None:
    lake, name = spool.lake, f"runs/{datetime.fromisoformat(rows[0]['measured_at']):%Y-%m}/{spool.run_id}.parquet"
    with scratch_folder() as scratch, open_duckdb() as connection:
        ours, stored = scratch / "ours.parquet", scratch / "stored.parquet"
        write_parquet(connection, with_series(as_table(rows, scratch / "rows.json", spool.columns)), ours)
        # It is there already if a publisher was killed between renaming the file and removing the spool.
        if lake.read(name) is None:
            lake.write(name, ours.read_bytes())
        stored.write_bytes(lake.read(name) or b"")
        if not _same_rows(connection, ours, stored):
            raise PeakflowError(f"{lake.url}/{name} does not hold this run's rows: move it away")


def as_table(rows: Iterable[Row], path: Path, columns: Mapping[str, str]) -> str:
    """A table function that gives these rows. They go by a scratch file, since Arrow would import pandas."""
    encode, longest = json.JSONEncoder(ensure_ascii=False).encode, MIB  # The samples of a soak make long lines.
    with path.open("wb") as file:
        for row in rows:
            # A driver's message may hold bytes that are not UTF-8, which DuckDB would refuse for ever.
            longest = max(longest, file.write(encode(row).encode(errors="replace") + b"\n"))
    kinds = ", ".join(f"{quote(name)}: {quote(kind)}" for name, kind in columns.items())
    return (
        f"read_json({quote(str(path))}, format = 'newline_delimited', hive_partitioning = false,"
        f" maximum_object_size = {longest}, columns = {{{kinds}}})"
    )


def _same_rows(connection: duckdb.DuckDBPyConnection, ours: Path, stored: Path) -> bool:
    # Rows, not bytes: another version may have written the stored file.
    query = "from read_parquet(?, union_by_name = true, hive_partitioning = false, filename = 'file')"
    try:
        rows = connection.execute(query, [[str(ours), str(stored)]]).fetchall()
    except duckdb.Error:
        return False
    # As text, since NaN differs from itself.
    expected, found = ([repr(row[:-1]) for row in rows if row[-1] == str(path)] for path in (ours, stored))
    return expected == found
