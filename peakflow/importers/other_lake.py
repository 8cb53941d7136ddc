"""Copies the runs and notes of another peakflow lake, for nodes that share no storage."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

import duckdb

from peakflow.importers.adding import Adder
from peakflow.importers.parquet_size import require_modest
from peakflow.importers.parsing import Unreadable
from peakflow.lake.validation import find_faults

PARTS = ("runs", "notes", "packs", "init.sql", "import.lock", "report.html")  # of a lake's folder
_RUN_ID = re.compile(r"([0-9]{4})([0-9]{2})[0-9]{2}T[0-9]{6}Z-[\w-]+")


def is_lake(folder: Path) -> bool:
    """Anyone may have a folder named runs."""
    return any(folder.glob("runs/[0-9][0-9][0-9][0-9]-[0-9][0-9]/*.parquet"))


def files_of(folder: Path) -> dict[str, Path]:
    """By their names in a lake. Packs stay behind, since each lake makes its own."""
    found = [*sorted(folder.glob("runs/*/*.parquet")), *sorted(folder.glob("notes/*/*.parquet"))]
    return {str(path.relative_to(folder)): path for path in found}


def single_run(path: Path) -> dict[str, Path]:
    """A run's file that was copied out of its lake is known by its name. Under another, it is a plain table."""
    run = _RUN_ID.fullmatch(path.stem)
    return {f"runs/{run[1]}-{run[2]}/{path.stem}.parquet": path} if run and path.suffix == ".parquet" else {}


def copy(adder: Adder, files: Mapping[str, Path]) -> Iterator[tuple[Path, int | str]]:
    """Each run that the lake lacked with the number of rows that it added, and each bad file with its fault."""
    for folder in ("runs/", "notes/"):
        fresh = {
            name: path
            for name, path in files.items()
            if name.startswith(folder) and name not in adder.names and path.stem not in adder.run_ids
        }
        faults = {name: fault for name, path in fresh.items() if (fault := _size_fault(adder, path))}
        paths = {name: str(path.absolute()) for name, path in fresh.items() if name not in faults}
        faults |= find_faults(adder.connection, paths, decode=True)
        for name, path in fresh.items():
            if name in faults:
                yield path, faults[name]
            elif folder == "runs/":
                yield path, adder.add_run(path, name)
            else:
                adder.add_file(name, path.read_bytes())


def _size_fault(adder: Adder, path: Path) -> str | None:
    """Once copied, such a file would be unpacked by every query of the lake."""
    try:
        require_modest(adder.connection, path)
    except Unreadable as error:
        return str(error)
    except (OSError, UnicodeError, duckdb.Error):
        pass  # `find_faults` says what is wrong with it.
    return None
