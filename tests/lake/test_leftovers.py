"""What a kill leaves is removed later. What a running process or the user has is not."""

import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from peakflow.lake import packs
from peakflow.lake.publish import publish_spools
from peakflow.lake.spool_search import spool_folder
from peakflow.system.scratch import scratch_folder
from tests.support.lake_rows import leave_spool, new_lake, row

KILLED = """
import os, sys
from peakflow.lake.location import Lake
from peakflow.lake.publish import publish_spools
from peakflow.lake.spool import Spool

def die_before_renaming(ending, work):
    def hook(event, arguments):
        if event == "os.rename" and str(arguments[1]).endswith(ending):
            os.kill(os.getpid(), 9)

    if not os.fork():
        sys.addaudithook(hook)
        work()
    print(os.waitstatus_to_exitcode(os.wait()[1]))

lake = Lake(sys.argv[1])
die_before_renaming(".parquet", publish_spools)
die_before_renaming(".parquet", lambda: lake.write("notes/retire/note.parquet", b""))
die_before_renaming(".html", lambda: lake.write("reports/latest.html", b""))
die_before_renaming(".jsonl", lambda: Spool.begin(lake, "run", []).__enter__())
"""


def test_the_next_publication_removes_what_kills_have_left(tmp_path, monkeypatch):
    (temporary := tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    monkeypatch.setattr(tempfile, "tempdir", None)
    leave_spool(lake := new_lake(tmp_path / "lake"), row())
    killed = subprocess.run([sys.executable, "-uc", KILLED, lake.url], capture_output=True, text=True, check=True)
    assert killed.stdout.split() == [str(-signal.SIGKILL)] * 4
    assert len(list(tmp_path.rglob("*.tmp"))) == 5
    with scratch_folder() as in_use:
        assert [one.error for one in publish_spools()] == [None]
        assert list(tmp_path.rglob("*.tmp")) == [in_use]


def test_a_draft_of_another_machine_or_of_release_0_2_1_goes_after_a_day(tmp_path):
    lake = new_lake(tmp_path / "lake")
    names = ["init.sql.0123abcd.tmp", "runs/2020-01/20200101T000000Z-0123abcd.parquet.tmp"]
    names += ["packs/.peakflow-00000000-1-0123abcd.tmp", "my.json.tmp"]
    paths = [spool_folder() / "run.tmp", *(Path(lake.url, name) for name in names)]
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    for kept in (paths, paths[-1:]):
        publish_spools()
        packs.refresh(lake)
        assert [path for path in paths if path.exists()] == kept
        for path in kept:
            os.utime(path, (0, 0))


def test_a_draft_at_a_url_goes_when_it_has_long_been_seen(tmp_path, monkeypatch):
    lake = new_lake(f"memory://{tmp_path.name}")
    lake.write(name := "runs/2020-01/20200101T000000Z-0123abcd.parquet.0123abcd.tmp", b"half")
    packs.refresh(lake)
    assert lake.read(name) == b"half"
    monkeypatch.setattr(packs, "_GRACE_S", 0)
    packs.refresh(lake)
    assert lake.read(name) is None
