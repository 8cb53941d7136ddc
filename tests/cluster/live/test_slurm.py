"""A real server and a real Slurm, with no worker on the nodes. The tests share one lab, and each has its own node."""

import json
import os
import re
import time
from pathlib import Path

import pytest

from tests.support.fake_node import Card
from tests.support.lake_rows import query
from tests.support.local_lab import LocalLab
from tests.support.local_slurm import LocalSlurm
from tests.support.processes import contents, wait_until

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="Slurm's made-up GPUs need root")

TINY = '[[benchmark]]\nname = "compute.fp32"\n'
LAB = """
sweep = "$(touch pwned).toml"
notify = "custom-webhook/lab"
node.timed.schedule = "* * * * *"
node.preempted.sweep = "slow.toml"
[slurm]
partition = "gpu"
account = "it's; `touch pwned`"
options = ["--wckey=$(touch pwned)"]
command = "{command}"
"""


@pytest.fixture(scope="module")
def slurm():
    timed = [Card("0000:a0:00.0"), Card("0000:a1:00.0", rates={"compute": 0.7})]
    lost = [Card(f"0000:b{number}:00.0", is_lost=number == 0) for number in range(3)]
    with LocalSlurm(
        {"timed": timed, "busy": 4, "full": 1, "preempted": 1, "drained": 2, "half": 2, "lost": lost, "cpu": 0}
    ) as slurm:
        slurm("scontrol", "update", "NodeName=drained", "State=DRAIN", "Reason=bad fan")
        yield slurm


@pytest.fixture(scope="module")
def lab(tmp_path_factory, slurm, webhook):
    with LocalLab(tmp_path_factory.mktemp("lab"), **slurm.environment) as lab:
        lab.start_server()
        lab.save_webhook(webhook)
        (lab.folder / "$(touch pwned).toml").write_text(TINY)
        (lab.folder / "slow.toml").write_text(f"{TINY}{TINY}duration = 8\n")
        lab.first_deploy = lab.deploy(LAB.format(command=slurm.command))
        yield lab


def measured(lab, node):
    """Slurm's number of the GPU in each good row."""
    text = (
        f"select pci_address[7]::integer from results where machine = '{node}' and status = 'ok' order by measured_at"
    )
    return [number for (number,) in query(lab.lake, text)]


def test_it_takes_the_free_gpus_and_the_rest_as_they_come_free(lab, slurm):
    users = [slurm.occupy("busy", 1) for _ in range(3)]
    run = lab.submit("sweep/busy")
    for done in ([3], [3, 1], [3, 1, 0]):
        # The next job is in the queue, for one GPU more than are free.
        wait_until(
            lambda done=done: [job[1:] for job in slurm.jobs("busy")] == [["PENDING", f"gres:gpu:{len(done) + 1}"]]
        )
        assert measured(lab, "busy") == done
        assert {int(address[6]) for address in slurm.nodes["busy"].opened()} == set(done)
        slurm("scancel", users[{1: 1, 2: 0, 3: 2}[len(done)]])
    state = lab.ended(run)["state"]
    assert (state["name"], state["message"]) == ("Completed", "1 of 1 nodes are complete")
    assert measured(lab, "busy") == [3, 1, 0, 2]
    jobs = {id for (id,) in query(lab.lake, "select job_id from results where machine = 'busy'")}
    assert jobs == set(json.loads(lab.ended(run)["labels"]["peakflow.slurm-jobs"])["busy"])


def test_names_stay_text_and_the_password_stays_on_the_head_node(lab, slurm):
    assert "created sweep/busy" in lab.first_deploy and "created sweep/cpu" not in lab.first_deploy
    assert not [*lab.folder.rglob("pwned"), *slurm.folder.rglob("pwned")] and not Path("/pwned").exists()
    assert query(lab.lake, "select distinct sweep from results where machine = 'busy'") == [("$(touch pwned).toml",)]
    assert "PREFECT" not in (slurm.folder / "busy/environment").read_text()


def test_a_scheduled_run_reaches_the_lake_the_check_a_webhook_and_the_metrics(lab, slurm, webhook):
    fired = wait_until(lambda: [run for run in lab.runs("lab") if run["auto_scheduled"]])[0]
    assert lab.ended(fired["id"])["state"]["message"] == "1 of 1 nodes are complete"
    assert "timed card 1: compute.fp32 is 30% slower" in webhook.messages[0]["text"]
    assert b'peakflow_card_trouble{UUID="GPU-0000:a1:00.0",machine="timed"} 1.0' in lab.lake.read(
        "reports/peakflow.prom"
    )
    lab.deploy(LAB.format(command=slurm.command).replace("node.timed", "# "))


