import json
from datetime import UTC, datetime

import duckdb
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from peakflow import compare as compare_frame
from peakflow.cli import app
from peakflow.display.naming import Reading, label_readings
from peakflow.errors import UsageError
from peakflow.lake.notes import add_note
from peakflow.lake.schema import DISCOVERY_BENCHMARK
from tests.support.lake_rows import new_lake, peakflow, publish, query, row


@pytest.fixture
def lake(tmp_path):
    return new_lake(tmp_path / "lake")


def compare(lake, *arguments):
    command = ["compare", "--lake", lake.url, *arguments]
    return CliRunner().invoke(app, command, env={"COLUMNS": "80"}, catch_exceptions=False).stdout


def compared(lake, columns, *arguments):
    rows = json.loads(compare(lake, "--format", "json", *arguments))
    return [tuple(item[name] for name in columns.split()) for item in rows]


def width(value, width, **fields):
    return row(value, params={"width": str(width)}, **fields)


def dead(**fields):
    unknown = dict.fromkeys(["backend", "platform", "unit", "timer", "method", "params"])
    return row("failed", benchmark=DISCOVERY_BENCHMARK, device_id="by-slot", **unknown, **fields)


def test_latest_is_the_newest_row_of_any_status(lake):
    publish(lake, row("timeout"))
    publish(lake, row(days_ago=1))
    assert query(lake, "select status from latest") == [("timeout",)]
    assert compared(lake, "status value ratio") == [("timeout", None, None)]


def test_best_ranges_over_widths_and_names_those_that_fail(lake):
    publish(lake, width(900, 8, days_ago=1), width(500, 2, days_ago=1))
    publish(lake, width(100, 1), width(200, 2), width("wrong", 8), width("unsupported", 16))
    assert compared(lake, "value width failed_widths params") == [(200, "2", ["8: wrong"], {})]
    assert "200 ±0.1% 1.00x!" in compare(lake)
    assert "width 8: wrong" in compare(lake)


def test_a_failure_outranks_unsupported(lake):
    publish(lake, width("failed", 1, days_ago=1), width("unsupported", 2))
    assert compared(lake, "status reason") == [("failed", "because failed")]


def test_unlike_things_are_not_compared(lake):
    unlike = [{"params": {"memory": "pinned"}}, {"timer": "host"}, {"unit": "GOP/s"}, {"benchmark": "other"}]
    publish(lake, row(), *(row(2.0 + n, machine=f"m{n}", **fields) for n, fields in enumerate(unlike)))
    assert compared(lake, "ratio") == [(1,)] * 5
    assert "timer=host" in compare(lake)


def test_ratios_above_one_are_better_for_times_too(lake):
    time = {"unit": "us", "higher_is_better": False}
    publish(lake, width(2, 1, **time), width(3, 2, **time), width(8, 1, machine="slow", **time))
    assert compared(lake, "value ratio") == [(2, 1), (8, 0.25)]
    assert compared(lake, "value ratio", "--baseline", "slow") == [(2, 4), (8, 1)]


def test_only_the_newest_method_counts_and_another_is_marked(lake):
    publish(lake, width(900, 8, days_ago=1), width(100, 1, method="2"), row(50, machine="behind"))
    assert compared(lake, "value other_method") == [(100, False), (50, True)]


def test_noise_and_age_are_marked(lake):
    publish(lake, row(), row(99, machine="b", noise_pct=1), row(98, machine="c", days_ago=15))
    assert compared(lake, "within_noise is_old") == [(False, False), (True, False), (False, True)]
    assert "0.99x~" in compare(lake)
    assert "0.98x*" in compare(lake)


def test_a_dead_card_fails_until_it_is_measured_again(lake):
    neighbour = row(50, days_ago=3, device_id="GPU-2", pci_address="0000:05:00.0")
    publish(lake, row(days_ago=3), row(days_ago=3, benchmark="memory.read"), neighbour)
    publish(lake, dead(days_ago=2))
    assert compared(lake, "benchmark status value") == [
        ("compute.fp32", "ok", 50),
        ("compute.fp32", "failed", None),
        (DISCOVERY_BENCHMARK, "failed", None),
        ("memory.read", "failed", None),
    ]
    assert "gpu01 04:00.0 (cuda): device.discovery and 2 more: failed: because failed" in compare(lake)
    publish(lake, row(90, days_ago=1))
    assert compared(lake, "value") == [(90,), (50,), (100,)]


def test_a_card_that_never_worked_is_named(lake):
    publish(lake, dead())
    assert compare(lake) == "gpu01 04:00.0: device.discovery: failed: because failed\n"


@pytest.mark.parametrize("baseline", ["old*", "*a100*", "GPU-older", "opencl", "A100 [PCIe]"])
def test_a_baseline_is_a_machine_device_or_back_end(lake, baseline):
    older = row(50, machine="older", device="A100 [PCIe]", backend="opencl")
    publish(lake, row(), older, row(benchmark="memory.read"))
    assert compared(lake, "ratio", "--baseline", baseline) == [(2,), (1,), (None,)]


