"""Packs: sorted copies of many runs in few files. They only make reading quick, and can be deleted."""

import glob
import logging
import os
import re
import time
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from pathlib import Path

import duckdb

from peakflow.errors import PeakflowError, first_line
from peakflow.lake import checksum, views
from peakflow.lake.engine import open_duckdb, write_parquet
from peakflow.lake.index import Index, Pack
from peakflow.lake.location import Lake
from peakflow.lake.snapshot import Snapshot, spare_of
from peakflow.system.locks import lock_file
from peakflow.system.scratch import remove_leftovers, scratch_folder
from peakflow.units import MIB

# Each loose run costs every reader a few milliseconds.
MOST_LOOSE_RUNS = 15
_MOST_LOOSE_BYTES = 8 * MIB
# In bytes of runs. It bounds the memory and the time that one publication can cost.
_FULL_PACK = 64 * MIB
# How long a query may go on reading a pack that has been replaced.
_GRACE_S = 3600
_OURS = re.compile(r"packs/((rows|newest)-[0-9a-f]{16}|notes/.+)\.parquet")
# As they are named at a URL, and by release 0.2.1.
_DRAFT = re.compile(
    r"(.*/)?(([0-9]{8}T[0-9]{6}Z[\w-]*|latest|(rows|newest)-\w+)\.(parquet|html)|index\.json|init\.sql)(\.\w{8})?\.tmp"
)

log = logging.getLogger(__name__)


def refresh(lake: Lake) -> None:
    """Pack the loose runs if there are many. A failure is only a warning, since no answer depends on packs."""
    try:
        if not lake.exists():
            return
        with suppress(PeakflowError):  # A user may be allowed to write to runs/ only.
            lake.write_init_file()
        with _lock(lake), open_duckdb() as connection, scratch_folder() as scratch:
            _Packer(lake, connection, scratch).run()
    except BlockingIOError:
        pass  # Another process is packing.
    except (PeakflowError, OSError, duckdb.Error) as error:
        log.warning("peakflow: packs of %s were not updated, so queries may be slow: %s", lake.url, first_line(error))


def _lock(lake: Lake) -> AbstractContextManager[object]:
    """It only saves work, so packing goes on where there are no locks. If packers race, the last index is kept."""
    if lake.is_local:
        lake.add_folder("packs")
        try:
            return lock_file(Path(lake.url, "packs/lock"), wait=False)
        except BlockingIOError:
            raise
        except OSError:
            pass
    return nullcontext()


