"""Several cards share a node, each in a real child process."""

import json
import re
import threading
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import psutil
import pytest

from peakflow.backends.info import Board, Peer
from peakflow.devices.discovery import Inventory, identify
from peakflow.devices.probes import Probed
from peakflow.devices.telemetry import nvidia
from peakflow.lake.location import Lake
from peakflow.lake.publish import publish_spools
from peakflow.measure import cards, compiling, supervisor, turns
from peakflow.measure.run import Run
from peakflow.sweeps.reader import load_sweep, parse_sweep
from tests.support import bench, fake_cards
from tests.support.lake_rows import new_lake, query
from tests.support.processes import wait_until


@pytest.fixture(autouse=True)
def many_cores(monkeypatch):
    monkeypatch.setattr(cards, "os", SimpleNamespace(sched_getaffinity=lambda _: range(16)))


def sweep_of(*tables):
    lines = ("[[benchmark]]\n" + "".join(f"{k} = {json.dumps(v)}\n" for k, v in table.items()) for table in tables)
    return parse_sweep("test", "".join(lines), place="test")


@pytest.fixture
def plan(tmp_path, cpu):
    def plan(*tables, **options):
        with fake_cards.registered(tmp_path):
            numbered = (table | {"name": f"test.{table['name']}", "number": n} for n, table in enumerate(tables, 1))
            return Run(sweep_of(*numbered), fake_cards.node(cpu, 3), **options)

    return plan


def measured(run, tmp_path, deadline=60, tell=print):
    """For each card, what its points came to."""
    lake = new_lake(tmp_path / "lake")
    with run.spooled(lake):
        run.measure_all(supervisor.Patience(deadline, for_cpus=0), tell)
    return in_lake(lake)


def in_lake(lake):
    publish_spools()
    rows = "select list(if(status = 'ok', cards_working::varchar, status) order by params['number']) from results"
    return [" ".join(statuses) for (statuses,) in query(lake, f"{rows} group by device_id order by device_id")]


def beside(tmp_path, number):
    """The points of other cards that were sampled during any sample of this one."""
    samples = fake_cards.samples(tmp_path)
    return {
        other[0]
        for own in samples
        for other in samples
        if own[0] == number and own[1] != other[1] and own[2] < other[3] and other[2] < own[3]
    }


def test_cards_share_work_on_the_device_and_take_turns_on_the_host(plan, tmp_path):
    together = {"name": "link", "cards": "all"}
    run = plan({"name": "cores", "meets": 3}, {"name": "link"}, together, {"name": "cores", "meets": 3})
    assert measured(run, tmp_path) == ["3 1 3 3"] * 3
    assert (beside(tmp_path, 2), beside(tmp_path, 3)) == (set(), {3})
    assert [row["params"].get("cards") for row in run.rows[:4]] == [None, None, "3", None]


def test_a_program_that_measures_device_by_device_still_succeeds(plan, tmp_path):
    run, lake = plan({"name": "link"}, {"name": "link", "cards": "all"}), new_lake(tmp_path / "lake")
    with run.spooled(lake):
        for device in run.devices:
            run.measure(device)
    assert in_lake(lake) == ["1 unsupported"] * 3


def test_one_at_a_time(plan, tmp_path):
    assert measured(plan({"name": "cores"}, one_at_a_time=True), tmp_path) == ["1"] * 3
    assert beside(tmp_path, 1) == set()


@pytest.mark.parametrize("name", ["cores", "link"])
@pytest.mark.slow
def test_the_others_finish_while_a_card_hangs(plan, tmp_path, monkeypatch, name):
    monkeypatch.setattr(turns, "PATIENCE_SECONDS", 1.5)
    run = plan({"name": name, "fault": "hang"}, {"name": "link"}, {"name": "link", "cards": "all"})
    first, *others = measured(run, tmp_path, deadline=4)
    assert first == "timeout 1 busy" and [statuses[2:] for statuses in others] == ["1 2"] * 2
    assert max(row["measured_at"] for row in run.rows[3:]) < run.rows[0]["measured_at"]


def test_a_point_that_was_frozen_for_being_slow_is_measured_again(plan, tmp_path, monkeypatch):
    monkeypatch.setattr(turns, "PATIENCE_SECONDS", 1.5)

    def go_on_after_the_others(run):
        if all("status" in row for row in run.rows[1:]):
            (tmp_path / "go").touch()

    assert measured(plan({"name": "link", "fault": "slow"}, on_progress=go_on_after_the_others), tmp_path) == ["1"] * 3
    assert [(tmp_path / f"at-1-{card}").read_text() for card in range(3)] == ["xx", "x", "x"]