def test_a_filter_that_matches_nothing_is_wrong_use(lake):
    publish(lake, row(), row(benchmark="memory.read"), row(benchmark="transfer.h2d"))
    assert len(compared(lake, "benchmark", "--only", "MEM*", "--only", "*.fp32")) == 2
    for option, typed, hint in [
        ("--only", "compute", "compute.*"),
        ("--only", "compute.fp\udcff", "compute.fp32"),
        ("--baseline", "H100", "*H100*"),
    ]:
        with pytest.raises(UsageError) as refusal:
            compare(lake, option, typed)
        assert str(refusal.value).endswith(f"did you mean {hint!r}?")
    with pytest.raises(duckdb.Error, match="per must be"):
        query(lake, "from groups('modle')")
    result = peakflow("compare", "--lake", lake.url, "--baseline", "nosuch")
    assert result.returncode == 2
    assert "'gpu01'" in result.stderr


def test_an_empty_lake(lake):
    assert compare(lake) == ""
    assert compared(lake, "value") == []


def test_a_few_devices_stand_side_by_side(lake):
    cpu = {"machine": "desk", "device": "cpu-znver3-AMD EPYC 7B13 64-Core Processor", "backend": "opencl"}
    copy = {"benchmark": "transfer.h2d", "unit": "GB/s", "params": {"memory": "pinned", "size": "1048576"}}
    publish(
        lake,
        *(row(66000), row(65900, backend="opencl"), row(132, **cpu)),
        *(row(55, **copy), row("timeout", backend="opencl", **copy), row("unsupported", **cpu, **copy)),
    )
    assert compare(lake).splitlines() == TABLE.splitlines()
    assert "| compute.fp32 | desk | EPYC 7B13 | opencl | 132 |" in compare(lake, "--format", "markdown")


TABLE = """\
                                     desk              gpu01              gpu01
                                EPYC 7B13               H100               H100
                                   opencl               cuda             opencl
──────────────────────  ─────────────────  ─────────────────  ─────────────────
compute.fp32 (GFLOP/s)         132 0.002x       66,000 1.00x      65,900 1.00x~
transfer.h2d (GB/s)
  pinned 1MiB                           -         55.0 1.00x           timeout

Ratios are to the best; higher is better.
~ within the noise of the reference
- unsupported

gpu01 (opencl): transfer.h2d pinned 1MiB: timeout: because timeout
"""


def test_a_fleet_folds_but_names_the_slow_and_the_failed(lake):
    odd = {(17, 3): 60, (22, 1): "failed"} | {(9, card): 80 for card in range(8)}
    cards = [
        row(
            odd.get((node, card), 100 + node / 100),
            machine=f"gpu{node:02}",
            device_id=f"GPU-{node}-{card}",
            pci_address=f"0000:{card:02}:00.0",
        )
        for node in range(50)
        for card in range(8)
    ]
    publish(lake, *cards)
    table = compare(lake)
    assert len(table.splitlines()) < 20
    assert max(map(len, table.splitlines())) <= 80
    for words in ("389 devices", "gpu09 (all 8)", "gpu17 03:00.0", "failed gpu22 01:00.0"):
        assert words in " ".join(table.split())
    assert compare(lake, "--all").count("H100") == len(compared(lake, "value")) == 400


@pytest.mark.parametrize("machines", [1, 9])
def test_odd_names_and_values_do_no_harm(lake, machines):
    odd = {"device": "\x1b[2J", "benchmark": "[red]\x07", "params": {"\x1b": "\n"}, "noise_pct": None}
    values = [0.0, -1.0, float("inf"), float("nan"), 1e300, 1e-300, 5.0, 5.0, "failed"]
    publish(lake, *(row(value, machine=f"\x1b{n}", **odd) for n, value in enumerate(values[:machines])))
    assert compare(lake).replace("\n", "").isprintable()


def test_groups_are_medians_that_never_mix_models_tools_or_methods(lake):
    cards = [row(value, machine="a", device_id=f"a{n}") for n, value in enumerate([100, 90, 10, "failed"])]
    publish(
        lake,
        *cards,
        row(95, machine="a", device_id="a1", backend="opencl"),
        row(50, machine="b"),
        row(999, machine="b", device_id="behind", method="0", days_ago=1),
        row(25, machine="b", device_id="b2", device="A100"),
        row(20, machine="b", source="clpeak"),
    )
    assert compared(lake, "machine value devices failed_devices", "--by", "machine") == [
        *(("a", 95, 3, 1), ("b", 50, 1, 0), ("b", 25, 1, 0), ("b", 20, 1, 0))
    ]
    assert compared(lake, "value least most", "--by", "model") == [(72.5, 10, 100), (25, 25, 25), (20, 20, 20)]
    assert compared(lake, "backend value ratio", "--by", "backend")[:3] == [
        *(("opencl", 95, 1), ("cuda", 70, 70 / 95), ("cuda", 25, 1))
    ]
    table = compare(lake, "--by", "model")
    assert "[clpeak]" in table and "# some of its devices failed" in table


