"""A real server, workers as nodes, and the stock `prefect` command.

The tests share one lab. Each has nodes of its own. The long waits, for a schedule, a deadline and crash
detection, begin with the lab and pass together.
"""

import json
import os
import re
import signal
import sqlite3
import stat
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx
import psutil
import pytest

from peakflow.cluster.names import SILENT
from tests.support.lake_rows import query
from tests.support.local_lab import LocalLab
from tests.support.processes import children_running, contents, descendants, has_a_point, wait_until

TINY = '[[benchmark]]\nname = "launch.roundtrip"\n'
SLOW = TINY + '[[benchmark]]\nname = "launch.roundtrip"\nduration = [4, 1]\n'
ENDLESS = SLOW.replace("[4,", "[600,")
LAB = """
sweep = "own/tiny.toml"
nodes = ["steady", "offline", "gpuless", "timed", "killed", "stopped"]
node.gpuless.gpus = 99
node.killed.sweep = "own/slow.toml"
node.stopped.sweep = "own/endless.toml"
node.timed = { schedule = "* * * * *", timezone = "Asia/Tokyo" }
"""


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with LocalLab(tmp_path_factory.mktemp("lab"), PREFECT_WORKER_QUERY_SECONDS="1") as lab:
        lab.start_server()
        lab.start_worker("killed")  # before the lab is deployed
        lab.first_deploy = deploy(lab, LAB)
        lab.killed_run = submit(lab, "sweep/killed")
        wait_for_first_point(lab, "killed")
        lab.kill("killed")
        lab.killed_at = datetime.now(UTC)
        for node in ("steady", "gpuless", "timed"):
            lab.start_worker(node)
        nodes = 'nodes=["steady", "offline", "gpuless"]'
        lab.fleet_run = submit(lab, "fleet/lab", "-p", nodes, "-p", "deadline_minutes=1.25")
        yield lab


def deploy(lab, text, *options, tiny=TINY):
    """The sweep files exist only meanwhile, so nodes can have them from nowhere but the server."""
    sweeps = {"tiny": tiny, "slow": SLOW, "endless": ENDLESS}
    files = {lab.folder / f"own/{name}.toml": content for name, content in sweeps.items()}
    for path, content in files.items():
        path.parent.mkdir(exist_ok=True)
        path.write_text(content)
    lines = lab.deploy(text, *options)
    for path in files:
        path.unlink()
    return lines


def submit(lab, deployment, *options):
    result = lab.prefect("deployment", "run", deployment, *options)
    assert result.returncode == 0, result.stdout + result.stderr
    return re.search(r"UUID: (\S+)", result.stdout)[1]


def submit_for_the_past(lab, name, hours_ago, **parameters):
    deployment = lab.api(f"/deployments/name/{name}", "GET")
    path = f"/deployments/{deployment['id']}/create_flow_run"
    return lab.api(path, state=due(hours_ago), parameters=parameters)["id"]


def due(hours_ago):
    when = datetime.now(UTC) - timedelta(hours=hours_ago)
    return {"type": "SCHEDULED", "state_details": {"scheduled_time": when.isoformat()}}


def state_of(lab, run_id):
    return lab.api(f"/flow_runs/{run_id}", "GET")["state_type"]


def wait_for_first_point(lab, node):
    wait_until(lambda: has_a_point(lab.spools(node)))


def statuses(lab, run):
    text = f"select status from results where run_id = '{run['labels']['peakflow.run-id']}' order by status desc"
    return [status for (status,) in query(lab.lake, text)]


def lake_runs(lab, node):
    return query(lab.lake, f"select count(distinct run_id) from results where machine = '{node}'")[0][0]


def artifact(lab, run_id, key):
    (found,) = lab.api("/artifacts/filter", artifacts={"flow_run_id": {"any_": [run_id]}, "key": {"any_": [key]}})
    return found["description"], json.loads(found["data"])


def test_a_request_with_no_password_is_refused(lab):
    assert httpx.post(f"{lab.url}/deployments/filter", trust_env=False).status_code == 401
    assert httpx.get(lab.url.removesuffix("api"), trust_env=False, follow_redirects=True).is_success  # the UI's page
    for password, message in ("", "wants a password"), ("peakflow:wrong", "refused the password"):
        result = lab.peakflow("worker", machine="desk", PREFECT_API_URL=lab.url, PREFECT_API_AUTH_STRING=password)
        assert (result.returncode, message in result.stderr) == (1, True), result.stderr