def test_a_crash_costs_one_row(plan, tmp_path):
    assert measured(plan({"name": "link", "fault": "crash"}, {"name": "link"}), tmp_path) == ["failed 1", "1 1", "1 1"]
    assert query(Lake(str(tmp_path / "lake")), "select cards_working from results where status = 'failed'") == [(1,)]


def test_small_points_of_the_host_are_sampled_in_rotation_while_other_cards_wait(plan, tmp_path):
    run = plan({"name": "host"}, {"name": "link"}, {"name": "host"}, {"name": "host", "size": 2**23})
    assert [row["params"]["number"] for row in run.rows_to_come(run.cards[1])] == ["2", "1", "3", "4"]
    assert measured(run, tmp_path) == ["1 1 1 1"] * 3
    numbers = "".join(str(number) for number, card, *_ in fake_cards.samples(tmp_path) if card == 1)
    assert re.fullmatch("2+1+3+(13){5}4+", numbers)
    assert beside(tmp_path, 1) == beside(tmp_path, 3) == set()


@pytest.mark.parametrize(
    ("faults", "statuses", "tries"),
    [
        ("none wrong none", "1 wrong 1", [1, 1, 1]),  # A second try would hide it.
        ("wrong crash_in_check none", "wrong failed 1", [1, 1, 2]),
        ("none disturbed none", "1 1 1", [2, 2, 2]),
        ("none crash none", "1 failed 1", [2, 2, 1]),
        ("none crash_once none", "1 1 failed", [2, 2, 1]),
    ],
)
@pytest.mark.slow
def test_a_fault_in_a_group_is_kept_and_the_rest_is_measured(plan, tmp_path, faults, statuses, tries):
    run = plan(*({"name": "host", "fault": fault} for fault in faults.split()))
    assert measured(run, tmp_path) == [statuses, "1 1 1", "1 1 1"]
    assert [len((tmp_path / f"at-{number}-0").read_text()) for number in (1, 2, 3)] == tries
    assert ("or one of 2 that were sampled with it" in (run.rows[2].get("reason") or "")) == ("crash_once" in faults)


@pytest.mark.slow
def test_a_group_that_was_frozen_is_measured_again(plan, tmp_path, monkeypatch):
    monkeypatch.setattr(turns, "PATIENCE_SECONDS", 1.5)

    def go_on_after_the_others(run):
        if all("status" in row for row in run.rows[2:]):
            (tmp_path / "go").touch()

    run = plan({"name": "host"}, {"name": "host", "fault": "slow"}, on_progress=go_on_after_the_others)
    assert measured(run, tmp_path) == ["1 1"] * 3
    assert [(tmp_path / f"at-{number}-0").read_text() for number in (1, 2)] == ["xx", "xx"]


def occupied(folder, device, seconds):
    """Cards 0 and 1 are taken. Card 0 comes free once both are waited for, and the third has been measured."""
    if device.index == 2 or (folder / f"free-{device.index}").exists():
        return None
    if seconds > supervisor.LINGER_SECONDS:
        (folder / f"waiting-{device.index}").touch()
        wait_until(lambda: len(list(folder.glob("waiting-*"))) == 2 and (folder / "at-2-2").exists())
        if device.index == 0:
            return (folder / "free-0").touch()
    return "taken"


def test_waits_for_busy_cards_overlap_and_hold_up_nobody(plan, tmp_path, monkeypatch):
    monkeypatch.setattr(supervisor, "wait_until_free", partial(occupied, tmp_path))
    told = []
    assert measured(plan({"name": "link"}, {"name": "link"}), tmp_path, tell=told.append) == ["1 1", "busy busy", "1 1"]
    assert sorted(told) == [f"device {card}: taken; waiting up to 60 s" for card in (0, 1)]


def test_stopping_keeps_the_finished_points_and_leaves_no_process(plan, tmp_path):
    before, lake = set(psutil.Process().children()), new_lake(tmp_path / "lake")
    run = plan({"name": "cores", "meets": 3}, {"name": "cores", "meets": 4})
    run.start()  # Work on the device does not wait for the spool.
    wait_until(lambda: len(list(tmp_path.glob("at-2-*"))) == 3)
    with run.spooled(lake):
        pass
    assert in_lake(lake) == ["3 interrupted"] * 3
    assert set(psutil.Process().children()) <= before


