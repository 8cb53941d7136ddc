"""`peakflow.run`, as a notebook calls it."""

import asyncio
import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import peakflow
from peakflow.errors import IncompleteRun, UsageError
from peakflow.lake.location import Lake
from peakflow.lake.spool import spool_paths
from tests.support import ROOT
from tests.support.faulty import registered, write_sweep
from tests.support.lake_rows import query
from tests.support.processes import wait_until


@pytest.fixture(autouse=True)
def faulty_benchmark():
    with registered():
        yield


def test_it_gives_the_commands_columns_in_a_thread_with_an_event_loop(api, start_run, tmp_path):
    sweep, lake = write_sweep(tmp_path, "none", "wrong"), tmp_path / "new"
    before = dict(os.environ), signal.getsignal(signal.SIGINT), signal.getsignal(signal.SIGTERM)

    async def cell():
        return peakflow.run(sweep, only="test.*", device=["cpu"], lake=lake, machine="gpu07")

    with ThreadPoolExecutor() as pool:
        frame = pool.submit(asyncio.run, cell()).result()
    assert before == (dict(os.environ), signal.getsignal(signal.SIGINT), signal.getsignal(signal.SIGTERM))
    assert (frame.status.tolist(), frame.reason[1]) == (["ok", "wrong"], "the count is off")
    assert query(Lake.named(lake), "select machine, value from results") == [("gpu07", frame.value[0]), ("gpu07", None)]
    command = start_run(sweep, "--format", "json")
    assert command.finish() == 1
    assert list(frame) == list(json.loads(command.output)[0])


def test_too_few_gpus_and_rows_left_in_the_spool_raise_with_the_frame(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(IncompleteRun, match="of 99 expected GPUs; the results are not in the lake") as raised:
        peakflow.run(write_sweep(tmp_path, "none"), device="cpu", lake=tmp_path / "file", gpus=99)
    assert raised.value.frame.status.tolist() == ["ok", "failed"]
    assert len(spool_paths()) == 1


@pytest.mark.parametrize("wrong", [{"timer": "wall"}, {"gpus": "8"}, {"only": "x*"}, {"device": "x*"}], ids=str)
def test_wrong_use_creates_no_lake(tmp_path, wrong):
    with pytest.raises(UsageError, match=next(iter(wrong.values())).replace("*", "")):
        peakflow.run(lake=tmp_path / "new", **wrong)
    assert not (tmp_path / "new").exists()


def test_ctrl_c_publishes_the_finished_points_and_prefect_is_not_imported(tmp_path):
    code = """
import sys, peakflow, tests.support.faulty as faulty
try:
    with faulty.registered():
        peakflow.run(sys.argv[1], device="cpu")
except KeyboardInterrupt:
    print("prefect" in sys.modules)
"""
    command = [sys.executable, "-c", code, write_sweep(tmp_path, "none", "hang")]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as process:
        try:
            wait_until(lambda: any(path.read_text().count("\n") > 1 for path in spool_paths()))
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=60)[0] == "False\n"
        finally:
            process.kill()
    assert query(Lake.named(None), "select status from results") == [("ok",), ("interrupted",)]