def test_deploy_says_what_changed_and_a_second_run_changes_nothing(lab):
    assert {f"created the lake {lab.lake.url}", "created sweep/steady"} <= set(lab.first_deploy)
    assert "created fleet/lab, scheduled '* * * * *' (Asia/Tokyo) for timed" in lab.first_deploy
    before = lab.api("/deployments/filter")
    lines = deploy(lab, LAB + "node.steady.gpus = 2", "--dry-run", tiny=TINY + "duration = 1")
    assert "updated sweep/steady: gpus 0 -> 2; the sweep file tiny.toml" in lines
    assert deploy(lab, LAB) == ["nothing changed"]
    assert [(d["id"], d["parameters"]) for d in lab.api("/deployments/filter")] == [
        (d["id"], d["parameters"]) for d in before
    ]


def test_deploy_leaves_a_pause_and_names_it(lab):
    (idle,) = lab.api("/deployments/filter", deployments={"name": {"any_": ["offline"]}})
    lab.api(f"/deployments/{idle['id']}/pause_deployment")
    (lab.folder / "other.toml").write_text(f'lake = "{lab.lake.url}"\nnodes = ["offline"]')
    result = lab.peakflow("deploy", "other.toml", "--dry-run")
    lab.api(f"/deployments/{idle['id']}/resume_deployment")
    assert "sweep/offline or a schedule of it is paused" in result.stderr


@pytest.mark.parametrize(
    ("deployment", "parameter", "named"),
    [("fleet/lab", "sweep=quik", "quik"), ("fleet/lab", "nodes=stedy", "stedy"), ("sweep/steady", "only=gem", "gem")],
)
def test_a_wrong_parameter_is_refused_at_submission(lab, deployment, parameter, named):
    result = lab.prefect("deployment", "run", deployment, "-p", parameter)
    assert (result.returncode, named in result.stdout + result.stderr) == (1, True)
    assert "UUID" not in result.stdout


def test_a_scheduled_run_that_is_over_an_hour_late_and_the_older_of_two_are_missed(lab):
    later = {"expected_start_time": {"after_": (datetime.now(UTC) + timedelta(minutes=2)).isoformat()}}
    late = wait_until(lambda: lab.api("/flow_runs/filter", flow_runs=later))[0]["id"]
    # The API cannot backdate a run that the scheduler has made.
    with closing(sqlite3.connect(lab.access_file.with_name("prefect.db"), timeout=60)) as database, database:
        database.execute(
            "update flow_run set expected_start_time = datetime('now', '-61 minutes') where id = ?", [late]
        )
    lab.api(f"/flow_runs/{late}/set_state", state=due(0), force=True)
    piled = [submit_for_the_past(lab, "fleet/lab", hours, nodes="offline", deadline_minutes=0.01) for hours in (3, 2)]
    assert lab.ended(late)["state"]["message"] == "no worker took it within an hour of its time"
    assert [lab.ended(run)["state_name"] for run in piled] == ["Missed", "Failed"]


def test_a_living_run_that_was_marked_as_crashed_goes_on_and_a_stopped_worker_publishes_it(lab):
    lab.start_worker("stopped")
    fleet = submit(lab, "fleet/lab", "-p", "nodes=stopped")
    wait_for_first_point(lab, "stopped")
    run_id = lab.runs("stopped")[0]["id"]
    lab.processes["stopped"].send_signal(signal.SIGSTOP)
    # As the automation does when the server has been away for minutes.
    lab.api(f"/flow_runs/{run_id}/set_state", state={"type": "CRASHED", "message": SILENT}, force=True)
    time.sleep(3)  # the fleet looks every 2 s
    lab.processes["stopped"].send_signal(signal.SIGCONT)
    wait_until(lambda: state_of(lab, run_id) == "RUNNING")

    assert lab.stop("stopped") == 0
    assert not lab.spools("stopped")
    run = lab.ended(run_id)
    assert (run["state_type"], run["state"]["message"] == SILENT) == ("CRASHED", False)
    assert statuses(lab, run) == ["ok", "interrupted", "interrupted"]
    assert "stopped gave a partial result" in lab.ended(fleet)["state"]["message"]


def test_a_scheduled_run_fires_by_itself_and_a_node_taken_out_is_no_longer_scheduled(lab):
    fired = wait_until(lambda: [r for r in lab.runs("lab") if r["auto_scheduled"] and r["state_name"] != "Missed"])[0]
    assert lab.ended(fired["id"])["state"]["message"] == "1 of 1 nodes are complete"
    measured = lab.runs("timed")
    assert statuses(lab, measured[0]) == ["ok"]
    assert not any(run["auto_scheduled"] for run in measured)  # the fleet's schedule is the only one

    assert "removed sweep/timed" in deploy(lab, LAB.replace('"timed", ', "").replace("node.timed", "# "))
    future = {
        "expected_start_time": {"after_": datetime.now(UTC).isoformat()},
        "state": {"name": {"any_": ["Scheduled"]}},
    }
    assert lab.api("/flow_runs/count", flow_runs=future) == 0
    # One that fired meanwhile must end while its node is there, or it would wait for it through the later tests.
    under_way = ("SCHEDULED", "PENDING", "RUNNING")
    wait_until(lambda: not any(run["auto_scheduled"] and run["state_type"] in under_way for run in lab.runs("lab")))
    lab.kill("timed")


