"""Each tool's log, read into our names, axes and units."""

import json
import math
from dataclasses import fields
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from peakflow.benchmarks import catalogue
from peakflow.importers import logs
from peakflow.importers.foreign_units import conversion
from peakflow.importers.parsing import Device, Origin, Unreadable
from peakflow.importers.points import USUAL_SIZES
from peakflow.lake.schema import COLUMNS
from tests.support import import_samples as samples
from tests.support.import_samples import H100

ORIGIN = Origin("file", "desk", True, datetime(2024, 1, 1, tzinfo=UTC), True)


def rows_of(text):
    return list(logs.rows(logs.read_log(text), ORIGIN))


def outcomes(text, benchmark=None, **axes):
    """Each value, or the status where there is none."""
    return [
        row["value"] or row["status"]
        for row in rows_of(text)
        if benchmark in (None, row["benchmark"]) and axes.items() <= row["params"].items()
    ]


def test_clpeak_1_gets_our_names_and_keeps_its_own_for_unlike_things():
    text = (H100 / "clpeak1.txt").read_text()
    assert len(rows_of(text)) == 35
    assert outcomes(text, "compute.fp32", width="4") == [64708.84]
    assert outcomes(text, "compute.int24", width="16") == [32943.5]
    assert outcomes(text, "compute.fp16") == ["unsupported"]
    assert outcomes(text, "transfer.h2d", memory="pageable", access="direct", blocking="true") == [6.86]
    assert outcomes(text, "transfer.d2h", memory="pageable", blocking="false") == [7.03]
    assert outcomes(text, memory="pinned") == outcomes(text, access="mapped") == []
    assert outcomes(text, "clpeak.transfer_bandwidth") == [26.37, 8.89, 43.35, 8.21]
    assert outcomes(text, "launch.dispatch") == [7.32]
    assert {(row["driver"], row["compute_units"], row["method"]) for row in rows_of(text)} == {
        ("580.178.04", 132, "clpeak 1")
    }


@pytest.mark.parametrize("kind", ["txt", "xml", "csv"])
def test_the_formats_of_clpeak_2_agree(kind):
    found, expected = (rows_of((H100 / f"clpeak2-cuda.{name}").read_text()) for name in (kind, "json"))
    names = ("benchmark", "params", "unit", "status", "device_id", "backend", "platform", "timer")
    assert [[row[name] for name in names] for row in found] == [[row[name] for name in names] for row in expected]
    assert [row["value"] or 0 for row in found] == pytest.approx([row["value"] or 0 for row in expected], rel=1e-3)


def test_clpeak_2_is_scaled_and_never_set_beside_an_unlike_thing():
    text = (H100 / "clpeak2-cuda.txt").read_text()
    assert outcomes(text, "matrix.fp16", accumulate="fp16", instruction="mma") == [665200]
    assert outcomes(text, "transfer.h2d", memory="pinned") == [41.51]
    assert outcomes(text, "compute.bf16") == outcomes(text, "memory.local") == []
    assert outcomes(text, "clpeak.local_memory_bandwidth", width="4") == [28245.01]
    gemm = next(row for row in rows_of(text) if row["benchmark"] == "gemm.kernel")
    assert (gemm["params"], gemm["driver"]) == ({"precision": "fp32", "library": "cublas"}, None)
    assert outcomes((H100 / "clpeak2-opencl.txt").read_text(), metric="enqueueunmap") == ["implausible"]


def test_equal_cards_in_a_flat_file_stay_apart():
    document = json.loads((H100 / "clpeak2-cuda.json").read_text())
    document["entries"] *= 2
    assert [row["device_id"][-1] for row in rows_of(json.dumps(document))] == ["0"] * 49 + ["1"] * 49


def test_a_rough_log_gives_no_false_number():
    bad = "implausible"
    assert outcomes(samples.ROUGH_CLPEAK) == [11.5, "failed", "unsupported", 4, bad, bad, 3, bad, bad, 9]
    assert [row["device_id"] for row in rows_of(samples.ROUGH_CLPEAK)][-2:] == ["desk/Toy GPU/0", "desk/Toy GPU/1"]