def test_drivers_are_compared_by_each_cards_last_value_under_them(lake):
    publish(lake, row(1, driver="570", days_ago=3), row(100, driver="570", days_ago=2), row(80, driver="580"))
    assert compared(lake, "driver ratio", "--by", "driver", "--baseline", "580") == [("570", 1.25), ("580", 1)]
    assert "570" in compare(lake, "--by", "driver")


def test_as_of_a_day_includes_that_day(lake):
    publish(lake, *(row(day, measured_at=f"2025-01-0{day}T23:00:00Z") for day in (1, 2, 3)))
    assert compared(lake, "value is_old", "--as-of", "2025-01-02") == [(2, False)]
    assert compared(lake, "value", "--as-of", "2025-01-02T23:30+01:00") == [(1,)]
    assert compared(lake, "value", "--as-of", "2024-12-31") == []
    with pytest.raises(UsageError, match="no date"):
        compare(lake, "--as-of", "yesterday")


@pytest.mark.parametrize("by", ["device", "machine", "model", "backend", "driver"])
def test_a_bare_imported_row_is_marked(lake, by):
    bare = {name: row()[name] for name in ("measured_at", "machine", "device", "benchmark", "value", "unit", "status")}
    publish(lake, row(), bare | {"source": "clpeak", "date_is_guess": True, "machine_is_guess": True})
    table = compare(lake, "--by", by)
    assert "[clpeak]" in table and "? its date is a guess" in table
    assert ("gpu01?" in table) == (by in ("device", "machine"))


axes = st.dictionaries(
    st.sampled_from(["access", "memory", "dtype", "size"]), st.sampled_from(["direct", "mapped", "1", "1B"])
)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.tuples(axes, st.sampled_from(["host", "device", None]))))
def test_different_readings_never_share_a_label(points):
    readings = {Reading("transfer.h2d", tuple(sorted(one.items())), "GB/s", timer) for one, timer in points}
    assert len(set(label_readings(readings).values())) == len(readings)


def test_an_imported_card_is_no_second_card_and_the_usual_instruction_has_no_label(lake):
    point = {"benchmark": "matrix.fp16", "params": {"instruction": "fastest"}, "pci_address": None}
    logged = [row(source="clpeak", device_id=f"gpu01/NVIDIA H100/{index}", **point) for index in range(2)]
    publish(lake, row(**point), *logged)
    text = compare(lake)
    assert text.splitlines()[0].split() == ["gpu01", "gpu01", "#0", "gpu01", "#1"]
    assert "instruction" not in text


def test_retired_cards_set_neither_the_reference_nor_a_median(lake):
    cards = {"gpu01": 100, "gpu02": 80, "sold": 400, "gpu03": 200}
    publish(lake, *(row(value, machine=machine, days_ago=2) for machine, value in cards.items()))
    publish(lake, dead(machine="gpu03"))
    add_note(lake, "retire", "machine sold", None)
    add_note(lake, "retire", "device GPU-gpu03", None)
    assert compared(lake, "machine ratio") == [("gpu01", 1), ("gpu02", 0.8)]
    for by in ("model", "driver"):
        assert compared(lake, "value devices failed_devices", "--by", by) == [(90, 2, 0)]
    assert compared(lake, "value devices failed_devices", "--by", "model", "--retired") == [(100, 3, 1)]
    assert compared(lake, "machine ratio", "--retired", "--only", "compute.*")[:2] == [("sold", 1), ("gpu01", 0.25)]
    assert "| gpu02 " in compare(lake, "--format", "markdown")
    remark = "left out 2 retired devices, which --retired includes"
    assert compare_frame(lake.url).attrs["remarks"] == [remark]
    assert compare_frame(lake.url, retired=True).attrs["remarks"] == []
    with pytest.raises(UsageError, match=f"'sold' matches no machine.*{remark}"):
        compare(lake, "--baseline", "sold")


def test_a_card_is_retired_from_its_note_until_that_is_undone(lake):
    publish(lake, row(days_ago=2))
    before = datetime.now(UTC)
    add_note(lake, "retire", "machine gpu01", None)
    between = datetime.now(UTC)
    assert compare_frame(lake.url).attrs["remarks"] == ["left out 1 retired device, which --retired includes"]
    assert len(compare_frame(lake.url, as_of=before)) == 1
    add_note(lake, "retire", "machine gpu01", None, undo=True)
    assert [len(compare_frame(lake.url, as_of=moment)) for moment in (between, None)] == [0, 1]


def test_a_card_that_has_left_a_retired_machine_is_compared(lake):
    publish(lake, width(900, 8, machine="old", device_id="card", days_ago=2), width(100, 1, device_id="card"))
    add_note(lake, "retire", "machine old", None)
    assert compared(lake, "machine value") == [("gpu01", 100)]
    assert compare_frame(lake.url).attrs["remarks"] == []
