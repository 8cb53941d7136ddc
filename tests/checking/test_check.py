"""`peakflow check`, `ack` and `retire` over small lakes with known faults."""

import json
import shlex
import subprocess
import sys
from datetime import timedelta
from itertools import pairwise

import pytest

from peakflow.checking.notes import ACK, note_findings
from peakflow.checking.wording import details
from peakflow.cluster.lab import load_lab
from peakflow.errors import UsageError
from peakflow.lake.notes import add_note
from tests.support.checks import alerts, groups_of, history, nights, run, stepped, trouble
from tests.support.lake_rows import NOW, publish, query, row

HOSTILE = "o'brien|<b>\x1b[2J"


def by_machine(lake):
    return {" ".join(group.machines): group for group in groups_of(lake)}


def test_each_fault_gets_the_cause_that_its_rows_show_and_no_other(lake):
    link = {"benchmark": "transfer.h2d", "unit": "GB/s"}
    publish(
        lake,
        *stepped("hot", 70.0, clock_mhz=1400.0, throttle_reasons=["thermal"]),
        *stepped("narrow", 50.0, link, pcie_width=8),
        *stepped("bystander", 80.0, pcie_width=8, clock_mhz=1965.0),
        *stepped("time", 110.0, {"benchmark": "latency", "unit": "us", "higher_is_better": False}),
        *stepped("better", 120.0, {"benchmark": "a"}),
        *stepped("method", 50.0, {"benchmark": "b"}, method="2"),
        *nights("repaired", last=13, benchmark="c"),
        *nights("repaired", 12, 7, 60.0, benchmark="c"),
        *nights("repaired", 6, benchmark="c"),
        *nights("old", last=12, benchmark="d", device_id="card"),
        *nights("old", 11, 5, 90.0, benchmark="d", device_id="card"),
        *nights("new", 4, 0, 90.0, benchmark="d", device_id="card", pci_address="0000:05:00.0"),
    )
    groups = groups_of(lake)
    assert [(*group.machines, group.change_pct, group.cause) for group in groups if group.is_trouble] == [
        ("narrow", -50, "the PCIe link narrowed from x16 to x8"),
        ("hot", -30, "the clock fell from 1,980 MHz to 1,400 MHz; the card is throttled (thermal)"),
        ("bystander", -20, "unknown"),
        ("new", -10, "the fault followed the card from old to new"),
        ("time", -10, "unknown"),
    ]
    assert groups[0].since == NOW - timedelta(days=5)
    rest = {(*group.machines, group.state) for group in groups if not group.is_trouble}
    assert rest == {
        ("better", "improved"),
        ("repaired", "improved"),
        ("repaired", "recovered"),
        ("method", "unconfirmed"),
    }
    assert groups[1].worst.action == "check the card's fans, airflow and heat sink"
    assert groups == groups_of(lake)


@pytest.mark.parametrize(
    ("value", "driver", "ending"),
    [
        (100.0, "580", ", and 3 peers still on 580 did not move"),
        (90.0, "580", ", but 3 peers still on 580 moved too"),
        (100.0, "590", ", but 3 peers with the same upgrade did not move"),
    ],
)
def test_the_peers_confirm_or_clear_a_driver(lake, value, driver, ending):
    upgraded = [one for name in "ab" for one in stepped(name, 90.0, driver="590")]
    publish(lake, *upgraded, *(one for name in "xyz" for one in stepped(name, value, driver=driver)))
    groups = groups_of(lake)
    assert groups[0].cause == "the driver changed from 580 to 590" + ending
    assert len(groups) == (2 if driver == "590" else 1)


def test_a_staged_upgrade_dates_from_its_first_node_and_is_cleared_by_nodes_that_took_it_well(lake):
    def upgraded(machine, day, value, **both):
        return nights(machine, last=day + 1, **both) + nights(machine, day, value=value, driver="590", **both)

    staged = [*upgraded("a", 14, 90.0), *upgraded("b", 4, 89.0)]
    cleared = [*upgraded("x", 4, 95.0, device="Other"), *upgraded("y", 14, 100.0, device="Other")]
    publish(lake, *staged, *cleared, *upgraded("z", 10, 100.0, device="Other"))
    shared, alone = groups_of(lake)
    assert shared.since == NOW - timedelta(days=14) and not any(text.startswith("also:") for text in details(shared))
    assert alone.cause.endswith("but 2 peers with the same upgrade did not move")