def test_clpeak_1_xml():
    assert [(row["benchmark"], row["value"]) for row in rows_of(samples.CLPEAK_1_XML)] == [
        ("memory.read", 11.5),
        ("memory.read", 12.5),
        ("transfer.h2d", 4),
        ("launch.dispatch", 9.25),
    ]


def test_ocl_bandwidth_test_counts_binary_megabytes():
    one_map, direct, shared_map = rows_of(samples.OCL_BANDWIDTH)
    assert (one_map["device"], one_map["value"]) == ("Toy CPU, with vectors", 1.048576)
    assert one_map["params"] == {"access": "mapped", "blocking": "true", "memory": "pinned", "size": "1048576"}
    assert (direct["benchmark"], direct["params"]["blocking"], direct["timer"]) == ("transfer.d2h", "false", "host")
    assert shared_map["params"]["map"] == "once"


def test_bandwidth_test_counts_a_device_copy_once():
    assert outcomes(samples.BANDWIDTH_TEXT, "transfer.h2d", memory="pageable", blocking="true") == [1.024]
    assert outcomes(samples.BANDWIDTH_TEXT, "transfer.d2d", size="32000000") == [250]
    assert [(row["benchmark"], row["value"]) for row in rows_of(samples.BANDWIDTH_CSV)] == [
        ("transfer.d2h", 0.5),
        ("transfer.d2d", 1.5),
        ("bandwidthtest.h2d_sum", 8),
    ]


@pytest.mark.parametrize(("kind", "expected"), [("txt", 41.91), ("json", 46.1281)])
def test_nvbandwidth_names_its_machine(kind, expected):
    row = rows_of((H100 / f"nvbandwidth.{kind}").read_text())[0]
    assert (row["benchmark"], row["value"], row["timer"]) == ("transfer.h2d", expected, "device")
    assert (row["device_id"], row["machine_is_guess"]) == ("vm/0000:00:06.0", False)


def test_nvbandwidth_has_a_row_for_each_gpu_or_pair_and_none_for_sums():
    assert outcomes(samples.NVBANDWIDTH_PAIR) == [20, 21, "unsupported", "unsupported", 600, 610]
    first, *_, last = rows_of(samples.NVBANDWIDTH_PAIR)
    assert (first["device_id"], first["params"]) == ("desk/0000:0a:00.0", {"peer": "1"})
    assert (last["unit"], last["higher_is_better"]) == ("ns", False)


def test_nvbandwidth_stacks_three_matrices_in_json():
    case = {
        "name": "device_to_device_bidirectional_memcpy_read_ce",
        "bandwidth_description": "memcpy CE GPU(row) <-> GPU(column) Total bandwidth (GB/s)",
        "bandwidth_matrix": [row for rate in "124" for row in (["N/A", rate], [rate, "N/A"])],
    }
    text = json.dumps({"nvbandwidth": {"GPU Device list": ["0: A", "1: A"], "testcases": [case]}})
    assert [outcomes(text, part=part) for part in ("read1", "read2", "total")] == [[1, 1], [2, 2], [4, 4]]


def test_each_run_of_a_log_has_its_own_version_and_a_small_buffer_is_not_filed_under_our_size():
    usual = (H100 / "nvbandwidth.txt").read_text()
    small = usual.replace("v0.8\n", "v0.9\nNOTE: a buffer size that is smaller than the default\n", 1)
    rows = [row for row in rows_of(usual + small) if row["benchmark"] == "transfer.h2d"]
    assert [(row["method"], "size" in row["params"]) for row in rows] == [
        ("nvbandwidth v0.8", True),
        ("nvbandwidth v0.9", False),
    ]