def test_a_queued_job_is_no_failure_outlasts_a_restart_and_is_not_doubled(lab, slurm):
    user = slurm.occupy("full", 1)
    state = lab.ended(lab.submit("fleet/lab", nodes=["full", "drained"], deadline_minutes=0.15))["state"]
    assert (state["type"], state["name"]) == ("COMPLETED", "Queued")
    assert state["message"].startswith("0 of 2 nodes are complete; drained: drained (bad fan); full: PENDING (")
    assert not slurm.jobs("drained")
    (job,) = slurm.jobs("full")

    run = lab.submit("sweep/full")
    wait_until(lambda: "peakflow.slurm-jobs" in lab.api(f"/flow_runs/{run}", "GET")["labels"])
    assert lab.stop("head") == 0
    assert slurm.jobs("full") == [job]
    slurm("scancel", user)
    wait_until(lambda: measured(lab, "full"))  # with no server
    lab.start_server()
    assert (lab.ended(run)["state_name"], lab.ended(run)["run_count"]) == ("Completed", 2)
    assert [one[0] for one in slurm.jobs("full", "all")] == [job[0]]


def test_cancelling_a_run_cancels_its_jobs(lab, slurm):
    slurm.occupy("full", 1)
    run = lab.submit("fleet/lab", nodes="full")
    wait_until(lambda: slurm.jobs("full"))
    assert lab.prefect("flow-run", "cancel", run).returncode == 0
    assert lab.ended(run)["state_type"] == "CANCELLED"
    wait_until(lambda: not slurm.jobs("full"), 30)


def test_preemption_loses_no_finished_point_and_the_job_runs_again(lab, slurm):
    run = lab.submit("sweep/preempted")
    spools = slurm.folder / "preempted/state"
    wait_until(lambda: any(re.search(rb'"status": ?"ok"', rows) for rows in contents(spools.rglob("*.jsonl")).values()))
    time.sleep(1)
    slurm.occupy("preempted", 1, "--partition=urgent", script="true")
    statuses = """select list(status order by params['duration'] nulls first) from results
        where machine = 'preempted' group by run_id order by run_id"""
    wait_until(lambda: query(lab.lake, statuses) == [(["ok", "interrupted"],)])
    (job,) = wait_until(lambda: slurm.jobs("preempted", "PD"))
    slurm("scontrol", "update", f"JobId={job[0]}", "StartTime=now")  # Slurm would hold it back for two minutes.
    assert lab.ended(run)["state_name"] == "Completed"
    assert query(lab.lake, statuses) == [(["ok", "interrupted"],), (["ok", "ok"],)]
    assert len(slurm.jobs("preempted", "all")) == 1


def test_the_next_night_takes_over_a_waiting_job_and_a_deploy_cancels_one_with_old_settings(lab, slurm):
    slurm.occupy("half", 1)
    for night, minutes in ((1, 0.25), (2, 0.6)):
        state = lab.ended(lab.submit("sweep/half", deadline_minutes=minutes))["state"]
        assert (state["name"], measured(lab, "half")) == ("Queued", [1] * night)
    ((job, *_),) = slurm.jobs("half")
    assert lab.deploy(LAB.format(command=slurm.command).replace("node.timed", "# ")) == ["nothing changed"]
    changed = lab.deploy(LAB.format(command=slurm.command).replace("node.timed", "# ") + "minutes = 9")
    assert (changed[-1], slurm.jobs("half")) == (f"cancelled the waiting jobs with the old settings: {job}", [])


def test_a_lost_card_does_not_shift_a_job_onto_a_users_gpu(lab, slurm):
    first, second, _ = (slurm.occupy("lost", 1) for _ in range(3))
    slurm("scancel", first, second)
    wait_until(lambda: len(slurm("squeue", "-h", "-w", "lost").splitlines()) == 1)
    assert lab.ended(lab.submit("sweep/lost", deadline_minutes=0.25))["state_name"] == "Partial"
    rows = "select pci_address[7], status from results where machine = 'lost' order by 1"
    assert (query(lab.lake, rows), slurm.nodes["lost"].opened()) == ([("0", "failed"), ("1", "ok")], {"0000:b1:00.0"})


def test_a_job_that_cannot_start_says_why(lab, slurm):
    lab.deploy('nodes = ["cpu", "nowhere"]\n[slurm]\ncommand = "/no/peakflow"')
    state = lab.ended(lab.submit("fleet/lab"))["state"]
    assert state["name"] == "Failed"
    assert "ended as FAILED" in state["message"] and "/no/peakflow: not found" in state["message"]
    assert "nowhere gave no result: Slurm has no such node" in state["message"]
    assert "Traceback" not in lab.log("head")
