import fcntl
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from peakflow.system.locks import lock_file


def test_it_excludes_a_plain_flock_as_older_releases_take_it(tmp_path):
    path = tmp_path / "lock"
    with lock_file(path), path.open() as older, pytest.raises(BlockingIOError):
        fcntl.flock(older, fcntl.LOCK_EX | fcntl.LOCK_NB)
    with path.open() as older:
        fcntl.flock(older, fcntl.LOCK_EX | fcntl.LOCK_NB)
        with pytest.raises(BlockingIOError):
            lock_file(path, wait=False)
        with lock_file(path, on_wait=older.close):
            assert older.closed
    assert path.stat().st_mode & 0o777 == 0o666


def test_a_link_is_not_followed(tmp_path):
    (tmp_path / "lock").symlink_to(tmp_path / "target")
    with pytest.raises(OSError, match="symbolic links"):
        lock_file(tmp_path / "lock")
    assert not (tmp_path / "target").exists()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as two users")
@pytest.mark.parametrize("mode", [0o644, 0o666])
def test_another_users_file_in_a_sticky_folder_can_be_locked(mode):
    code = "import os, sys, filelock, peakflow.system.locks as locks; os.setuid(50002); locks.lock_file(sys.argv[1])"
    with TemporaryDirectory(dir="/tmp") as shared:
        Path(shared).chmod(0o1777)
        (path := Path(shared, "lock")).touch()
        path.chmod(mode)
        os.chown(path, 50001, 50001)
        assert subprocess.run([sys.executable, "-c", code, path]).returncode == 0
