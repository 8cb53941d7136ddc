"""`peakflow run` and the flows as real processes, against a running Prefect server."""

import json
import os
import signal
import socket
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import pytest

from peakflow.lake.location import Lake
from peakflow.lake.spool import spool_paths
from peakflow.measure.lock import machine_lock
from tests.support.faulty import write_sweep
from tests.support.lake_rows import leave_spool, new_lake, peakflow, query, row


@pytest.fixture
def lake(tmp_path, monkeypatch):
    monkeypatch.setenv("PEAKFLOW_LAKE", str(tmp_path / "lake"))
    return new_lake(tmp_path / "lake")


def statuses(lake):
    return [status for (status,) in query(lake, "select status from results order by run_id, params['number']")]


def newest_state(api):
    return api("flow_runs", sort="START_TIME_DESC", limit=1)[0]["state_type"]


def test_a_piped_sweep_reaches_the_lake_and_the_server_of_the_users_profile(
    api, lake, start_run, tmp_path, monkeypatch
):
    profiles = Path(os.environ["PREFECT_HOME"], "profiles.toml")
    profiles.parent.mkdir()
    profiles.write_text(f'active = "lab"\n[profiles.lab]\nPREFECT_API_URL = "{os.environ["PREFECT_API_URL"]}"\n')
    monkeypatch.delenv("PREFECT_API_URL")
    stuck = leave_spool(Lake.named(tmp_path / "unmounted"), row())

    run = start_run("/dev/stdin", "--machine", "gpu07", "--format", "json")
    assert run.finish(Path(write_sweep(tmp_path, "none", "unsupported")).read_text()) == 0
    first, second = json.loads(run.output)
    assert (first["status"], second["status"]) == ("ok", "unsupported")
    assert query(lake, "select machine, value from results") == [("gpu07", first["value"]), ("gpu07", None)]
    assert [line.split()[2].rstrip(":") for line in run.errors.splitlines() if "peakflow: run" in line] == sorted(
        [stuck, first["run_id"]]
    )
    assert f"{stuck} stays in the spool" in run.errors
    (table,) = [artifact for artifact in api("artifacts") if first["run_id"] in artifact["description"]]
    shown = float(f"{first['value']:.5g}")
    assert [cells["value"] for cells in json.loads(table["data"])] == [shown, None]
    (flow_run,) = api("flow_runs", flows={"name": {"any_": ["sweep"]}}, sort="START_TIME_DESC", limit=1)
    assert (flow_run["state_type"], flow_run["parameters"]["machine"]) == ("COMPLETED", "gpu07")
    assert list(profiles.parent.iterdir()) == [profiles]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=lambda number: number.name)
def test_a_signal_in_mid_sweep_publishes_the_finished_points(api, lake, start_run, tmp_path, number):
    run = start_run(write_sweep(tmp_path, "none", "hang", "none"))
    run.wait_for_first_point()
    assert run.stop(number) == 128 + number
    assert statuses(lake) == ["ok", "interrupted", "interrupted"]
    assert "2 points of test.count\n  interrupted" in run.output
    assert not spool_paths()
    assert newest_state(api) == "CRASHED"


def test_each_card_has_a_task_and_ctrl_c_ends_them_all(api, lake, start_run, tmp_path):
    run = start_run(write_sweep(tmp_path, "none", "hang"), POCL_DEVICES="cpu cpu")
    run.wait_for_first_point()

    def tasks():
        (newest,) = api("flow_runs", sort="START_TIME_DESC", limit=1)
        found = api("task_runs", flow_runs={"id": {"any_": [newest["id"]]}})
        return sorted(task["name"].split()[1] for task in found if task["name"].startswith("measure "))

    run.wait_until(lambda: tasks() == ["0", "1"])
    assert run.stop(signal.SIGINT) == 128 + signal.SIGINT
    assert set(statuses(lake)) == {"ok", "interrupted"} and len(statuses(lake)) == 4


