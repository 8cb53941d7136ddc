"""The lab file, the deployments that it needs, and a fleet run's outcome. live/ runs them for real."""

import asyncio
import os
import re
import socket
from dataclasses import replace
from pathlib import Path

import httpx
import jsonschema
import pytest
from starlette.requests import Request
from starlette.responses import Response

from peakflow.cluster import access, names
from peakflow.cluster.lab import Node, load_lab
from peakflow.cluster.outcome import NodeOutcome, assess
from peakflow.cluster.plan import Schedule, plan_deployments
from peakflow.cluster.server_process import RetryWhenBusy
from peakflow.devices.discovery import Inventory
from peakflow.errors import PeakflowError, UsageError
from peakflow.lake.location import Lake
from peakflow.lake.publish import publish_spools
from peakflow.measure.run import Run
from peakflow.sweeps.reader import load_sweep
from tests.support import ROOT
from tests.support.lake_rows import leave_spool, new_lake, peakflow, row

EXAMPLE = str(ROOT / "data/lab.toml")
LEAST = 'lake = "lake"\nnodes = ["gpu01"]\n'
SWEEP = '[[benchmark]]\nname = "launch.roundtrip"\n'


@pytest.fixture
def write(tmp_path):
    def write(text, name="lab.toml"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(text.encode())
        return str(tmp_path / name)

    return write


def test_a_node_overrides_its_group_and_a_group_the_lab(write):
    text = Path(EXAMPLE).read_text() + '[node.desk2]\nschedule = "never"\n'
    nodes = {node.name: node for node in load_lab(write(text)).nodes}
    assert list(nodes) == ["gpu01", "gpu02", "gpu03", "gpu04", "desk1", "desk2"]
    assert nodes["gpu03"] == Node("gpu03", "nightly", "0 2 * * *", "Europe/Berlin", 7)
    assert nodes["desk2"] == Node("desk2", "peak", None, "Europe/Berlin", 1)


def test_a_file_from_windows_with_other_cases_reads_the_same(write):
    text = '\ufeffLake = "/a"\r\nNodes = " gpu01 "\r\nSweep = "Peak"\r\nTimezone = "europe/berlin"\r\n'
    assert load_lab(write(text)).nodes == [Node("gpu01", "peak", None, "Europe/Berlin")]


def test_paths_start_at_the_lab_file_and_a_sweep_file_travels(write, tmp_path):
    write(SWEEP, "own/mine.toml")
    lab = load_lab(write(LEAST + 'sweep = "own/mine.toml"'))
    node, *_ = plan_deployments(lab)
    assert node.parameters == {"sweep": "mine.toml", "gpus": 0, "lake": str(tmp_path / "lake"), "machine": "gpu01"}
    assert node.schema[names.SWEEP_FILES] == {"mine.toml": SWEEP}


def test_nodes_are_read_as_slurm_lists_them(write):
    lab = load_lab(write('lake = "a"\nnodes = "gpu[08-10,12],big1, r[1-2]n[1,3]"'))
    assert {node.name for node in lab.nodes} == set("gpu08 gpu09 gpu10 gpu12 big1 r1n1 r1n3 r2n1 r2n3".split())  # noqa: SIM905


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('nodes = ["a"]', "needs a lake"),
        ('lake = "a"', "needs its nodes"),
        ('lake = ""\nnodes = ["a"]', "lake: expected one text"),
        ('lake = "sftp://me:secret@host/a"\nnodes = ["a"]', "cannot hold a password"),
        ('lake = "a"\nnodes = "a b"', "'a b' is no node name"),
        ('lake = "a"\nnodes = "r[1-999]n[1-999]g[1-999]"', "at most 5,000 nodes"),
        ('lake = "a"\nnodes = [1]', "1 is no node name"),
        ('lake = "a"\nnodes = ["gpu[1-3]", "GPU2"]', "GPU2 is listed twice"),
        ('lake = "a"\nnodes = ["gpu[3-1]"]', "must rise"),
        ('lake = "a"\nnodes = ["a[1-3000]", "b[1-3000]"]', "at most 5,000 nodes"),
        (LEAST + 'group.a.nodes = "GPU01"', "GPU01 is spelt gpu01 in another list"),
        (LEAST + 'shedule = "0 2 * * *"', "did you mean 'schedule'?"),
        (LEAST + "schedule = 0 2 * * *", "line 3"),
        (LEAST + 'schedule = "02:00"', "five fields"),
        (LEAST + 'schedule = "0 25 * * *"', "bad hour"),
        (LEAST + 'schedule = "0 2 30 2 *"', "no cron schedule"),
        (LEAST + 'timezone = "Berlin"', "did you mean 'Europe/Berlin'?"),
        (LEAST + 'sweep = "nigthly"', "did you mean 'nightly'?"),
        (LEAST + 'sweep = "bad.toml"', "did you mean 'launch.roundtrip'?"),
        (LEAST + 'sweep = "a/s.toml"\nnode.gpu01.sweep = "b/s.toml"', "another sweep is called 's.toml'"),
        (LEAST + "gpus = true", "whole number"),
        (LEAST + "deadline_minutes = nan", "above 0"),
        (LEAST + "[node.gpu1]", "did you mean 'gpu01'?"),
        (LEAST + "[node.gpu01.lab]", '[node."gpu01.lab"]'),
        (LEAST + "[[group]]", "[group.NAME]"),
        (LEAST + "[group.a]", "[group.a] needs its nodes"),
        (LEAST + 'group.a.nodes = "x"\ngroup.b.nodes = "x"', "x is in the group 'a' already"),
    ],
)
def test_a_mistake_is_named(write, text, message):
    write(SWEEP.replace("trip", "tip"), "bad.toml")
    write(SWEEP, "a/s.toml")
    write(SWEEP + "duration = 1", "b/s.toml")
    with pytest.raises(UsageError, match=re.escape(message)):
        load_lab(write(text))


