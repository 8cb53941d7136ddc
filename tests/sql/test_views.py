"""Given these rows, each view gives those. test_compare.py has `best`, `groups` and `comparison`."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import hypothesis
import pytest
from hypothesis import example, settings
from hypothesis import strategies as st
from pytest import approx

from peakflow import connect
from peakflow.lake import packs
from peakflow.lake.connection import open_snapshot
from peakflow.lake.location import Lake
from peakflow.lake.notes import add_note
from tests.support import ROOT
from tests.support.lake_rows import GEMM, new_lake, publish, query, row

TIME = {"unit": "us", "higher_is_better": False}
GUESSED = {"date_is_guess": True}


@pytest.fixture
def lake(tmp_path):
    return new_lake(tmp_path / "lake")


@pytest.fixture
def given(lake):
    def given(*rows):
        publish(lake, *rows)
        connection = open_snapshot(lake)
        return lambda text: connection.execute(text).fetchall()

    return given


def rate(value, benchmark, size=None, **fields):
    return row(value, benchmark=benchmark, unit="GB/s", params={"size": str(size)} if size else {}, **fields)


def test_runs_and_devices(given):
    select = given(
        row(machine="old", device_id="card", days_ago=2, backend="opencl"),
        row("failed", machine="new", device_id="card", days_ago=1, driver="580"),
        row("unsupported", machine="new", device_id="card", days_ago=2, benchmark="compute.bf16"),
    )
    assert select("select machine, devices, points, ok, failed from runs order by 1") == [
        ("new", 1, 2, 0, 1),
        ("old", 1, 1, 1, 0),
    ]
    assert select("select machine, driver, backends, ok, failed from devices") == [
        ("new", "580", ["cuda", "opencl"], 1, 1)
    ]


def test_a_guessed_date_outranks_no_known_one_and_makes_no_trend(given):
    select = given(
        row(1, days_ago=9, driver="570"),
        row(2, driver="580", machine="elsewhere", device_id="GPU-gpu01", **GUESSED),
        row(3, method="2", **GUESSED),
    )
    assert select("select value from latest order by 1") == [(1,), (3,)]
    for view in ("best", "timeline", "groups('model')"):
        assert select(f"select value from {view}") == [(1,)]
    assert select("select machine, driver from devices") == [("gpu01", "570")]
    assert select("from driver_changes") == []


def test_a_guessed_date_revives_no_dead_card(given):
    select = given(row(**GUESSED), row("failed", benchmark="device.discovery", device_id="slot", days_ago=1))
    assert select("select status from standing") == [("failed",), ("failed",)]


def test_a_connection_that_stores_the_present_gives_the_same_answers_also_about_the_past(lake):
    publish(lake, row(1, days_ago=9), row(2), row(4, machine="b"), row("failed", machine="c"))
    past = "now() - interval 5 days"
    expected = {
        "select value, ratio from comparison() order by 1": [(2, 0.5), (4, 1), (None, None)],
        f"select value from comparison(as_of := {past})": [(1,)],
        f"select value from standing_as_of({past})": [(1,)],
        "select machine from failures": [("c",)],
    }
    for store_present in (False, True):
        with open_snapshot(lake, store_present=store_present) as connection:
            assert {text: connection.execute(text).fetchall() for text in expected} == expected


def test_axes_are_typed_columns(given):
    select = given(
        row(),
        row(benchmark="gemm.kernel", params=GEMM | {"k": "many"}),
        rate(2, "transfer.h2d") | {"params": {"size": "8000", "blocking": "true", "memory": "pinned"}},
        rate(2, "transfer.duplex", 8000),
    )
    assert select("select type, width from compute") == [("fp32", 4)]
    assert select('select precision, m, k, "order" from gemm') == [("fp32", 1024, None, "column")]
    assert select("select direction, memory, blocking, size_bytes, time_us from transfers order by 1") == [
        ("duplex", None, None, 8000, 8),
        ("h2d", "pinned", True, 8000, 4),
    ]


def test_opencl_meets_cuda_on_one_card_and_tool(given):
    select = given(
        *(row(100), row(80, backend="opencl"), row(1, backend="opencl", source="clpeak")),
        *(row(2, benchmark="launch", **TIME), row(4, benchmark="launch", backend="opencl", method="2", **TIME)),
        row(1, backend="opencl", machine="other"),
    )
    assert select("select ratio, other_method from opencl_vs_cuda order by benchmark") == [(0.8, False), (0.5, True)]


def test_share_of_limit(given):
    select = given(row(50, hardware_limit=200), row(machine="b"), row("wrong", machine="c", hardware_limit=1))
    assert select("select machine, share_pct from share_of_limit") == [("gpu01", 25)]


def test_a_transfer_curve_gives_back_its_model(given):
    def copies(sizes, **fields):  # 10 us, then 50 GB/s: half of that at 500 kB
        return [rate(size / (10_000 + size / 50), "transfer.h2d", size, **fields) for size in sizes]

    select = given(*copies([4, 2**16, 2**22, 2**30]), *copies([2**28], machine="large"), *copies([4], machine="small"))
    assert select("select latency_us, peak_gb_s, half_bandwidth_bytes from transfer_curves order by machine") == [
        approx((10, 50, 500_000), rel=0.002),
        (None, approx(50, rel=0.002), None),
        (approx(10, rel=0.002), None, None),
    ]


def test_the_roofline_takes_no_cache_for_memory(given):
    select = given(
        *(row(6000), rate(300, "memory.read", 2**31), rate(200, "memory.copy", 2**31), rate(400, "memory.read", 2**28)),
        *(row(machine="b"), rate(9000, "memory.read", 2**20, machine="b")),
    )
    assert select("select machine, bandwidth_gb_s, ridge_ops_per_byte from roofline") == [("gpu01", 300, 20)]


def test_per_watt_trusts_only_a_sustained_draw(given):
    trace = [{"elapsed_s": second, "power_w": watts} for second, watts in enumerate([1, 1, 50, 50])]
    select = given(
        row(machine="a", power_w=1, power_limit_w=200),
        row(machine="b", power_w=1, trace=trace),
        row(machine="c", power_w=25, source="table"),
        row(machine="d", power_limit_w=1, **TIME),
    )
    assert select("select per_watt, per_watt_of_limit from per_watt order by machine") == [
        (None, 0.5),
        (2, None),
        (4, None),
    ]


def test_driver_changes(given):
    nights = [(1, "570")] * 6 + [(8, "570")] * 5 + [("failed", "580"), (10, "580"), (10, "580"), ("failed", "570")]
    select = given(
        *(row(value, driver=driver, days_ago=30 - night, **TIME) for night, (value, driver) in enumerate(nights)),
    )
    assert select("select driver_after, change_pct, points_before, points_after from driver_changes order by 1") == [
        ("570", None, 2, 0),
        ("580", -25, 5, 2),
    ]


def test_driver_changes_follow_a_point_across_methods(given):
    histories = {
        "together": [(100, "570", "1"), (100, "570", "1"), (70, "580", "2"), (70, "580", "2"), (5, "580", "3")],
        "method first": [(5, "570", "1"), (100, "570", "2"), (90, "580", "2")],
        "method later": [(100, "570", "1"), (80, "580", "1"), (5, "580", "2")],
        "method only": [(100, "570", "1"), (5, "570", "2")],
        "busy between": [(100, "570", "1"), ("busy", "570", "2"), (60, "580", "2")],
    }
    select = given(
        *(
            row(value, machine=machine, driver=driver, method=method, days_ago=9 - night)
            for machine, nights in histories.items()
            for night, (value, driver, method) in enumerate(nights)
        )
    )
    columns = "machine, method_before, method_after, round(change_pct), points_before, points_after"
    assert select(f"select {columns} from driver_changes order by 1") == [
        ("busy between", "1", "2", -40, 1, 1),
        ("method first", "2", "2", -10, 1, 1),
        ("method later", "1", "1", -20, 1, 1),
        ("together", "1", "2", -30, 2, 2),
    ]


def test_failures(given):
    select = given(
        *(row(7, days_ago=2), row("timeout", days_ago=1), row(9, **GUESSED)),
        *(row("failed", machine="repaired", days_ago=1), row(machine="repaired", method="2")),
        row("unsupported", machine="c"),
    )
    assert select("select machine, reason, last_ok_value from failures") == [("gpu01", "because timeout", 7)]


def test_the_newest_note_on_a_subject_decides(lake):
    add_note(lake, "ack", "it's; one", "known", details={"since": "May"})
    add_note(lake, "ack", "two", "known")
    add_note(lake, "ack", "two", None, undo=True)
    add_note(lake, "retire", "two", "sold")
    assert query(lake, "select kind, subject, details from notes where in_force order by 1") == [
        ("ack", "it's; one", {"since": "May"}),
        ("retire", "two", {}),
    ]


def cookbook():
    return re.findall(r"```sql\n(.*?)```", (ROOT / "docs" / "cookbook.md").read_text(), re.S)


def test_every_recipe_finds_something_in_a_troubled_fleet_and_runs_on_nothing(lake, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "perf")
    from synthetic import Fleet, Step, write_lake

    steps = [
        Step(2, -5, sets={"driver": "590.1"}),
        Step(2, -30, machine="gpu01", sets={"pcie_width": 8, "throttle_reasons": ["thermal"]}),
        Step(2, benchmark="launch.*", sets={"status": "timeout"}),
    ]
    fleet = write_lake(Fleet(nodes=3, nights=3, steps=steps), tmp_path / "fleet")
    publish(fleet, row(machine="silent", days_ago=9))
    with open_snapshot(fleet) as troubled, open_snapshot(lake) as empty:
        assert len(cookbook()) >= 12
        for recipe in cookbook():
            assert troubled.execute(recipe).fetchall(), recipe
            assert empty.execute(recipe).fetchall() == []


def test_a_lake_of_format_1_opens():
    with connect(ROOT / "tests/data/lake_format_1") as connection:
        assert connection.sql("select count(*), count(distinct run_id) from results").fetchall() == [(154, 1)]
        assert connection.sql("select why from retracted_runs").fetchall() == [("kept to test retraction",)]
        best = "select round(value), unit from comparison() where benchmark = 'compute.fp32' and is_reference"
        assert connection.sql(best).fetchall() == [(65735, "GFLOP/s")]
        for (view,) in connection.sql("show tables").fetchall():
            connection.sql(f"from {view}").fetchall()


@pytest.mark.skipif(not Path(sys.executable).with_name("duckdb").exists(), reason="needs duckdb-cli")
def test_the_stock_shell_gives_the_same_answers(tmp_path, monkeypatch):
    def shell(lake, folder):
        command = [Path(sys.executable).with_name("duckdb"), "-init", f"{lake.url}/init.sql", "-csv", "-noheader"]
        answer = "select count(*), (select max(value) from comparison()) from results"
        done = subprocess.run([*command, "-c", answer], cwd=folder, capture_output=True, text=True, check=True)
        return done.stdout.strip(), "junk.parquet" in done.stderr

    monkeypatch.setattr(packs, "MOST_LOOSE_RUNS", 1)
    lake = new_lake(tmp_path / "it's [a] lake")
    assert shell(lake, tmp_path) == ("0,NULL", False)
    runs = [publish(lake, row(day, days_ago=9 - day)) for day in range(5)]
    add_note(lake, "retract", runs[-1], "bad")
    copy = Lake(str(shutil.copytree(lake.url, tmp_path / "copy")))
    next(Path(copy.runs).glob(f"*/{runs[3]}.parquet")).unlink()
    copy.write("runs/2027-01/junk.parquet", b"junk")
    assert shell(lake, tmp_path) == ("4,3.0", False)
    assert shell(copy, copy.url) == ("3,2.0", True)


@pytest.mark.parametrize(
    ("first", "second", "dead"),
    [
        ({"device_id": "GPU-a"}, {"device_id": "GPU-b"}, ["GPU-b"]),
        ({"device_id": "GPU-a", "mig": True}, {"device_id": "GPU-b", "mig": True}, ["GPU-a", "GPU-b"]),
        ({"device_id": "GPU-a", "serial": "S1"}, {"device_id": "logged", "source": "clpeak"}, ["GPU-a", "logged"]),
    ],
    ids=["replaced", "instances of one card", "one card and its import"],
)
def test_only_the_last_card_in_a_slot_dies_there(tmp_path, first, second, dead):
    lake = new_lake(tmp_path / "lake")
    publish(lake, row(days_ago=2, **first))
    publish(lake, row(days_ago=1, **second))
    publish(lake, row("failed", device_id="slot", benchmark="device.discovery", params={}))
    failing = query(lake, "select device_id from failures where benchmark = 'compute.fp32' order by 1")
    assert failing == [(id,) for id in dead]


@settings(max_examples=2)
@hypothesis.given(st.from_regex(r"!?a!?a?b!?b?c?!?c?", fullmatch=True), st.permutations(range(11)))
@example("ab!b", [3, 1, 0, 2])
@example("a!bb!", [3, 4, 0, 1, 2])
@example("a!!bb!b", [1, 4, 0, 2, 5, 6, 3])
@example("aba!aa", range(6))  # The first card has come back.
@example("aba!aa", [0, 2, 4, 5, 1, 3])
@example("aba!aaa", [0, 1, 2, 4, 5, 6, 3])  # The failure comes alone, after all else was packed.
def test_a_slots_failure_belongs_to_the_card_before_it_however_the_runs_are_packed(tmp_path_factory, days, order):
    """A letter is a day on which that card was measured, and `!` one on which the slot had failed."""
    died_on, card = {}, None
    for day, event in enumerate(days):
        if event != "!":
            died_on.pop(card := event, None)
        elif card:
            died_on[card] = str(day)
    lake = new_lake(tmp_path_factory.mktemp("slot") / "lake")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(packs, "MOST_LOOSE_RUNS", 1)
        for day, event in ((day, days[day]) for day in order if day < len(days)):
            failure = {"benchmark": "device.discovery", "params": {}, "device_id": "slot", "reason": str(day)}
            one = row("failed", **failure) if event == "!" else row(device_id=event)
            publish(lake, one | {"measured_at": row(days_ago=9 - day)["measured_at"]})
    for view in ("standing", "standing_as_of(now())"):
        dead = query(lake, f"select device_id, reason from {view} where status = 'failed' and device_id <> 'slot'")
        assert dict(dead) == died_on


def test_the_file_of_newest_rows_does_not_grow_with_turns_in_a_slot(tmp_path, monkeypatch):
    monkeypatch.setattr(packs, "MOST_LOOSE_RUNS", 9)
    lake = new_lake(tmp_path / "lake")
    for day in range(10):
        publish(lake, row(days_ago=10 - day, device_id=f"MIG-{day % 2}", mig=True, serial="S1"))
    assert query(lake, "select count(*) from lake.read_rows(lake.recent_files())") == [(4,)]