def test_after_kill_9_the_finished_points_are_published_once(api, lake, start_run, tmp_path):
    run = start_run(write_sweep(tmp_path, "none", "hang", "none"))
    run.wait_for_first_point()
    assert "no finished run" in peakflow("ingest").stderr
    assert run.children("peakflow.system.isolation")
    assert run.stop(signal.SIGKILL) == -signal.SIGKILL
    assert "3 rows published" in peakflow("ingest").stderr
    assert "no finished run" in peakflow("ingest").stderr
    assert statuses(lake) == ["ok", "interrupted", "interrupted"]


def test_a_lake_that_cannot_be_written_loses_nothing(api, lake, start_run, tmp_path):
    # A file in the place of the month's folder stops root too.
    obstacle = Path(lake.runs, f"{datetime.now(UTC):%Y-%m}")
    obstacle.touch()
    run = start_run(write_sweep(tmp_path, "none"))
    assert run.finish() == 1
    assert "stays in the spool" in run.errors
    assert "test.count" in run.output
    assert peakflow("ingest").returncode == 1
    obstacle.unlink()
    code = "from peakflow.flows.ingest import ingest; print(ingest(), ingest())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True, cwd=tmp_path) == "1 0\n"
    assert statuses(lake) == ["ok"]


def test_two_runs_started_together_measure_one_after_the_other(api, lake, start_run, tmp_path):
    sweep = write_sweep(tmp_path, "none", "none", "none")
    with machine_lock():
        runs = [start_run(sweep) for _ in range(3)]
        for run in runs:
            run.wait_until(lambda run=run: "waiting for another peakflow run" in run.errors)
        assert runs.pop().stop(signal.SIGINT) == -signal.SIGINT
    assert [run.finish() for run in runs] == [0, 0]
    assert statuses(lake) == ["ok"] * 6
    first, second = query(
        lake, "select run_id[:15], strftime(max(measured_at), '%Y%m%dT%H%M%S') from results group by run_id order by 1"
    )
    assert first[1] <= second[0]  # an id begins with the run's start


def test_a_run_without_an_ok_point_fails(api, lake, start_run, tmp_path):
    run = start_run(write_sweep(tmp_path, "unsupported"))
    assert run.finish() == 1
    assert "nothing was measured" in run.errors
    assert statuses(lake) == ["unsupported"]
    assert newest_state(api) == "FAILED"
    last, *earlier = (log["message"] for log in api("logs", sort="TIMESTAMP_DESC", limit=3))
    assert "nothing was measured" in last and "Traceback" not in str(earlier)


def test_a_server_that_does_not_answer_is_named_before_anything_runs(lake, start_run, tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/api"
        run = start_run(write_sweep(tmp_path, "none"), PREFECT_API_URL=url, no_proxy="127.0.0.1")
        assert run.finish() == 1
    assert "Check PREFECT_API_URL" in run.errors
    assert statuses(lake) == []


def test_a_dry_run_lists_the_points_and_writes_nothing(start_run, tmp_path):
    run = start_run(write_sweep(tmp_path, "crash", "hang"), "--dry-run", "--format", "json")
    assert run.finish() == 0
    assert [point["params"]["fault"] for point in json.loads(run.output)] == ["crash", "hang"]
    assert not list(tmp_path.glob("xdg-*"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["quik"], "did you mean 'quick'?"), (["--only", "x*"], "matches 'x*'"), (["--lake", "s4://a"], "s4://a")],
)
def test_wrong_use_exits_with_2(api, start_run, arguments, message):
    run = start_run(*arguments)
    assert run.finish() == 2
    assert message in run.errors


@pytest.mark.parametrize("command", ["benchmarks", "devices", "ingest", "--help"])
def test_commands_without_a_flow_import_neither_prefect_nor_a_gpu_library(command):
    result = peakflow(command, PYTHONPROFILEIMPORTTIME="1")
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"prefect", "pyopencl", "pycuda", "cuda.bindings"}
