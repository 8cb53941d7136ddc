import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from peakflow.errors import PeakflowError
from peakflow.measure.lock import machine_lock

HOLDER = """
import os, sys
from peakflow.measure import lock
import filelock  # while this user can still read Python's files

os.umask(0o077)
os.setgid(int(sys.argv[1]))
os.setuid(int(sys.argv[1]))
with lock.machine_lock(lambda _: print("waiting", flush=True)):
    print("held", flush=True)
    sys.stdin.read()
"""


def hold_as(user):
    command = [sys.executable, "-c", HOLDER, str(user)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as two users")
def test_a_second_user_waits_and_gets_the_lock_when_the_first_is_killed(monkeypatch):
    with TemporaryDirectory(dir="/tmp") as shared:
        Path(shared).chmod(0o1777)
        monkeypatch.setenv("PEAKFLOW_LOCK", f"{shared}/peakflow.lock")
        with hold_as(50001) as first:
            assert first.stdout.readline() == "held\n"
            with hold_as(50002) as second:
                waited = second.stdout.readline()
                first.kill()
                assert [waited, second.stdout.readline()] == ["waiting\n", "held\n"]
        assert second.returncode == 0


def test_a_lock_that_cannot_be_made_names_its_setting(tmp_path, monkeypatch):
    monkeypatch.setenv("PEAKFLOW_LOCK", str(tmp_path / "absent/lock"))
    with pytest.raises(PeakflowError, match="PEAKFLOW_LOCK"), machine_lock():
        pass