class _Packer:
    def __init__(self, lake: Lake, connection: duckdb.DuckDBPyConnection, scratch: Path) -> None:
        self._lake = lake
        self._connection = connection
        self._scratch = scratch
        self._snapshot = Snapshot(lake, connection)
        self._made: dict[str, str] = {}
        self._sums = dict(self._snapshot.index.block_sums)

    def run(self) -> None:
        snapshot = self._snapshot
        index = replace(snapshot.index, unused_since={})
        self._connection.execute(views.foundation())
        if self._is_due():
            self._connection.execute("set memory_limit = '2GiB'; set enable_external_file_cache = false")
            self._connection.execute(views.definitions(["latest", "results"]))
            # By a clock that says 1970, all history is still to come, and would go into the file of newest rows.
            if self._connection.execute("select lake.is_misdated(now(), 'peakflow')").fetchall() == [(True,)]:
                raise PeakflowError("this machine's clock is wrong")
            try:
                index = self._repack(decode=False)
            except duckdb.Error:
                index = self._repack(decode=True)
        self._add_spares()
        self._remove_unused(index)
        if index != snapshot.index:
            index.write(self._lake)

    def _is_due(self) -> bool:
        snapshot = self._snapshot
        loose = snapshot.loose
        newest = snapshot.newest()
        if snapshot.index.packs and (not newest or self._lacking_sums(snapshot.packs)):
            return True
        # Bad files stay loose for ever, and must not make every publication pack.
        if self._are_many(loose) and (len(loose) > 100 or self._are_many(snapshot.valid(loose))):
            return True
        return bool(newest and self._has_late_failures(snapshot.paths(snapshot.valid(loose)), newest))

    def _are_many(self, runs: Collection[str]) -> bool:
        return len(runs) > MOST_LOOSE_RUNS or self._snapshot.size(runs) > _MOST_LOOSE_BYTES

    def _repack(self, decode: bool) -> Index:
        """With `decode`, every file is checked in full first, to find the one that made the last try fail."""
        snapshot = self._snapshot
        if decode or self._lake.is_local:  # Elsewhere it would fetch every pack.
            snapshot.drop_damaged_packs()
        newest = None if decode else snapshot.newest()
        if not newest:  # Rewriting a damaged file would give its rows a good checksum.
            snapshot.drop_damaged_packs()
        packs, added = list(snapshot.packs), []
        for batch in self._batches():
            if runs := snapshot.valid(batch, decode=decode or snapshot.size(batch) <= 2 * _MOST_LOOSE_BYTES):
                holds = {name: snapshot.files[name].size for name in runs}
                sources = snapshot.paths(runs)
                # Merging only with packs of a similar size rewrites each row a few times, not every night.
                for small in sorted(packs, key=_run_bytes):
                    run_bytes = sum(holds.values())
                    if _run_bytes(small) <= min(2 * run_bytes, _FULL_PACK - run_bytes) and (
                        small in added or snapshot.is_valid(small)
                    ):
                        packs.remove(small)
                        holds |= small.holds
                        sources += self._paths([small])
                rows = f"from lake.read_rows({views.quote_all(sources)}) order by benchmark, machine, series"
                added.append(self._write("rows", rows, holds))
                packs.append(added[-1])
        if not packs:
            return Index()
        self._point_at([newest, *added] if newest else packs)
        # For a failure that is published late, only the whole history tells which card was in the slot.
        is_late = newest and self._has_late_failures(self._paths(added), newest)
        if is_late and all(one in added or snapshot.is_valid(one) for one in packs):
            self._point_at(packs)
        now = int(time.time())
        rows = views.sql_text("queries/lake/newest_rows").format(now=now)
        for name in self._lacking_sums(packs):
            self._sums[name] = checksum.block_sums(self._lake.read(name) or b"")
        sums = {pack.name: self._sums[pack.name] for pack in packs if pack.name in self._sums}
        return Index(packs, self._write("newest", rows, snapshot.retractions), complete_after=now, block_sums=sums)

    def _point_at(self, packs: list[Pack]) -> None:
        lists = {"history": self._paths(packs), "notes": self._snapshot.file_list("notes")}
        self._connection.execute(views.pointing_at({name: views.quote_all(paths) for name, paths in lists.items()}))

    def _has_late_failures(self, paths: list[str], newest: Pack) -> bool:
        if not paths:
            return False
        rows, kept = views.quote_all(paths), views.quote_all(self._paths([newest]))
        query = views.sql_text("queries/lake/late_failures").format(rows=rows, newest=kept)
        return self._connection.execute(query).fetchall() != [(0,)]

    def _lacking_sums(self, packs: list[Pack]) -> list[str]:
        """Not in a remote lake, where the sums would be worth less than fetching every pack costs."""
        return [pack.name for pack in packs if pack.name not in self._sums and self._lake.is_local]

    def _add_spares(self) -> None:
        """For the notes that release 0.2.1 wrote, and after packs/ was deleted."""
        for name, source in self._snapshot.notes.items():
            if spare_of(name) not in self._snapshot.files and (content := self._lake.read(source)):
                self._lake.write(spare_of(name), content)

    def _batches(self) -> Iterator[list[str]]:
        batch: list[str] = []
        run_bytes = 0
        for name in sorted(self._snapshot.loose):
            size = self._snapshot.files[name].size
            if batch and run_bytes + size > _FULL_PACK:
                yield batch
                batch, run_bytes = [], 0
            batch.append(name)
            run_bytes += size
        yield batch

    def _write(self, kind: str, query: str, holds: dict[str, int]) -> Pack:
        name = f"packs/{kind}-{os.urandom(8).hex()}.parquet"
        path = self._scratch / Path(name).name
        write_parquet(self._connection, query, path, "row_group_size 65536")
        content = path.read_bytes()
        self._lake.write(name, content)
        self._sums[name] = checksum.block_sums(content)
        if self._lake.is_local:
            path.unlink()
            path = Path(self._lake.url, name)
        self._made[name] = glob.escape(str(path))
        return Pack(name, len(content), holds)

    def _paths(self, packs: list[Pack]) -> list[str]:
        return [self._made.get(pack.name) or self._snapshot.paths([pack.name])[0] for pack in packs]

    def _remove_unused(self, index: Index) -> None:
        """Remove what has long been unused: replaced packs, and what writers that were killed or lost a race left."""
        used = {pack.name for pack in (*index.packs, index.newest) if pack}
        used.update(map(spare_of, self._snapshot.notes))
        unused = list(filter(_OURS.fullmatch, self._snapshot.pack_folder.keys() - used))
        drafts = self._snapshot.drafts()
        if self._lake.is_local:
            for folder in {"", "reports", *(name.rpartition("/")[0] for name in drafts)}:
                remove_leftovers(Path(self._lake.url, folder), also=_DRAFT)
        elif not self._lake.is_s3:
            unused += filter(_DRAFT.fullmatch, [*drafts, *self._lake.files("reports")])
        for name in unused:
            index.unused_since[name] = self._snapshot.index.unused_since.get(name, time.time())
            if time.time() - index.unused_since[name] > _GRACE_S:
                with suppress(PeakflowError):  # The right to delete is not needed to publish.
                    self._lake.remove(name)
                    del index.unused_since[name]


def _run_bytes(pack: Pack) -> int:
    return sum(pack.holds.values())