def test_one_bad_run_and_an_old_log_are_no_trouble(lake):
    fleet = [one for name in "abcd" for one in nights(name, last=1)]
    tonight = nights("a", 0, value=70.0)
    logs = [one for name in "xy" for one in nights(name, 0, source="table")]
    publish(lake, *fleet, *tonight, *logs, *nights("old", 400, 400, 70.0, source="table"))
    assert [(*group.machines, group.state) for group in groups_of(lake)] == [("a", "unconfirmed"), ("old", "past")]


def test_an_accepted_outlier_may_improve_and_a_foreign_benchmark_may_blame_the_link(lake):
    link = {"benchmark": "h2d"}
    publish(lake, *nights("a"), *nights("b"), *nights("c", last=6, value=80.0))
    note_findings(lake, ACK, [one for group in groups_of(lake) for one in group.findings], "known")
    publish(lake, *nights("c", 5, value=85.0), *stepped("narrow", 50.0, link, pcie_width=8))
    assert [group.cause for group in groups_of(lake) if group.is_trouble] == ["the PCIe link narrowed from x16 to x8"]


def test_failures_and_silence(lake):
    discovery = {"benchmark": "device.discovery", "device_id": "dead 04", "params": {}}
    publish(
        lake,
        *stepped("broken", "timeout"),
        *stepped("lost", "unsupported", driver="590"),
        *nights("never", value="unsupported"),
        *nights("shared", last=1),
        *nights("shared", 0, value="busy"),
        *nights("silent", last=4),
        *nights("half"),
        *nights("half", last=4, device_id="second", pci_address="0000:05:00.0"),
        *nights("dead", last=4),
        *nights("dead", 3, value="failed", **discovery),
        *nights("log", 200, 200, source="clpeak"),
        *nights("logs", 90, 88, source="clpeak"),
    )
    groups = by_machine(lake)
    assert {name: (group.kind, group.is_trouble, group.cause) for name, group in groups.items()} == {
        "half": ("missing", True, "the machine still reports, but without this device"),
        "silent": ("missing", True, "the machine has stopped reporting"),
        "broken": ("failure", True, "timeout: because timeout"),
        "lost": ("failure", True, "unsupported: because unsupported; the driver changed from 580 to 590"),
        "dead": ("failure", True, "failed: because failed"),
    }
    assert [(NOW - groups[name].since).days for name in ("broken", "dead", "silent")] == [5, 3, 4]
    for name in ("silent", "half/0000:05:00.0", "GPU-dead"):
        run(lake, "retire", name)
    assert set(by_machine(lake)) == {"broken", "lost"}
    run(lake, "retire", "silent", "--undo")
    assert "silent" in by_machine(lake)


def test_an_acceptance_test_needs_one_value_and_says_when_it_has_no_peers(lake):
    fleet = [one for name in "abcd" for one in nights(name, 0)]
    publish(lake, *fleet, *nights(HOSTILE, 0, value=80.0, clock_mhz=1600.0), *nights("odd", 0, device="Other"))
    result = run(lake, "check", "--machine", HOSTILE, "--format", "json")
    (found,) = json.loads(result.stdout)
    assert result.exit_code == 1
    assert found.items() >= {"kind": "outlier", "change_pct": -20, "baseline": 100, "value": 80}.items()
    assert found["cause"] == "the clock is 1,600 MHz, against 1,980 MHz on its peers"
    assert run(lake, "check", "--machine", "a").exit_code == 0
    remarks = run(lake, "check", "--machine", "odd").stderr
    assert "no slowdown could show yet" in remarks
    assert "\x1b" not in run(lake, "check").stdout
    assert r"o'brien\|\<b\>" in run(lake, "check", "--format", "markdown").stdout


def test_a_lagging_log_and_a_series_that_no_sweep_has_any_more_are_no_trouble(lake):
    logs = [row(value, machine=str(value), source="clpeak", date_is_guess=True) for value in (50.0, 99.0, 100.0, 101.0)]
    publish(lake, *logs, *nights("a", 60, 50), *nights("a", 49, 40, 50.0), *nights("a", 0, benchmark="other"))
    assert [group.state for group in groups_of(lake)] == ["unconfirmed", "past"]


