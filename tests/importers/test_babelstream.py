"""BabelStream's logs of old and new versions."""

import pytest

from peakflow.importers.importing import import_paths
from peakflow.importers.logs import read_log
from peakflow.importers.parsing import Unreadable
from tests.importers.test_formats import outcomes, rows_of
from tests.support.checks import groups_of
from tests.support.lake_rows import new_lake

CARD = "Using CUDA device Model 1\nDriver: 12040\n"
TABLE = """Function    MBytes/sec  Min (sec)   Max         Average
Copy        800000.500  0.00067     0.00068     0.00067
Dot         900000.000  0.00060     0.00061     0.00060
"""
CSV = """function,num_times,n_elements,sizeof,max_mbytes_per_sec,min_runtime,max_runtime,avg_runtime
Copy,100,33554432,8,800000.5,0.00067,0.00068,0.00067
Dot,100,33554432,8,9e+05,0.0006,0.00061,0.0006
"""
PHASES = "phase,n_elements,sizeof,max_mbytes_per_sec,runtime\nInit,33554432,8,4000,0.2\nRead,33554432,8,4000,0.2\n"
INVALID = "Validation failed on sum. Error 0.5\n"


def log(body=CARD + TABLE, version="4.0", size="268.4 MB (=0.3 GB)", running="kernels 100 times", kind="CUDA"):
    head = f"BabelStream\nVersion: {version}\nImplementation: {kind}\nRunning {running}\nPrecision: double\n"
    return f"{head}Array size: {size}\n{body}"


@pytest.mark.parametrize("text", [log(), log(CARD + "Init: 0.2 s (=4000.0 MBytes/sec)\n" + TABLE), CARD + PHASES + CSV])
def test_text_and_csv_give_the_same_points(text):
    point = {"precision": "fp64", "size": "268435456"}
    assert [
        (x["benchmark"], x["params"], x["value"], x["device"], x["backend"], x["driver"]) for x in rows_of(text)
    ] == [
        ("babelstream.copy", point, 800.0005, "Model 1", "cuda", "12040"),
        ("babelstream.dot", point, 900, "Model 1", "cuda", "12040"),
    ]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        (log().replace("MBytes/sec", "MiBytes/sec"), 943.7184),
        (log().replace("MBytes/sec", "GB/s"), 900_000),
        (CSV.replace("mbytes", "mibytes"), 943.7184),
        (CSV.replace(",", "; ").replace("\n", ";\n").replace(" 8;", " 8.0;"), 900),
        (CSV.replace("mbytes", "GiB"), 966_367.6416),
        (log().replace("900000.000  ", "12345678.000"), 12345.678),
    ],
)
def test_units(text, value):
    assert outcomes(text, "babelstream.dot") == [value]


@pytest.mark.parametrize(
    ("text", "size"),
    [
        (log(size="256.0 MiB (=0.2 GiB)"), 2**28),
        (log(size="4295.0 MB (=4.3 GB)"), 2**32),
        (log(size="800.0 MB (=0.8 GB)"), 8 * 10**8),
        (log(size="400.0 MB (=0.4 GB)", version="1.0").replace("BabelStream", "GPU-STREAM"), 400 * 2**20),
        (log("Number of elements: 1000001\n" + TABLE, size="0.0 GB"), 8_000_008),
    ],
)
def test_the_size_is_that_of_one_array(text, size):
    assert {row["params"]["size"] for row in rows_of(text)} == {str(size)}


def test_other_ways_of_measuring_are_other_points():
    triad = log("Runtime (seconds): 0.1\nBandwidth (GB/s):  750.250\n", running="triad 100 times")
    assert outcomes(triad, "babelstream.triad", order="isolated") == [750.25]
    assert len(outcomes(log(running=" Classic kernels 100 times in  Isolated order"), order="isolated")) == 2
    assert len(outcomes(log("Memory: MANAGED\n" + TABLE), memory="managed")) == 2
    assert len(outcomes(log().replace("double", "float"), precision="fp32")) == 2
    numbered = log('CUDA Device 3: "Model 2" 132 SMs(9,0) Memory: 2619 MHz\n' + TABLE)
    assert rows_of(numbered)[0]["device_id"].endswith("/Model 2/3")


@pytest.mark.parametrize(
    "text", [log() + log(INVALID + TABLE) + log(), log() + log(TABLE + INVALID) + log(), CSV + INVALID + CSV + CSV]
)
def test_a_failed_validation_makes_only_its_own_run_wrong(text):
    assert outcomes(text, "babelstream.dot") == [900, "wrong", 900]
    assert outcomes(text, "babelstream.copy")[1] == "wrong"


def test_a_failed_validation_may_be_the_first_line_of_csv():
    assert outcomes(INVALID + CSV + CSV, "babelstream.dot") == ["wrong", 900]
    assert outcomes(PHASES + INVALID + CSV, "babelstream.dot") == ["wrong"]


def test_the_rates_of_setting_up_are_no_reason_for_a_note():
    assert read_log(PHASES + CSV + log("Init: 0.2 s (=4000.0 MBytes/sec)\n" + TABLE)).passed_over is None


def test_a_run_that_gives_no_table_gives_rows_that_say_why():
    assert outcomes(log("FAILED validation of a[0]: 1 (is) != 2 (should)\n")) == ["wrong"] * 5
    rows = rows_of(log(CARD + "  what():  no room\n") + log())
    assert [(row["status"], row["reason"]) for row in rows[:6]] == [("failed", "what(): no room")] * 5 + [("ok", None)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (log()[:-35], "line 11: 'Dot 90000.*cut off"),
        (log().replace("800000.500", "800000,500"), "line 10: .*damaged"),
        (log().replace("Copy", "?? Copy"), "line 10: .*damaged"),
        (CSV.replace("Copy", "a, b"), "line 2: .*damaged"),
        (log(TABLE.partition("\n")[2]), "line 7: .*no 'Function' heading"),
        (log() + TABLE.partition("\n")[2], "line 12: copy comes twice"),
        (INVALID + log(), "line 1: .*is of no run"),
        (log(CARD), "line 1: .*ends before its results"),
        (log("Bandwidth (GB/s):  75"), "line 7: .*middle of a number"),
    ],
)
def test_what_looks_like_a_result_is_never_dropped(text, cause):
    with pytest.raises(Unreadable, match=cause):
        rows_of(text)


def test_devices_without_a_name_are_not_peers(tmp_path):
    lake, paths = new_lake(tmp_path / "lake"), []
    for kind, card in (("CUDA", CARD), ("OpenMP", "")):
        for index, rates in enumerate(["900000", "901000", "902000", "200000"]):
            paths.append(path := tmp_path / f"{kind}{index}.out")
            path.write_text(log(card + TABLE.replace("900000", rates).replace("800000", rates), kind=kind))
    assert import_paths(paths, lake).errors == []
    assert [group.worst.machine for group in groups_of(lake)] == ["CUDA3"]