def test_a_spool_that_cannot_be_written_stops_all_cards(plan, tmp_path):
    def fail(run):
        if threading.current_thread() is not threading.main_thread():
            raise OSError("the disk is full")

    with pytest.raises(OSError, match="the disk is full"):
        measured(plan({"name": "link"}, on_progress=fail), tmp_path)
    assert len(list(tmp_path.glob("at-*"))) == 1


def test_real_transfers_run_together_and_need_two_cards(cpu, tmp_path):
    sweep = sweep_of({"name": ["transfer.h2d", "transfer.d2h"], "cards": "all", "size": "1MiB", "blocking": True})
    assert measured(Run(sweep, fake_cards.node(cpu, 2)), tmp_path) == ["2 2"] * 2
    assert {row["reason"] for row in Run(sweep, fake_cards.node(cpu, 1)).rows} == {"this takes two cards or more"}


def test_two_children_on_one_gpu_share_its_link_only_when_they_copy_together(info, tmp_path):
    if info.is_cpu:
        pytest.skip("needs a GPU")
    bench.close()
    # Without the board, neither child sees the other as someone else's job.
    twins = [replace(info, board=Board(), device_id=name, index=index) for index, name in enumerate("ab")]
    sweep = sweep_of({"name": ["compute.fp32", "transfer.h2d"]}, {"name": "transfer.h2d", "cards": "all"})
    run = Run(sweep, Inventory("node", twins, [], []))
    assert [sorted(statuses.split()) for statuses in measured(run, tmp_path)] == [["1", "2", "2"]] * 2
    for _, alone, together in (run.rows[:3], run.rows[3:]):
        assert together["value"] < 0.8 * alone["value"]


def test_each_ordered_pair_is_a_point_with_its_kind_of_link_and_comes_last(cpu, monkeypatch):
    def ancestor(one, other):
        return nvidia.nvml.NVML_TOPOLOGY_SYSTEM if one // 4 != other // 4 else nvidia.nvml.NVML_TOPOLOGY_MULTIPLE

    answers = {
        "nvmlInit": lambda: None,
        "nvmlDeviceGetCount": lambda: 4,
        "nvmlDeviceGetHandleByIndex": lambda index: [2, 3, 1, 4][index],
        "nvmlDeviceGetPciInfo": lambda card: SimpleNamespace(domain=0, bus=card, device=0),
        "nvmlDeviceGetP2PStatus": lambda one, other, _: int(one // 2 != other // 2),
        "nvmlDeviceGetTopologyCommonAncestor": ancestor,
    }
    for name, answer in answers.items():
        monkeypatch.setattr(nvidia.nvml, name, answer)
    addresses = [f"0000:0{bus}:00.0" for bus in (1, 2, 3, 4)]
    gpus = [
        replace(cpu, kind="gpu", pci_address=own, peers=tuple(Peer(one) for one in addresses if one != own))
        for own in addresses
    ]
    boards = {address: Board(links=board.links) for address, board in nvidia.list_boards().items()}
    devices = identify(Probed(devices=gpus, boards=boards), "node").devices
    run = Run(sweep_of({"name": ["transfer.peer", "transfer.h2d"]}), Inventory("node", devices, [], []))
    pairs = [row["params"] for row in run.rows if row["benchmark"] == "transfer.peer"]
    assert len(pairs) == 12
    assert [(pair["peer"][6], pair["link"]) for pair in pairs[3:6]] == [
        ("1", "switches"),
        ("3", "nvlink"),
        ("4", "sockets"),
    ]
    assert [list(batch.jobs) for batch in run.batches[:2]] == [[3], [0, 1, 2]]
    assert len(sweep_of({"name": "transfer.peer", "link": "nvlink"}).points(devices[1])) == 1


def test_a_cold_start_compiles_ahead_once(cpu, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(compiling, "LEAST_CPUS", 1)
    monkeypatch.setattr(compiling.os, "sched_getaffinity", lambda _: {0, 1})
    batches = Run(load_sweep("quick").only(["compute.*"]), Inventory("node", [cpu], [], [])).batches
    compiling.compile_ahead(batches)
    assert len(list(tmp_path.glob("pocl/**/program.bc"))) == 5
    monkeypatch.setattr(compiling, "Child", pytest.fail)
    compiling.compile_ahead(batches)