@pytest.mark.slow
def test_an_ack_holds_as_nights_pass_but_not_for_the_next_fall(lake):
    publish(lake, *nights("a", 40, 21), *nights("a", 20, 12, 90.0), *nights("a", 11, 0, benchmark="other"))
    assert run(lake, "check", "--since", f"{NOW - timedelta(days=10):%Y-%m-%d}").exit_code == 0
    run(lake, "ack", groups_of(lake)[0].id, "--why", HOSTILE)
    publish(lake, *nights("a", 11, 6, 90.0))
    (group,) = groups_of(lake)
    assert (group.state, group.worst.why, run(lake, "check").exit_code) == ("acknowledged", HOSTILE, 0)
    run(lake, "ack", group.id, "--undo")
    assert run(lake, "check").exit_code == 1
    run(lake, "ack", groups_of(lake)[0].id, "--why", "known")
    publish(lake, *nights("a", 5, 0, 87.0))
    assert [group.state for group in groups_of(lake)] == ["open"]
    assert groups_of(lake)[0].since == NOW - timedelta(days=20)


@pytest.mark.slow
def test_an_alert_or_an_ack_covers_what_it_named_and_nothing_else(lake):
    def night(day, fp32, int32, read):
        points = {"compute.fp32": fp32, "compute.int32": int32, "memory.read": read}
        return [one for name, value in points.items() for one in nights("a", day, day, value, benchmark=name)]

    publish(lake, *(one for day in range(20, 6, -1) for one in night(day, *[90.0 if day < 10 else 100.0] * 2, 100.0)))
    publish(lake, *nights("a", 6, value="busy", benchmark="launch.dispatch"))
    assert (alerts(lake), alerts(lake)) == (["a: the cores are 10% slower than before"], [])
    run(lake, "ack", groups_of(lake)[0].id, "--why", "known")
    publish(lake, *night(6, 90.0, 90.0, 91.0), *night(5, 90.0, 90.0, 91.0))
    assert alerts(lake) == ["a: memory.read is 9% slower than before"]
    publish(lake, *night(4, 90.0, "timeout", 91.0))
    assert alerts(lake) == ["a: compute.int32 hangs"]
    for group in groups_of(lake):
        run(lake, "ack", group.id, "--why", "known")
    publish(lake, *night(3, 90.0, "timeout", 91.0))
    assert (alerts(lake), trouble(lake)) == ([], {})
    publish(lake, *night(2, 90.0, "wrong", 91.0))
    assert (alerts(lake), list(trouble(lake))) == (["a: compute.int32 gives a wrong answer"], ["a"])


def test_a_loss_that_comes_back_alerts_again_and_an_erratic_one_only_once(lake):
    values = {
        "back": [100.0] * 9 + [70.0] * 30 + [100.0] * 6 + [70.0] * 5,
        "erratic": [100.0] * 2 + [100.0, 100.0, 70.0] * 16,
    }
    sent = []
    for first, last in ((0, 15), (15, 35), (35, 45), (45, 50)):
        publish(
            lake,
            *(one for name, own in values.items() for one in history(name, own[first:last], 50 - last, device=name)),
        )
        publish(lake, *(one for name in values for one in nights(name, 0, value="busy", device=name)))
        sent += [text.partition(":")[0] for text in alerts(lake)]
    assert sorted(sent) == ["back", "back", "erratic"]


@pytest.mark.slow
def test_a_failure_that_keeps_coming_back_stays_open_and_stops_alerting(lake):
    good = [100.0] * 2
    values = {
        "wrong": [*good, "wrong"] * 5 + good * 6 + ["wrong"],
        "hangs": [*good, "timeout"] * 9 + [100.0],
        "crashed": ["wrong"] + ["failed"] * 5 + ["busy"] * 22,
    }
    sent = []
    for first, last in pairwise((0, 3, 6, 9, 12, 15, 28)):
        rows = [one for name, own in values.items() for one in history(name, own[first:last], 28 - last, device=name)]
        publish(lake, *rows, *(one for name in values for one in nights(name, 0, value="busy", device=name)))
        sent.append(sorted(text.partition(":")[0] for text in alerts(lake)))
    assert sent == [["crashed", "hangs", "wrong"], ["hangs", "wrong"], ["hangs"], [], [], ["wrong"]]
    assert trouble(lake) == {
        "wrong": "failure: compute.fp32 gives a wrong answer",
        "hangs": "failure: compute.fp32 hung in 9 of the last 28 runs",
        "crashed": "failure: compute.fp32 gave a wrong answer in 1 of the last 6 runs",
    }


