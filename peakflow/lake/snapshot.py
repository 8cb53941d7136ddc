"""What a lake holds at one moment, and the fewest files that give each of its rows exactly once."""

import glob
import logging
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

import duckdb

from peakflow.errors import PeakflowError
from peakflow.lake.checksum import is_intact
from peakflow.lake.copies import is_usual, repeated_runs
from peakflow.lake.engine import fetch
from peakflow.lake.index import Index, Pack
from peakflow.lake.location import File, Lake
from peakflow.lake.mirror import forget, local_paths
from peakflow.lake.schema import RETRACT
from peakflow.lake.validation import FOREIGN, find_faults
from peakflow.lake.views import quote_all, read_files, sql_text
from peakflow.units import MIB

# Up to this size a reader decodes files that have no checksum. Beyond it, it checks only their footers.
_MOST_DECODED = 16 * MIB
# Up to this size, verifying all packs takes no longer than loading the code that verifies only what is read.
_MOST_VERIFIED_AHEAD = 96 * MIB
# Each loose run costs a query some milliseconds. Publishing never leaves nearly so many.
WARN_ABOVE_LOOSE_RUNS = 200
_SKIPPING = "peakflow: skipping %r in the lake %s: %s"

Checked = dict[tuple[str, File], str | None]  # the fault of each file that has one

log = logging.getLogger(__name__)


