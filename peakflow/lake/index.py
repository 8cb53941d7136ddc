"""`packs/index.json`: which runs each pack holds. It is replaced whole, so a reader sees one consistent state."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, field

from peakflow.errors import PeakflowError
from peakflow.lake import checksum
from peakflow.lake.location import Lake
from peakflow.lake.schema import FORMAT_KEY, FORMAT_VERSION, Row

_INDEX = "packs/index.json"


@dataclass
class Pack:
    name: str
    size: int
    holds: dict[str, int]  # The names and sizes of the files that it was made from.

    def is_current(self, sizes: dict[str, int]) -> bool:
        """Whether the lake still has the pack, and each file that it was made from, with the same size.

        init.sql must ask the same in SQL. Running that SQL here would slow each command on a large lake by a tenth.
        """
        return sizes.get(self.name) == self.size and self.holds.items() <= sizes.items()


@dataclass
class Index:
    packs: list[Pack] = field(default_factory=list)
    # The rows of all `packs` that tell the present. Its `holds` are the retraction notes that were applied to it.
    newest: Pack | None = None
    # `newest` also has every row dated after this Unix time. Release 0.2.1 leaves this unset.
    # It is no field of the pack, since that release would then ignore the whole index.
    complete_after: int | None = None
    # Files that no index has named since that time. A reader may still be using them.
    unused_since: dict[str, float] = field(default_factory=dict)
    # By a pack's name, for queries that read little of it. Release 0.2.1 drops these, and the next packer adds them.
    block_sums: dict[str, str] = field(default_factory=dict)

    @classmethod
    def read(cls, lake: Lake) -> Index:
        """An index that is missing, damaged or of another format is an empty one. Unknown keys are ignored."""

        def pack(one: Row) -> Pack:
            return Pack(str(one["name"]), int(one["size"]), {run: int(size) for run, size in one["holds"].items()})

        with suppress(PeakflowError, AttributeError, LookupError, OverflowError, TypeError, ValueError):
            stored = checksum.read_json(lake.read(_INDEX) or b"")
            if stored[FORMAT_KEY] == FORMAT_VERSION:
                unused_since = {name: float(since) for name, since in stored["unused_since"].items()}
                newest = pack(stored["newest"]) if stored["newest"] else None
                after = stored.get("complete_after")
                packs = [pack(one) for one in stored["packs"]]
                runs = [run for one in packs for run in one.holds]
                if len(runs) == len(set(runs)):  # A run in two packs would count twice.
                    sums = {name: str(one) for name, one in stored.get("block_sums", {}).items()}
                    return cls(packs, newest, None if after is None else int(after), unused_since, sums)
        return cls()

    def write(self, lake: Lake) -> None:
        lake.write(_INDEX, checksum.sealed_json({FORMAT_KEY: FORMAT_VERSION, **vars(self)}))
