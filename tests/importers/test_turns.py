"""No row is added twice, whoever else imports and whatever has become of an earlier import's file."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import Mock

import pytest

from peakflow.errors import PeakflowError
from peakflow.importers import importing, turns
from peakflow.importers.importing import import_paths
from peakflow.lake import packs, validation
from peakflow.lake.location import Lake
from tests.support.import_samples import TABLE, clpeak_log
from tests.support.lake_rows import new_lake, query

GROWN = TABLE + TABLE.splitlines()[1].replace("gpu01", "gpu03") + "\n"


@pytest.fixture
def remote(tmp_path, monkeypatch):
    """A lake at a URL, to which each thread is a machine of its own."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(turns.folders, "node_state", lambda: tmp_path / str(threading.get_ident()))
    monkeypatch.setattr(importing, "machine_lock", lambda tell: nullcontext())
    monkeypatch.setattr(turns, "_POLL_S", 0.05)
    return new_lake(f"memory://{tmp_path.name}")


def count(lake):
    return query(lake, "select count(*) from results")[0][0]


def test_overlapping_imports_from_two_machines_add_each_row_once(remote, write, monkeypatch):
    logs = [write(f"elm{index}.log", clpeak_log()) for index in range(3)]
    is_overlapped, arrived = threading.Event(), []

    def run(self, paths, run=importing._Import.run):
        arrived.append(paths)
        if len(arrived) == 2:
            is_overlapped.set()
        assert is_overlapped.wait(60)
        return run(self, paths)

    monkeypatch.setattr(importing._Import, "run", run)
    with ThreadPoolExecutor() as pool:
        both = pool.map(
            lambda some: import_paths(some, remote, tell=lambda _: is_overlapped.set()), (logs[:2], logs[1:])
        )
        assert sorted(outcome.rows for outcome in both) == [2, 4]
    assert (count(remote), remote.files("runs/turns")) == (6, {})


def test_a_killed_imports_turn_ends_even_without_the_right_to_delete(remote, write, monkeypatch):
    remote.write("runs/turns/killed", b"claim")
    monkeypatch.setattr(turns.time, "monotonic", Mock(side_effect=range(0, 10**9, 40)))
    monkeypatch.setattr(Lake, "remove", Mock(side_effect=PeakflowError("refused")))
    told = []
    assert import_paths([write("t.csv", TABLE)], remote, tell=told.append).rows == 2
    assert told == [f"waiting for another machine's import into {remote.url}"]
    assert [file.size for file in remote.files("runs/turns").values()] == [0, 0]


def test_an_import_that_has_lost_its_turn_adds_nothing(remote, write, monkeypatch):
    monkeypatch.setattr(turns, "_GIVEN_UP_S", 0)
    [error] = import_paths([write("t.csv", TABLE)], remote).errors
    assert ("lost its turn" in error, count(remote)) == (True, 0)


def damage(path, monkeypatch):
    path.write_bytes(bytes(path.stat().st_size))


def hide(path, monkeypatch):
    """As a file is to a second user, if the first wrote it for themselves alone."""

    def is_intact(other, is_intact=validation.is_intact):
        if other == path:
            raise PermissionError(13, "Permission denied")
        return is_intact(other)

    monkeypatch.setattr(validation, "is_intact", is_intact)


@pytest.mark.parametrize(("spoil", "is_packed"), [(damage, True), (hide, False)])
def test_an_earlier_import_that_cannot_be_read_is_not_added_again(tmp_path, write, monkeypatch, spoil, is_packed):
    lake = new_lake(tmp_path / "lake")
    monkeypatch.setattr(packs, "MOST_LOOSE_RUNS", 0 if is_packed else 15)
    import_paths([write("t.csv", TABLE)], lake)
    [first] = Path(lake.runs).glob("*/*.parquet")
    spoil(first, monkeypatch)
    if is_packed:
        assert (import_paths([write("t.csv", GROWN)], lake).rows, count(lake)) == (1, 3)
    else:
        with pytest.raises(PeakflowError, match=f"{first.name} cannot be read, so its rows could be added twice"):
            import_paths([write("t.csv", GROWN)], lake)
        first.unlink()
        assert (import_paths([write("t.csv", GROWN)], lake).rows, count(lake)) == (3, 3)