def test_an_ack_of_a_lasting_loss_does_not_cover_its_return_after_a_repair(lake):
    publish(lake, *history("a", [100.0] * 20 + [70.0] * 10, 14), *nights("a", 0, value="busy"))
    run(lake, "ack", groups_of(lake)[0].id, "--why", "waits for a fan")
    publish(lake, *history("a", [100.0] * 12 + [70.0] * 2))
    assert list(trouble(lake)) == ["a"]


@pytest.mark.parametrize(("noted", "state"), [(1, "open"), (2, "acknowledged")])
def test_a_released_ack_covers_a_part_only_if_it_named_most_of_its_series(lake, noted, state):
    publish(
        lake,
        *(one for name in ("read", "copy", "triad") for one in stepped("a", 70.0, {"benchmark": f"memory.{name}"})),
    )
    details = {
        f"change {series}": f"{NOW.isoformat()} -30.00"
        for (series,) in query(lake, "select series from latest")[:noted]
    }
    add_note(lake, ACK, "12345678", "known", details=details)
    assert [group.state for group in groups_of(lake)] == [state]


@pytest.mark.parametrize(
    ("values", "state"),
    [(["busy", "wrong"], "open"), (["wrong", "busy"], "open"), (["wrong", "wrong"], "acknowledged")],
)
def test_a_released_ack_of_a_busy_point_does_not_cover_a_wrong_answer(lake, values, state):
    publish(lake, *history("a", [100.0, "wrong", *values]))
    [(series,)] = query(lake, "select series from latest")
    acknowledged_at = NOW - timedelta(days=int(values[1] != "busy"))
    add_note(lake, ACK, "12345678", "known", details={f"failure {series}": f"{acknowledged_at.isoformat()} 0.00"})
    assert [group.state for group in groups_of(lake)] == [state]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["check", "--since", "yesterday"], "is no date"),
        (["check", "--least-effect", "0"], "from 0.1 to 5"),
        (["check", "--machine", "gpu1"], "has no results"),
        (["ack", "12345678"], "--why"),
        (["ack", "12345678", "--why", "known"], "no finding has the id"),
        (["ack", "12345678", "--undo"], "no accepted finding"),
        (["retire", "gpu1"], "no machine or card"),
    ],
)
def test_wrong_use_names_its_cause(lake, arguments, message):
    with pytest.raises(UsageError, match=message):
        run(lake, *arguments)


def test_an_imported_date_in_the_future_makes_nobody_late_or_old(lake):
    publish(lake, *stepped("a", 80.0, {"source": "table"}), *nights("typo", -9000, -9000, source="table"))
    assert [(group.kind, group.state) for group in groups_of(lake)] == [("change", "open")]


def test_a_silent_lab_is_one_group(lake):
    publish(lake, *(one for name in "abcd" for one in nights(name, last=3)))
    (group,) = groups_of(lake)
    assert (group.where, group.cause) == ("4 machines (4 cards)", "no machine has reported since")


def test_a_lab_file_names_a_block_and_never_repeats_an_address(tmp_path):
    (tmp_path / "lab.toml").write_text('lake = "lake"\nnodes = ["a"]\nnotify = "https://hooks.example/secret"')
    with pytest.raises(UsageError, match="type and name of a Prefect block") as refusal:
        load_lab(str(tmp_path / "lab.toml"))
    assert "secret" not in str(refusal.value)