def test_each_node_is_in_one_schedule_and_that_is_the_fleets():
    *nodes, fleet, _ = plan_deployments(load_lab(EXAMPLE))
    assert not any(node.schedules for node in nodes)
    assert fleet.schedules == [
        Schedule("0 2 * * *", "Europe/Berlin", ["gpu01", "gpu02", "gpu03", "gpu04"]),
        Schedule("0 6 * * sun", "Europe/Berlin", ["desk1", "desk2"]),
    ]


def test_the_schemas_take_flat_values_and_refuse_wrong_ones():
    node, *_, fleet, _ = plan_deployments(load_lab(EXAMPLE))

    def accepts(deployment, **parameters):
        return jsonschema.Draft202012Validator(deployment.schema).is_valid(deployment.parameters | parameters)

    assert accepts(node, sweep="quick", only="transfer.*", device=0)
    assert accepts(fleet, nodes=["gpu01", "desk1"], only=["gemm.kernel"], deadline_minutes=0.5)
    for wrong in {"sweep": "/etc/x"}, {"machine": "gpu02"}, {"gpus": -1}, {"only": "gemm"}, {"sweeps": "quick"}:
        assert not accepts(node, **wrong)
    assert not accepts(fleet, deadline_minutes=0)


def test_only_takes_the_name_of_a_labs_own_benchmark(write):
    sweep = Path(EXAMPLE).parents[1] / "examples/blur.toml"
    for deployment in plan_deployments(load_lab(write(f'{LEAST}sweep = "{sweep}"')))[:2]:
        assert jsonschema.Draft202012Validator(deployment.schema).is_valid({"only": "lab.blur"})


def test_too_few_gpus_fail_a_run_and_the_cpu_does_not_stand_in(cpu):
    twice = [replace(cpu, kind="gpu", device_id="GPU-1", backend=backend) for backend in ("opencl", "cuda")]
    assert not Inventory("a", [*twice, cpu], [], []).expecting(1).shortfall
    assert Inventory("a", [cpu], [], []).expecting(1).select().devices == []
    run = Run(load_sweep("quick"), Inventory("a", [*twice, cpu], [], []).expecting(2).select())
    assert run.devices == twice
    run.rows = [{"status": "ok"}]
    with pytest.raises(PeakflowError, match="found 1 of 2 expected GPUs"):
        run.require_success([])


def test_the_outcome_tells_complete_from_partial_from_failed(tmp_path):
    lake = new_lake(tmp_path / "lake")
    good = NodeOutcome("a", "Completed", (leave_spool(lake, row(9, machine="a"), row(7, machine="a", device_id="2")),))
    failing_rows = row(5, machine="b"), row("wrong", machine="b", device_id="3")
    failing = NodeOutcome("b", "Failed", (leave_spool(lake, *failing_rows),), "1 wrong")
    leave_spool(lake, row(machine="c", days_ago=1))
    away = [NodeOutcome(node, "Missed", problem="offline") for node in "cd"]
    publish_spools()

    outcome = assess(lake, [good, failing, *away])
    reading = {"benchmark": "compute.fp32", "params": "", "backend": "cuda", "unit": "GFLOP/s"}
    assert outcome.table == [reading | {"a: NVIDIA H100": "7.00 to 9.00", "b: NVIDIA H100": "5.00, wrong"}]
    assert outcome.summary()[1:] == ["b gave a partial result: 1 wrong", "c, d gave no result: offline"]
    states = [assess(lake, nodes).state for nodes in ([good], [good, *away], [failing], away)]
    assert states == ["Completed", "Partial", "Partial", "Failed"]
    unmounted = assess(Lake.named(tmp_path / "unmounted"), [good])
    assert (unmounted.state, "no lake" in unmounted.summary()[-1]) == ("Partial", True)