def test_a_fleet_run_names_the_nodes_that_gave_no_result(lab):
    run = lab.ended(lab.fleet_run)
    assert (run["state_type"], run["state_name"]) == ("FAILED", "Partial")
    description, table = artifact(lab, run["id"], "fleet")
    for text in description, run["state"]["message"]:
        assert "1 of 3 nodes are complete" in text
        assert "offline gave no result: its worker is offline" in text
        assert re.search(r"gpuless gave .*: found \d+ of 99 expected GPUs", text)
    rows = {row["benchmark"]: row for row in table}
    assert set(rows) == {"launch.roundtrip", "device.discovery"}  # the second for the GPUs that a node lacks
    assert [
        float(cell.split()[0]) for column, cell in rows["launch.roundtrip"].items() if column.startswith("steady: ")
    ]
    assert {row["node"]: row["result"] for row in artifact(lab, run["id"], "fleet-nodes")[1]}["offline"] == "none"
    assert lab.stop("gpuless") == 0
    assert "waiting for offline (" in lab.log("head")
    assert "Traceback" not in lab.log("gpuless") + lab.log("stopped") + lab.log("head")


def test_a_node_that_missed_several_runs_measures_once(lab):
    missed = [submit_for_the_past(lab, "sweep/offline", hours) for hours in (72, 48, 24)]
    lab.start_worker("offline")
    assert [lab.ended(run)["state_name"] for run in missed] == ["Missed", "Missed", "Completed"]
    assert lake_runs(lab, "offline") == 1
    assert lab.stop("offline") == 0
    assert "Traceback" not in lab.log("offline")


def test_a_killed_run_becomes_crashed_and_its_points_arrive_once(lab):
    run = lab.ended(lab.killed_run)
    assert run["state_type"] == "CRASHED"
    assert datetime.fromisoformat(run["state"]["timestamp"]) - lab.killed_at < timedelta(minutes=3)
    lab.start_worker("killed")
    wait_until(lambda: not lab.spools("killed"))
    options = "-p", "sweep=tiny.toml", "-p", "device=cpu", "-p", "only=launch.*", "--watch"
    watched = lab.prefect("deployment", "run", "sweep/killed", *options)
    assert (watched.returncode, f"published to {lab.lake.url}" in watched.stdout) == (0, True), watched.stdout
    assert statuses(lab, run) == ["ok", "interrupted", "interrupted"]
    assert lake_runs(lab, "killed") == 2
    assert lab.stop("killed") == 0


def test_a_restart_of_the_server_and_an_absent_lake_lose_and_double_nothing(lab):
    password, runs_before = lab.password, lake_runs(lab, "steady")
    fleet = submit(lab, "fleet/lab", "-p", "nodes=steady", "-p", "sweep=slow.toml")
    wait_for_first_point(lab, "steady")
    unmounted = Path(lab.lake.url).rename(lab.folder / "unmounted")
    assert lab.stop("head") == 0
    wait_until(lambda: "stays in the spool" in lab.log("steady"))
    assert not Path(lab.lake.url).exists()
    unmounted.rename(lab.lake.url)
    lab.start_server()
    assert lab.password == password

    resumed = lab.ended(fleet)
    assert resumed["run_count"] == 2
    assert "not in the lake yet" in resumed["state"]["message"]
    wait_until(lambda: not lab.spools("steady"))
    assert statuses(lab, lab.runs("steady")[-1]) == ["ok"] * 3
    assert lake_runs(lab, "steady") == runs_before + 1


def test_the_password_is_only_in_its_owners_file(lab):
    assert stat.S_IMODE(lab.access_file.stat().st_mode) == 0o600
    secret = lab.password.partition(":")[2]
    assert not [line for line in descendants(os.getpid()).values() if secret in line]
    # Unlike rglob, os.walk passes over a folder that is removed meanwhile.
    paths = [Path(folder, name) for folder, _, names in os.walk(lab.folder) for name in names]
    files = contents(path for path in paths if path.is_file() and "ui" not in path.parts)
    assert [path for path, content in files.items() if secret.encode() in content] == [lab.access_file]
    (server,) = children_running(lab.processes["head"].pid, "server_process")
    assert {c.laddr.ip for c in server.net_connections() if c.status == psutil.CONN_LISTEN} == {"127.0.0.1"}

    server.kill()
    assert lab.processes["head"].wait(60) == 1  # so that systemd starts it again
