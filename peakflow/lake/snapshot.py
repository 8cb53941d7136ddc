"""What a lake holds at one moment, and the fewest files that give each of its rows exactly once."""

import glob
import logging
import math
import time
from collections.abc import Iterable
from contextlib import suppress

import duckdb

from peakflow.errors import PeakflowError
from peakflow.lake.engine import fetch
from peakflow.lake.index import Index, Pack
from peakflow.lake.location import File, Lake
from peakflow.lake.mirror import local_paths
from peakflow.lake.schema import RETRACT
from peakflow.lake.validation import find_faults
from peakflow.lake.views import quote_all, read_files
from peakflow.units import MIB

# Up to this size a reader decodes files that have no checksum. Beyond it, it checks only their footers.
_MOST_DECODED = 16 * MIB
# A query may need only a small part of the packs, so the checksums of larger ones are left to the packer.
_MOST_PACKS_SUMMED = 64 * MIB
# Each loose run costs a query some milliseconds. Publishing never leaves nearly so many.
WARN_ABOVE_LOOSE_RUNS = 200

Checked = dict[tuple[str, File], bool]  # whether each file was valid

log = logging.getLogger(__name__)


class Snapshot:
    """Bad files are left out and named in a warning. Snapshots that share `checked` check and name a file once."""

    def __init__(self, lake: Lake, connection: duckdb.DuckDBPyConnection, checked: Checked | None = None) -> None:
        self._lake = lake
        self._connection = connection
        self._checked = {} if checked is None else checked
        # The index first: whatever it names was there before it, and so is in the listings.
        self.index = Index.read(lake)
        runs, notes = _parquet(lake.files("runs")), _parquet(lake.files("notes"))
        self.pack_folder: dict[str, File] = {}
        with suppress(PeakflowError):  # The runs are enough.
            self.pack_folder = lake.files("packs")
        self.files = runs | notes | self.pack_folder
        self._sizes = {name: file.size for name, file in self.files.items()}
        self.notes = self.valid(notes)
        self.retractions = {name: notes[name].size for name in self.notes if name.startswith(f"notes/{RETRACT}/")}
        self.packs = [pack for pack in self.index.packs if pack.is_current(self._sizes)]
        self.loose = set(runs).difference(*(pack.holds for pack in self.packs))  # in no pack, valid or not

    def warn_if_slow(self) -> None:
        if len(self.loose) > WARN_ABOVE_LOOSE_RUNS:
            advice = "the next run or import packs them, if it may write to packs/"
            log.warning("peakflow: reading is slow, since %d runs are in no pack: %s", len(self.loose), advice)

    def newest(self) -> Pack | None:
        """The index's file of newest rows, if it is up to date."""
        newest = self.index.newest
        if not newest or not newest.is_current(self._sizes):
            return None
        is_complete = newest.holds == self.retractions and len(self.packs) == len(self.index.packs)
        return newest if is_complete and not self._may_hide_rows(newest) else None

    def _may_hide_rows(self, newest: Pack) -> bool:
        """Whether a row from the future has taken the place of older ones, which outrank it.

        Release 0.2.1 packs so, and so does a node whose own clock is ahead.
        """
        now, whole_after = time.time(), math.inf if self.index.whole_after is None else self.index.whole_after
        if whole_after <= now:
            return False
        rows = read_files(quote_all(self.paths([newest.name])))
        query = f"select 1 from {rows} where measured_at > to_timestamp($now) and epoch(measured_at) <= $end limit 1"
        try:
            return bool(fetch(self._connection, query, {"now": now, "end": whole_after}))
        except duckdb.Error:
            return True

    def file_list(self, name: str) -> list[str]:
        """The paths of one of `views.FILE_LISTS`."""
        if name == "notes":
            return self.paths(self.notes)
        if name == "recent" and (newest := self.newest()) and self.is_valid(newest):
            packs = [newest]
        else:
            self.drop_damaged_packs()
            packs = self.packs
        return self.paths([*(pack.name for pack in packs), *self.valid(self.loose)])

    def is_valid(self, pack: Pack) -> bool:
        return bool(self.valid([pack.name], decode=pack.size <= _MOST_DECODED))

    def drop_damaged_packs(self, decode: bool | None = None) -> None:
        valid = self.valid([pack.name for pack in self.packs], decode)
        self.loose.update(*(pack.holds for pack in self.packs if pack.name not in valid))
        self.packs = [pack for pack in self.packs if pack.name in valid]

    def paths(self, names: Iterable[str]) -> list[str]:
        """Escaped, since DuckDB takes every path for a glob."""
        return [glob.escape(path) for path in local_paths(self._lake, {x: self.files[x] for x in names}).values()]

    def size(self, names: Iterable[str]) -> int:
        return sum(self._sizes[name] for name in names)

    def valid(self, names: Iterable[str], decode: bool | None = None) -> list[str]:
        """The valid files among these, sorted. With `decode` None, their sizes decide how far they are checked."""
        keys = {name: (name, self.files[name]) for name in sorted(names)}
        # An earlier check may have seen only the footer, which cannot replace decoding.
        due = [name for name, key in keys.items() if key not in self._checked or (decode and self._checked[key])]
        checksums = decode is not None or self.size(self.pack_folder.keys() & due) <= _MOST_PACKS_SUMMED
        if decode is None:
            decode = self.size(due) <= _MOST_DECODED
        faults = {name: "peakflow did not name it" for name in due if "\\" in name or not name.isprintable()}
        paths = local_paths(self._lake, {name: self.files[name] for name in due if name not in faults})
        faults |= find_faults(self._connection, paths, decode, checksums)
        for name, fault in faults.items():
            log.warning("peakflow: skipping %r in the lake %s: %s", name, self._lake.url, repr(fault)[1:-1])
        self._checked |= {keys[name]: name not in faults for name in due}
        return [name for name, key in keys.items() if self._checked[key]]


def _parquet(files: dict[str, File]) -> dict[str, File]:
    return {name: file for name, file in files.items() if name.endswith(".parquet") and name.count("/") == 2}