def test_a_node_is_complete_only_if_its_run_is_in_the_lake_that_the_head_node_reads(tmp_path):
    lake, private = new_lake(tmp_path / "lake"), new_lake(tmp_path / "private")
    replaced = NodeOutcome("a", "Completed", (leave_spool(lake, row(9, machine="a", days_ago=1)),))
    leave_spool(lake, row(8, machine="a"))
    elsewhere = NodeOutcome("b", "Completed", (leave_spool(private, row(machine="b", device_id="2")),))
    publish_spools()
    assert [assess(lake, nodes).state for nodes in ([replaced], [elsewhere])] == ["Completed", "Failed"]
    assert assess(lake, [replaced, elsewhere]).summary()[1].startswith("b gave no result: it published, but not to")


def test_a_password_file_that_others_can_read_is_refused():
    access.server_home().mkdir(parents=True)
    access.write_access({access.PASSWORD: "a:b=c"})
    assert access.read_access() == {access.PASSWORD: "a:b=c"}
    access.access_file().chmod(0o644)
    with pytest.raises(PeakflowError, match="others can read"):
        access.read_access()


@pytest.mark.parametrize("command", ["worker", "deploy"])
def test_a_server_that_asks_for_no_password_is_refused(api, write, command):
    result = peakflow(command, *[write(LEAST)] * (command == "deploy"), PREFECT_API_AUTH_STRING="ours:unchecked")
    assert (result.returncode, "answers without a password" in result.stderr) == (1, True)
    assert api("work_pools") == []
    assert not Path(os.environ["PREFECT_HOME"]).exists()


@pytest.mark.parametrize(("busy_times", "status"), [(2, 200), (99, 503)])
def test_a_request_that_meets_a_busy_database_is_tried_again_for_a_while(busy_times, status):
    bodies = []

    async def app(scope, receive, send):
        bodies.append(await Request(scope, receive).body())
        await Response(bodies[-1], 503 if len(bodies) <= busy_times else 200)(scope, receive, send)
        if len(bodies) <= busy_times:
            raise OSError("the database is locked")  # as Starlette does after its handler

    client = httpx.AsyncClient(transport=httpx.ASGITransport(RetryWhenBusy(app), raise_app_exceptions=False))
    response = asyncio.run(client.post("http://127.0.0.1/", content=b"all of it"))
    assert (response.status_code, response.content, set(bodies)) == (status, b"all of it", {b"all of it"})


def test_a_wrong_setting_of_prefect_is_named():
    result = peakflow("worker", PREFECT_CLIENT_MAX_RETRIES="many")
    assert (result.returncode, "(ClientSettings.max_retries: " in result.stderr) == (2, True)


def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = peakflow("server", "--port", str(taken.getsockname()[1]))
    assert (result.returncode, "cannot listen on 127.0.0.1" in result.stderr) == (1, True)


def test_slurm_moves_the_nodes_runs_to_the_head_and_a_check_needs_no_nodes(write):
    text = LEAST + 'device = "cuda"\n[slurm]\noptions = "--constraint=h100"\n[check]\nschedule = "0 7 * * *"'
    node, _, check = plan_deployments(load_lab(write(text)))
    assert (node.queue, node.entrypoint, node.parameters["device"]) == ("fleet", "peakflow.flows.slurm.sweep", ["cuda"])
    assert check.schedules == [Schedule("0 7 * * *", "UTC", [])]
    assert [one.title for one in plan_deployments(load_lab(write('lake = "lake"\n[check]')))] == ["check/lab"]
    for wrong, cause in (
        ('options = ["-C", "h100"]', "long form"),
        ('qos = "a\\nb"', "one line"),
        ("minutes = 0", "above"),
    ):
        with pytest.raises(UsageError, match=cause):
            load_lab(write(f"{LEAST}[slurm]\n{wrong}"))


def test_a_node_of_another_version_is_named(tmp_path):
    lake = new_lake(tmp_path / "lake")
    node = NodeOutcome("a", "Completed", (leave_spool(lake, row(machine="a", source_version="0.2.1")),))
    publish_spools()
    assert assess(lake, [node]).summary()[1].startswith("a measured with peakflow 0.2.1, and the server has ")