def test_usual_sizes_and_device_facts_follow_our_own():
    card = SimpleNamespace(max_allocation_bytes=2**36, memory_bytes=2**38, cache_bytes=2**20)
    assert {name: catalogue()[name].axes["size"].default(card) for name in USUAL_SIZES} == USUAL_SIZES
    assert {field.name for field in fields(Device)} - COLUMNS.keys() == {"ordinal"}


@pytest.mark.parametrize(
    ("unit", "expected"),
    [
        ("TFLOPS", ("GFLOP/s", 1000)),
        ("GIOPS", ("GOP/s", 1)),
        ("gb/s", ("GB/s", 1)),
        ("MB/s", ("GB/s", 0.001)),
        ("Gb/s", ("Gb/s", 1)),
        ("ms", ("us", 1000)),
        ("\u00b5s", ("us", 1)),
        ("images/s", ("images/s", 1)),
        ("W", None),
        ("MB", None),
    ],
)
def test_units(unit, expected):
    assert conversion(unit) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (samples.clpeak_log("12,5"), "line 8: '12,5' is not a number"),
        (samples.clpeak_log("12").rstrip(), "line 8: the file ends in the middle"),
        (samples.clpeak_log() + "  Integer comp\n      float : 1.00\n", "line 10: float comes twice"),
        (samples.CLPEAK_1_XML[:300], "line 5: the XML is damaged"),
        ("<!DOCTYPE x [<!ENTITY a 'b'>]><clpeak/>", "DOCTYPE"),
        ('{"clpeak_version": "3", "format_version": 4}', "is '4', not 2 or 3"),
        ('{"nvbandwidth":\n' + "[" * 100_000, "nested too deeply"),
        (samples.OCL_BANDWIDTH + "1,Toy CL,Toy\n", "line 5: 3 cells"),
        (samples.BANDWIDTH_CSV[:70], "line 2: .* cut off"),
        (samples.NVBANDWIDTH_PAIR.rpartition("SUM")[0], "line 20: .* cut off"),
        (samples.NVBANDWIDTH_PAIR.replace("memcpy CE GPU(row) <- GPU(column)", "mem"), "line 13: .* not understood"),
        ("Dear all,\n", "not the output of"),
    ],
    ids=range(12),
)
def test_a_refusal_names_line_and_cause(text, message):
    with pytest.raises(Unreadable, match=message):
        logs.read_log(text)


def test_titles_colours_and_spacing_change_nothing():
    for text in (samples.ROUGH_CLPEAK, samples.OCL_BANDWIDTH, samples.BANDWIDTH_TEXT, samples.NVBANDWIDTH_PAIR):
        first, *lines = text.splitlines()
        dressed = "".join(f"\x1b[32m{line}\x1b[0m  \n\n" for line in lines)
        assert rows_of(f"Results of last week\n\n{first}\n{dressed}") == rows_of(text)


SCRAPS = st.sampled_from([*':,;"\n\0<>[]{}', "", "-", "1e999", "N/A", "null", "9" * 5000, "\u0663"]) | st.text()


@settings(max_examples=400)
@given(st.sampled_from(samples.LOGS), st.lists(st.tuples(st.integers(0, 999), st.integers(0, 30), SCRAPS), max_size=4))
def test_a_damaged_log_is_refused_or_gives_sound_rows(text, edits):
    for where, length, scrap in edits:
        start = len(text) * where // 1000
        text = text[:start] + scrap.replace("\r", "") + text[start + length :]
    try:
        rows = rows_of(text)
    except Unreadable:
        return
    for row in rows:
        assert 0 < row["value"] < math.inf if row["status"] == "ok" else row["value"] is None and row["reason"]


@settings(max_examples=200)
@given(st.sampled_from(samples.LOGS), st.integers(0, 1000))
@example(samples.OCL_BANDWIDTH, 986)
def test_a_log_that_is_cut_off_gives_no_wrong_number(text, share):
    try:
        found = [row["value"] for row in rows_of(text[: len(text) * share // 1000]) if row["value"]]
    except Unreadable:
        return
    assert found == [row["value"] for row in rows_of(text) if row["value"]][: len(found)]
