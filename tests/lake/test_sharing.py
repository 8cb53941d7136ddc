"""Whoever writes to a lake, and under whatever umask, its other users can read it and write to it."""

import os
from pathlib import Path

import pytest

from peakflow.lake import packs
from peakflow.lake.notes import add_note
from tests.support.lake_rows import new_lake, publish, row


@pytest.fixture(autouse=True)
def strict_umask():
    before = os.umask(0o077)
    yield
    os.umask(before)


def test_all_that_is_written_takes_after_the_shared_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(packs, "MOST_LOOSE_RUNS", 0)
    (share := tmp_path / "share").mkdir()
    owner = (4242, 4343) if os.geteuid() == 0 else (os.geteuid(), os.getegid())
    os.chown(share, *owner)
    share.chmod(0o770)
    lake = new_lake(share / "gpus/lake")
    add_note(lake, "retract", publish(lake, row()), "hot")
    lake.write("reports/latest.html", b"")
    written = [path for path in share.rglob("*") if path.name != "lock"]
    assert {path.name for path in Path(lake.url).iterdir()} == {"init.sql", "notes", "packs", "reports", "runs"}
    assert {(path.is_dir(), path.stat().st_mode & 0o7777) for path in written} == {(True, 0o770), (False, 0o640)}
    assert {(path.stat().st_uid, path.stat().st_gid) for path in written} == {owner}


@pytest.mark.parametrize("mode", [0o755, 0o1777])
def test_a_lake_in_a_folder_of_ones_own_or_of_everyone_stays_private(tmp_path, mode):
    (above := tmp_path / "above").mkdir()
    above.chmod(mode)
    new_lake(above / "lake")
    assert {path.stat().st_mode & 0o077 for path in above.rglob("*")} == {0}
