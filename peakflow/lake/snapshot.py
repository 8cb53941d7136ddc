"""What a lake holds at one moment, and the fewest files that give each of its rows exactly once."""

import logging
from collections.abc import Iterable, Mapping
from contextlib import suppress

import duckdb

from peakflow.errors import PeakflowError
from peakflow.lake.index import Index, Pack
from peakflow.lake.location import File, Lake
from peakflow.lake.mirror import readable_paths
from peakflow.lake.schema import COLUMNS, NOTE_COLUMNS, RETRACT
from peakflow.lake.soundness import find_faults
from peakflow.units import MIB

# Up to here a reader decodes files that have no checksum, and beyond it trusts their footers.
_MOST_READ_THROUGH = 16 * MIB
# A query may need only a sliver of the packs, so larger ones are left for the packer to verify.
_MOST_PACKS_SUMMED = 64 * MIB
# Each costs a query some milliseconds, and publishing never leaves nearly so many.
MOST_LOOSE_UNREMARKED = 200

Verdicts = dict[tuple[str, File], bool]

log = logging.getLogger(__name__)


class Snapshot:
    """Unfit files are left out, and named in a warning. `verdicts` spares a later snapshot doing that again."""

    def __init__(self, lake: Lake, connection: duckdb.DuckDBPyConnection, verdicts: Verdicts | None = None) -> None:
        self._lake = lake
        self._connection = connection
        self._verdicts = {} if verdicts is None else verdicts
        # The index first: whatever it names was there before it, and so is in the listings.
        self.index = Index.read(lake)
        runs, notes = _parquet(lake.files("runs")), _parquet(lake.files("notes"))
        self.pack_folder: dict[str, File] = {}
        with suppress(PeakflowError):  # The runs will do.
            self.pack_folder = lake.files("packs")
        self.files = runs | notes | self.pack_folder
        self.notes = self.sound(notes, columns=NOTE_COLUMNS)
        self.retractions = {name: notes[name].size for name in self.notes if name.startswith(f"notes/{RETRACT}/")}
        self._unpacked = {name: file.size for name, file in runs.items()}
        self.packs = [pack for pack in self.index.packs if self._claim(pack)]

    def loose(self) -> list[str]:
        """The runs that are in no pack, fit or not."""
        return sorted(self._unpacked)

    def warn_if_slow(self) -> None:
        if len(self._unpacked) > MOST_LOOSE_UNREMARKED:
            advice = "the next run or import packs them, if it may write to packs/"
            log.warning("peakflow: reading is slow, since %d runs are in no pack: %s", len(self._unpacked), advice)

    def newest(self) -> Pack | None:
        """The index's file of newest rows, if it is still true."""
        newest = self.index.newest
        holds = newest and self._is_whole(newest) and newest.holds == self.retractions
        return newest if holds and len(self.packs) == len(self.index.packs) else None

    def file_list(self, name: str) -> list[str]:
        """The paths of one of `views.FILE_LISTS`."""
        if name == "notes":
            return self.paths(self.notes)
        if name == "recent" and (newest := self.newest()) and self.is_sound(newest):
            packs = [newest]
        else:
            self.drop_damaged_packs()
            packs = self.packs
        return self.paths([*(pack.name for pack in packs), *self.sound(self.loose())])

    def is_sound(self, pack: Pack) -> bool:
        return bool(self.sound([pack.name], thorough=pack.size <= _MOST_READ_THROUGH))

    def drop_damaged_packs(self, thorough: bool | None = None) -> None:
        sound = self.sound([pack.name for pack in self.packs], thorough)
        for pack in self.packs:
            if pack.name not in sound:
                self._unpacked |= pack.holds
        self.packs = [pack for pack in self.packs if pack.name in sound]

    def paths(self, names: Iterable[str]) -> list[str]:
        return list(readable_paths(self._lake, {name: self.files[name] for name in names}).values())

    def size(self, names: Iterable[str]) -> int:
        return sum(self.files[name].size for name in names)

    def sound(
        self, names: Iterable[str], thorough: bool | None = None, columns: Mapping[str, str] = COLUMNS
    ) -> list[str]:
        keys = {name: (name, self.files[name]) for name in sorted(names)}
        # A verdict on a footer does not answer a demand for a thorough one.
        unknown = [name for name, key in keys.items() if self._verdicts.get(key) in (None, thorough or None)]
        packs = [name for name in unknown if name in self.pack_folder]
        checksums = thorough is not None or self.size(packs) <= _MOST_PACKS_SUMMED
        if thorough is None:
            thorough = self.size(unknown) <= _MOST_READ_THROUGH
        plain = [name for name in unknown if name.isprintable() and "\\" not in name]
        faults = dict.fromkeys(set(unknown) - set(plain), "peakflow did not name it")
        paths = dict(zip(plain, self.paths(plain), strict=True))
        faults |= find_faults(self._connection, paths, columns, thorough, checksums)
        for name, fault in faults.items():
            log.warning("peakflow: skipping %r in the lake %s: %s", name, self._lake.url, repr(fault)[1:-1])
        self._verdicts |= {keys[name]: name not in faults for name in unknown}
        return [name for name, key in keys.items() if self._verdicts[key]]

    def _claim(self, pack: Pack) -> bool:
        """A pack counts only while runs/ has each of its runs as it was, and no other pack has given one."""
        if not (self._is_whole(pack) and pack.holds.items() <= self._unpacked.items()):
            return False
        for name in pack.holds:
            del self._unpacked[name]
        return True

    def _is_whole(self, pack: Pack) -> bool:
        return pack.name in self.pack_folder and self.pack_folder[pack.name].size == pack.size


def _parquet(files: dict[str, File]) -> dict[str, File]:
    return {name: file for name, file in files.items() if name.endswith(".parquet") and name.count("/") == 2}
