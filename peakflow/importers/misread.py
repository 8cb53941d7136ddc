"""Finds the logs that release 0.2 imported in another way than they are read now.

Their rows have other keys, so they would be added beside the old ones. The numbers are the same, and give them away.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from peakflow.importers.known_logs import END
from peakflow.importers.machine_names import place_of

Reading = tuple[str, float]  # a benchmark and its number


@dataclass
class _Imported:
    """What one run has of one file."""

    last_keys: set[str] = field(default_factory=set)
    readings: Counter[Reading] = field(default_factory=Counter)


class EarlyImports:
    def __init__(self, rows: Iterable[tuple[str, str, str, str, float | None]]) -> None:
        """Each row that release 0.2 took from a log: its file, run, key, benchmark and number."""
        self._imports: dict[tuple[str, ...], dict[tuple[str, str], _Imported]] = defaultdict(
            lambda: defaultdict(_Imported)
        )
        for file, run_id, key, benchmark, number in rows:
            imported = self._imports[place_of(file)][run_id, file]
            imported.last_keys.update([key.removesuffix(END)] if key.endswith(END) else [])
            imported.readings.update([] if number is None else [(benchmark, number)])

    def run_that_misread(self, file: str, keys: set[str], readings: Counter[Reading]) -> str | None:
        """The run whose numbers from this file are all still in it, though it no longer leads to that run's keys."""
        for (run_id, _), imported in sorted(self._imports.get(place_of(file), {}).items()):
            if imported.readings and imported.readings <= readings and not imported.last_keys & keys:
                return run_id
        return None


def advice(run_id: str) -> str:
    return (
        "an earlier release read this file in another way, so its rows would be added twice:"
        f" `peakflow retract {run_id}`, then import all files of that run with --again"
    )
