"""The recipes of docs/health.md."""

import os
import subprocess

import pytest

from tests.support import ROOT
from tests.support.fake_node import Card, Node, hgx
from tests.support.local_slurm import LocalSlurm
from tests.support.processes import wait_until

BAD = {"fields": {"4": 1}}
REASON = "bad: card 0 (0000:11:00.0), memory: memory has had 1 uncorrected ECC error since the driver started"


def slurm_with(nodes, *hooks, settings=""):
    if os.geteuid():
        pytest.skip("Slurm's made-up GPUs need root")
    slurm = LocalSlurm(nodes, settings + "".join(f"{hook}={{folder}}/peakflow-health\n" for hook in hooks))
    script = (ROOT / "examples/slurm/peakflow-health").read_text().replace("/opt/peakflow", str(slurm.folder))
    script = script.replace("export PATH", f"export SLURM_CONF={slurm.folder}/slurm.conf PATH")  # as it is not in /etc
    (path := slurm.folder / "peakflow-health").write_text(script)
    path.chmod(0o755)
    return slurm


def state(slurm, node):
    return slurm("sinfo", "-h", "-N", "-p", "gpu", "-n", node, "-o", "%T: %E")


def test_the_epilog_tests_the_jobs_own_gpus_and_drains_only_for_a_bad_one():
    cards = [Card("0000:10:00.0"), Card("0000:11:00.0", **BAD)]
    with slurm_with({"node": cards, "busy": [Card("0000:20:00.0", jobs=1)]}, "Epilog", "Prolog") as slurm:
        jobs = [slurm.occupy(node, 1) for node in ("node", "node", "busy")]
        slurm("scancel", jobs[0], jobs[2])
        wait_until(lambda: slurm("squeue", "-h", "-o", "%i") == jobs[1])
        assert "drain" not in state(slurm, "node") + state(slurm, "busy")
        assert slurm.nodes["node"].opened() == {"0000:10:00.0"}
        slurm("scancel", jobs[1])
        wait_until(lambda: state(slurm, "node") == f"drained: peakflow: {REASON}")


def test_the_health_check_program_drains_a_node_that_lacks_a_card():
    slurm = slurm_with(
        {"node": 2}, "HealthCheckProgram", settings="HealthCheckInterval=10\nHealthCheckNodeState=IDLE\n"
    )
    with slurm:
        wait_until(lambda: len(slurm.nodes["node"].opened()) == 2)
        (slurm.folder / "node").rename(slurm.folder / "before")
        Node(slurm.folder / "node", hgx(1))
        wait_until(lambda: state(slurm, "node") == "drained: peakflow: bad: found 1 of 2 expected GPUs")


@pytest.mark.parametrize(
    ("answer", "status", "dies"), [("bad: x\nmore", 1, True), ("could not tell", 3, False), ("", 1, False)]
)
def test_the_check_for_nhc_dies_only_for_a_bad_node(tmp_path, answer, status, dies):
    (tmp_path / "bin").mkdir()
    (command := tmp_path / "bin/peakflow").write_text(f"#!/bin/sh\necho '{answer}'\nexit {status}\n")
    command.chmod(0o755)
    function = (ROOT / "examples/slurm/peakflow.nhc").read_text().replace("/opt/peakflow", str(tmp_path))
    done = subprocess.run(
        ["bash", "-c", f'die() {{ echo "$2"; }}\n{function}\ncheck_peakflow'], capture_output=True, text=True
    )
    assert (done.returncode, done.stdout) == ((1, "check_peakflow: bad: x\n") if dies else (0, ""))
