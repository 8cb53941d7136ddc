"""`packs/index.json`: which runs each pack holds. It is replaced whole, so a reader sees one consistent state."""

from __future__ import annotations

import json
from dataclasses import dataclass, field

from peakflow.errors import PeakflowError
from peakflow.lake.location import Lake
from peakflow.lake.schema import FORMAT_KEY, FORMAT_VERSION

INDEX = "packs/index.json"


@dataclass
class Pack:
    name: str
    size: int
    holds: dict[str, int]  # The names and sizes of the files that it was made from.


@dataclass
class Index:
    packs: list[Pack] = field(default_factory=list)
    # The newest row of each series in all `packs`. It `holds` the notes of retraction that it obeyed.
    newest: Pack | None = None
    # Files that no index has named since that time. A reader may still be using them.
    unused_since: dict[str, float] = field(default_factory=dict)

    @classmethod
    def read(cls, lake: Lake) -> Index:
        """An index that is missing, unreadable, damaged or of another format is an empty one."""

        def pack(name: str, size: int, holds: dict[str, int]) -> Pack:
            return Pack(str(name), int(size), dict(holds))

        try:
            stored = json.loads(lake.read(INDEX) or b"")
            if stored[FORMAT_KEY] == FORMAT_VERSION:
                return cls(
                    [pack(**one) for one in stored["packs"]],
                    pack(**stored["newest"]) if stored["newest"] else None,
                    {name: float(since) for name, since in dict(stored["unused_since"]).items()},
                )
        except (PeakflowError, LookupError, TypeError, ValueError):
            pass
        return cls()

    def write(self, lake: Lake) -> None:
        lake.write(INDEX, json.dumps({FORMAT_KEY: FORMAT_VERSION, **vars(self)}, default=vars).encode())