def test_an_empty_lake_is_fine_and_needs_neither_prefect_nor_a_gpu(lake):
    command = [sys.executable, "-X", "importtime", "-m", "peakflow", "check", "--lake", lake.url, "--format", "json"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {group.rpartition("|")[2].strip() for group in result.stderr.splitlines()}
    assert result.stdout == "[]\n" and not imported & {"prefect", "pyopencl", "pycuda", "pynvml"}


def test_values_that_share_a_time_are_one_run_and_no_slope(lake):
    def log(machine, day, level):  # A table with bare dates, and twelve repeats a day.
        values = (level * (0.95 + (day * 5 + repeat * 7) % 12 / 110) for repeat in range(12))
        return [row(value, machine=machine, days_ago=day, source="table") for value in values]

    steady = [one for day in range(8) for one in log("steady", day, 100)]
    publish(lake, *steady, *(one for day in range(8) for one in log("fell", day, 70 if day < 3 else 100)))
    (group,) = groups_of(lake)
    assert (group.machines, group.change_pct, group.worst.runs, len(group.findings)) == (["fell"], -30, 3, 1)


def test_a_group_names_each_fault_of_its_card(lake):
    losses = {"x": 80.0, "y": 70.0}
    publish(lake, *(one for name, value in losses.items() for one in stepped("a", value, {"benchmark": name})))
    (group,) = groups_of(lake)
    assert details(group)[-2].startswith("evidence: y width=4 (cuda), 70.0 GFLOP/s against 100; 6 runs, a step")
    assert details(group)[-1] == "also: x is 20% slower than before"


def test_a_card_that_a_scheduler_keeps_busy_is_not_missing(lake):
    publish(
        lake,
        *nights("worker", last=9),
        *nights("slurm", last=9, job_id="7"),
        *nights("idle checks", last=9, sweep="health"),
        *nights("moved to slurm", last=9),
        *nights("moved to slurm", 0, device_id="other", pci_address="0000:05:00.0", job_id="8", job_gpus=[1]),
        *nights("worker", 3, 3, device_id="by hand", pci_address="0000:05:00.0", job_id="9"),
    )
    assert trouble(lake) == {"worker": "missing: it has stopped reporting"}


def test_an_absent_gpu_stays_a_finding_until_later_jobs_have_had_its_place(lake):
    absent = {"benchmark": "device.discovery", "device_id": "gpu01/absent GPU", "pci_address": None, "params": {}}
    publish(lake, row("failed", days_ago=3, job_id="1", job_gpus=[0, 1], **absent))
    publish(lake, row(days_ago=2, job_id="2", job_gpus=[0]))
    assert trouble(lake) == {"gpu01": "failure: the card cannot be used"}
    publish(lake, row(days_ago=1, job_id="3", job_gpus=[1], device_id="1", pci_address="0000:05:00.0"))
    assert trouble(lake) == {}


def measured(card, first, last):
    return nights("gpu01", first, last, device_id=f"GPU-{card}", serial=card)


def slot_failed(day, reason, card=None):
    named = {"device_id": f"GPU-{card}", "serial": card} if card else {"device_id": "gpu01/0000:04:00.0"}
    return row("failed", days_ago=day, benchmark="device.discovery", params={}, reason=reason, **named)


def dead_cards(lake):
    return [(one.worst.serial, one.cause) for one in groups_of(lake) if one.kind == "failure" and one.is_trouble]


@pytest.mark.parametrize("is_retired", [False, True])
def test_a_card_that_is_dead_on_arrival_answers_for_itself(lake, is_retired):
    publish(lake, *measured("A", 9, 3))
    if is_retired:
        run(lake, "retire", "GPU-A")
    publish(lake, slot_failed(0, "no driver", "B"))
    assert dead_cards(lake) == [("B", "failed: no driver")]


def test_each_card_of_a_slot_keeps_its_own_death_in_a_group_of_its_own(lake):
    publish(lake, *measured("A", 20, 13), slot_failed(12, "ECC", "A"), slot_failed(10, "no driver", "B"))
    publish(lake, *measured("C", 8, 2), slot_failed(0, "off the bus"))
    assert dead_cards(lake) == [("A", "failed: ECC"), ("C", "failed: off the bus")]


def test_the_advice_for_a_replaced_card_retires_it_alone(lake):
    publish(lake, *measured("A", 20, 9), *measured("B", 8, 0))
    (missing,) = groups_of(lake)
    run(lake, *shlex.split(missing.worst.action.split("`")[1])[1:])
    publish(lake, slot_failed(-0.01, "off the bus"))
    assert [(one.kind, one.worst.serial) for one in groups_of(lake)] == [("failure", "B")]