class Snapshot:
    """Bad files are left out and named in a warning. Snapshots that share `checked` check and name a file once."""

    def __init__(self, lake: Lake, connection: duckdb.DuckDBPyConnection, checked: Checked | None = None) -> None:
        self._lake = lake
        self._connection = connection
        self._checked = {} if checked is None else checked
        self._urls: list[str] = []  # of the packs, if they are verified as they are read
        # The index first: whatever it names was there before it, and so is in the listings.
        self.index = Index.read(lake)
        self._listings = lake.files("runs"), lake.files("notes")
        runs, notes = map(_parquet, self._listings)
        self.pack_folder: dict[str, File] = {}
        with suppress(PeakflowError):  # The runs are enough.
            self.pack_folder = lake.files("packs")
        self.files = runs | notes | self.pack_folder
        self._sizes = {name: file.size for name, file in self.files.items()}
        self.notes = self._whole_notes(notes)  # For each note, the file to read.
        self.retractions = {name: notes[name].size for name in self.notes if name.startswith(f"notes/{RETRACT}/")}
        self._lost_notes = notes.keys() - self.notes.keys()
        self._leave_out_copies(runs)
        self.packs = [pack for pack in self.index.packs if pack.is_current(self._sizes)]
        self.loose = runs.keys() & self._sizes.keys()  # in no pack, valid or not
        self.loose.difference_update(*(pack.holds for pack in self.packs))

    def _whole_notes(self, notes: Iterable[str]) -> dict[str, str]:
        whole = {name: name for name in self.valid(notes)}
        for name in sorted(set(notes) - whole.keys()):
            if (spare := spare_of(name)) in self.files and not self._faults({name: spare}, decode=True):
                whole[name] = spare
                self._warn_once(spare, "peakflow: reading %r in its place: copy it over the note to repair that", spare)
        return whole

    def _leave_out_copies(self, runs: Mapping[str, File]) -> None:
        """A pack that release 0.2.1 made from a copy is then no longer current."""
        for same in repeated_runs(runs, self._run_ids):
            kept = next((name for name in same if self.valid([name])), same[0])
            for name in same:
                if name != kept:
                    self._skip(name, f"{kept} holds the same run")

    def _run_ids(self, names: list[str]) -> dict[str, str]:
        found = {}
        for name, path in zip(valid := self.valid(names), self.paths(valid), strict=True):
            query = sql_text("queries/lake/run_of").format(rows=read_files(quote_all([path])))
            try:
                [run] = fetch(self._connection, query)
            except (duckdb.Error, UnicodeError):
                run = {"run_id": None}
            if run["run_id"] is None:
                self._skip(name, "it is not the file of one run")
            else:
                found[name] = run["run_id"]
        return found

    def _skip(self, name: str, why: str) -> None:
        del self._sizes[name]
        self._warn_once(name, _SKIPPING, name, self._lake.url, repr(why)[1:-1])

    def _warn_once(self, name: str, *message: str) -> None:
        if (key := (f"warned of {name}", self.files[name])) not in self._checked:
            self._checked[key] = None
            log.warning(*message)

    def lost(self) -> list[str]:
        """The runs and notes that no answer has, since their files are damaged or unreadable."""
        self.valid(self.loose)
        faults = {name: self._checked[name, self.files[name]] for name in {*self.loose, *self._lost_notes}}
        return sorted(name for name, fault in faults.items() if fault and (fault != FOREIGN or is_usual(name)))

    def drafts(self) -> list[str]:
        return [name for files in (*self._listings, self.pack_folder) for name in files if name.endswith(".tmp")]

    def damaged(self) -> list[str]:
        """Every file that has been checked and has a fault."""
        return sorted(name for (name, _), fault in self._checked.items() if fault)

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
        return newest if is_complete and self.is_valid(newest) and not self._may_hide_rows(newest) else None

    def _may_hide_rows(self, newest: Pack) -> bool:
        """Whether the file may lack rows that are needed now.

        Release 0.2.1 keeps no history of the slots. A node whose clock is ahead lets a row from the future take the
        place of older ones, which outrank it.
        """
        now, complete_after = time.time(), self.index.complete_after
        if complete_after is None:
            return True
        if complete_after <= now:
            return False
        rows = read_files(quote_all(self.paths([newest.name])))
        query = f"select 1 from {rows} where measured_at > to_timestamp($now) and epoch(measured_at) <= $end limit 1"
        try:
            return bool(fetch(self._connection, query, {"now": now, "end": complete_after}))
        except duckdb.Error:
            return True

    def file_list(self, name: str) -> list[str]:
        """The paths of one of `views.FILE_LISTS`."""
        if name == "notes":
            return self.paths(self.notes.values())
        if name == "recent" and (newest := self.newest()):
            packs = self.paths([newest.name])
        elif self._urls:
            packs = self._urls
        else:
            self.drop_damaged_packs()
            packs = self.paths(pack.name for pack in self.packs)
        return packs + self.paths(self.valid(self.loose))

    def verify_as_read(self) -> None:
        """Leave large packs to be verified as the connection reads them. A query that meets damage then fails."""
        names, sums = [pack.name for pack in self.packs], self.index.block_sums
        if self.size(names) > _MOST_VERIFIED_AHEAD and all(name in sums for name in names):
            from peakflow.lake.verified_reads import Source, VerifiedReads  # Slow to import.

            paths = local_paths(self._lake, {name: self.files[name] for name in names})
            reads = VerifiedReads([Source(paths[name], self._sizes[name], sums[name]) for name in names])
            self._connection.register_filesystem(reads)
            self._urls = reads.urls

    def are_packs_intact(self) -> bool:
        """Of those that `verify_as_read` left unverified. It does not use the connection, which may be busy."""
        paths = local_paths(self._lake, {pack.name: self.files[pack.name] for pack in self.packs if self._urls})
        with suppress(OSError):
            return all(is_intact(Path(path)) for path in paths.values())
        return False

    def is_valid(self, pack: Pack) -> bool:
        return bool(self.valid([pack.name]))

    def drop_damaged_packs(self) -> None:
        valid = self.valid([pack.name for pack in self.packs])
        self.loose.update(*(pack.holds for pack in self.packs if pack.name not in valid))
        self.packs = [pack for pack in self.packs if pack.name in valid]

    def paths(self, names: Iterable[str]) -> list[str]:
        """Escaped, since DuckDB takes every path for a glob."""
        return [glob.escape(path) for path in local_paths(self._lake, {x: self.files[x] for x in names}).values()]

    def size(self, names: Iterable[str]) -> int:
        return sum(self._sizes[name] for name in names)

    def valid(self, names: Iterable[str], decode: bool | None = None) -> list[str]:
        """The valid files among these, sorted. With `decode` None, their sizes decide how far they are checked."""
        keys = {name: (name, self.files[name]) for name in sorted(names) if name in self._sizes}
        # An earlier check may have seen only the footer, which cannot replace decoding.
        due = [name for name, key in keys.items() if key not in self._checked or (decode and not self._checked[key])]
        faults = {name: "peakflow did not name it" for name in due if "\\" in name or not name.isprintable()}
        decode = self.size(due) <= _MOST_DECODED if decode is None else decode
        faults |= self._faults({name: name for name in due if name not in faults}, decode)
        for name, fault in faults.items():
            self._warn_once(name, _SKIPPING, name, self._lake.url, repr(fault)[1:-1])
        self._checked |= {keys[name]: faults.get(name) for name in due}
        return [name for name, key in keys.items() if not self._checked[key]]

    def _faults(self, sources: Mapping[str, str], decode: bool) -> dict[str, str]:
        """`sources` has the file to read for each name."""

        def faults_of(names: Iterable[str]) -> dict[str, str]:
            paths = local_paths(self._lake, {sources[name]: self.files[sources[name]] for name in names})
            return find_faults(self._connection, {name: paths[sources[name]] for name in names}, decode)

        if (faults := faults_of(sources)) and not self._lake.is_local:  # Perhaps only our copy is damaged.
            forget(self._lake, {sources[name]: self.files[sources[name]] for name in faults})
            return faults_of(faults)
        return faults


def spare_of(note: str) -> str:
    """The name of a note's second copy. Losing a retraction would bring bad rows back."""
    return "packs/notes/" + note.removeprefix("notes/").replace("/", "-")


def _parquet(files: dict[str, File]) -> dict[str, File]:
    return {name: file for name, file in files.items() if name.endswith(".parquet") and name.count("/") == 2}
