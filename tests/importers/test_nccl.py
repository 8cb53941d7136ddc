"""Logs of nccl-tests of old and new versions, and what `check` makes of them."""

import json
from datetime import timedelta

import pytest

from peakflow.importers.importing import import_paths
from peakflow.importers.parsing import Unreadable
from tests.importers.test_formats import outcomes, rows_of
from tests.support.checks import run
from tests.support.lake_rows import NOW, new_lake, query

NEW = "size count type redop root time algbw busbw #wrong time algbw busbw #wrong"
OLD = "size count type {} time algbw busbw error time algbw busbw error"
POINT = "  67108864  16777216  float  sum  -1"
OUT, IN = "  671.1  100.00  150.00  0", "  664.4  101.00  151.50  0"
ROW = POINT + OUT + IN
DEBUG = "gpu01:71:72 [0] NCCL INFO Connected all rings\n"


def log(*rows, hosts=("gpu01",), gpus=4, columns=NEW, summary="0 OK"):
    cards = [(host, index) for host in hosts for index in range(gpus)]
    lines = [
        "# nThread 1 nGpus 1 minBytes 8 maxBytes 8 step: 2(factor) iters: 20 agg iters: 1 validation: 1 graph: 0",
        "# Using devices",
        *(f"#  Rank {n:2} Group  0 Pid 7 on {x} device  {i} [0x1{i}] Model 1" for n, (x, i) in enumerate(cards)),
        f"#    {columns}",
        *(rows or [ROW]),
        f"# Out of bounds values : {summary}",
    ]
    return "\n".join(lines) + "\n"


def test_a_row_gives_the_bus_bandwidth_of_all_its_gpus_together():
    first, second = rows_of("NCCL version 2.18.3+cuda12.2\n" + log(hosts=["gpu02", "gpu01"], gpus=2))
    point = {"nodes": "2", "ranks": "4", "size": "67108864", "type": "float", "op": "sum"}
    assert (first["benchmark"], first["params"], first["value"]) == ("nccl.all_reduce", point | {"place": "out"}, 150)
    assert (second["params"], second["value"]) == (point | {"place": "in"}, 151.5)
    assert (first["machine"], first["device"], first["driver"]) == ("gpu01+gpu02", "4 x Model 1", "NCCL 2.18.3")


def test_the_machine_is_named_after_all_hosts_and_the_device_after_its_gpus():
    assert rows_of(log(hosts=["n9", "n10", "n8", "n12", "login"]))[0]["machine"] == "login+n8..n10+n12"
    assert rows_of(log(hosts=["localhost"]))[0]["machine_is_guess"]
    texts = [log(), log().replace("[0x1", "[0000:1").replace("] M", ":00] M"), log().replace("0x1", "0x2")]
    same, newer, other = (rows_of(text)[0]["device_id"] for text in texts)
    assert same == newer != other


@pytest.mark.parametrize(
    ("name", "columns", "row"),
    [
        ("reduce", NEW, "64 16 float sum 0 1 9 9 0 1 9 9 0"),
        ("broadcast", NEW, "64 16 float none 0 1 9 9 0 1 9 9 0"),
        ("reduce_scatter", NEW, "64 8 bfloat16 sum -1 1 8 6 0 1 8 6 0"),
        ("all_gather", NEW, "64 4 float none -1 1 8 6 0 1 8 6 0"),
        ("alltoall", NEW, "64 4 float none -1 1 8 6 0 1 8 6 N/A"),
        ("sendrecv", NEW, "64 16 float sum -1 1 9 9 0 1 9 9 N/A"),
        ("hypercube", NEW, "64 4 float -1 1 9 9 0 1 9 9 0"),
        ("all_reduce", OLD.format("redop"), "64 16 float sum 1 6 9 2e-07 1 6 9 2e-07"),
        ("all_gather", OLD.format(""), "64 4 float 1 8 6 N/A 1 8 6 N/A"),
        ("alltoall", OLD.format("redop"), "64 4 float 1 8 6 N/A 1 8 6 N/A"),
        ("broadcast", "bytes N type root time algbw busbw res", "64 16 float 0 1 9 9 0e+00"),
        ("all_reduce", f"{NEW} timestamp", f"{ROW} 2027-01-01 02:00:00"),
        ("all_reduce", NEW.replace("#wrong", "#wrong i_min i_max"), f"{POINT}{OUT} 1 2{IN} 1 2"),
    ],
)
def test_the_table_tells_the_collective(name, columns, row):
    assert {(x["benchmark"], x["status"]) for x in rows_of(log(row, columns=columns))} == {(f"nccl.{name}", "ok")}


def test_a_collective_that_the_table_cannot_tell_needs_its_name():
    text = log("64 4 float none 0 1 8 6 0 1 8 6 0")
    named = f"+ mpirun build/gather_perf -g 1\n{text}# Collective test starting: scatter_perf\n{text}"
    assert [row["benchmark"] for row in rows_of(named)] == ["nccl.gather"] * 2 + ["nccl.scatter"] * 2
    with pytest.raises(Unreadable, match="line 19: this run could be gather or scatter"):
        rows_of(named.replace(text, text + "\n" * 7, 1).replace("# Collective test starting: scatter_perf", ""))


def test_debug_messages_may_interrupt_a_row():
    assert rows_of(log(f"{DEBUG}{POINT}{DEBUG}{DEBUG}{OUT}{DEBUG}{IN}")) == rows_of(log())


def test_a_small_message_gets_its_rate_from_its_time():
    small = ["0 0 float sum -1 1.50 0.00 0.00 0 1.50 0.00 0.00 0", "8 2 float sum -1 20.00 0.00 0.00 0 24 0.00 0.00 0"]
    assert outcomes(log(*small, ROW)) == [0.0006, 0.0005, 150, 151.5]
    assert outcomes(log(gpus=1)) == ["unsupported"] * 2


def test_wrong_results_and_failures():
    assert outcomes(log(POINT + OUT + IN[:-1] + "17", summary="1 FAILED")) == [150, "wrong"]
    assert outcomes(log(summary="1 FAILED")) == ["wrong"] * 2
    assert outcomes(log("64 16 float sum 1 6 9 2e-07 1 6 9 1e+00", columns=OLD.format("redop"))) == [9, "wrong"]
    *good, last = rows_of(log(ROW, "134217728 33554432 float sum -1gpu01: Test NCCL failure a.cu:1 'remote error'"))
    assert (len(good), last["status"], last["params"]["size"]) == (2, "failed", "134217728")
    assert "remote error" in last["reason"]


@pytest.mark.parametrize("prefix", ["{}: ", "[1,{}]<stdout>:", "2024-06-02T04:16:15Z {}: "])
def test_a_failure_that_another_rank_prints_fails_the_run(prefix):
    def printed(rank, text):
        return "".join(prefix.format(rank) + line for line in text.splitlines(keepends=True))

    broken_off = printed(0, log().rpartition("# Out of")[0])
    failure = printed(3, "gpu01: Test NCCL failure a.cu:1 'remote error'\n .. gpu01 pid 7: Test failure a.cu:9\n")
    assert outcomes(f"{broken_off}srun: error: gpu01: task 3: Segmentation fault\n") == [150, 151.5, "failed"]
    assert outcomes(broken_off + failure + printed(0, log())) == [150, 151.5, "failed", 150, 151.5]


def test_groups_and_graphs_are_other_points():
    text = log().replace("graph: 0", "graph: 5").replace("2 Group  0", "2 Group  1").replace("3 Group  0", "3 Group  1")
    assert outcomes(text, ranks="2", groups="2", graph="5") == [150, 151.5]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (log(ROW[:-12], ROW), "line 8: .*cut off"),
        (log(ROW[:-12]), "line 8: .*cut off"),
        (log(ROW.replace("150.00", "150,00")), "line 8: .*damaged"),
        (log(f"?? {ROW}"), "line 8: .*not understood"),
        (log() + ROW, "line 10: .*no 'size count type' heading"),
        (ROW, "line 1: .*no 'size count type' heading"),
        (log().replace("Rank  1", "Rank  0"), "line 4: rank 1 should be next"),
        (log(hosts=[]), "does not list its ranks"),
    ],
)
def test_what_looks_like_a_result_is_never_dropped(text, cause):
    with pytest.raises(Unreadable, match=cause):
        rows_of(text)


def test_json_gives_the_rows_of_the_text():
    card = {"group": 0, "hostname": "gpu01", "device_info": "Model 1"}
    cards = [card | {"device": index, "device_hex": f"0000:1{index}:00"} for index in range(4)]
    result = {"size": 67108864, "count": 16777216, "type": "float", "redop": "sum", "root": "    -1"}
    result["out_of_place"] = {"time": 671.1, "alg_bw": 100, "bus_bw": 150, "nwrong": 0.0}
    result["in_place"] = {"time": 664.4, "alg_bw": 101, "bus_bw": 151.5, "nwrong": 17.0}
    config = {"nthreads": 1, "ngpus": 1, "graph": 0, "aggregated_iterations": 1, "devices": cards}
    document = {"args": ["./all_reduce_perf"], "nccl_version": 22803, "config": config, "results": [result]}
    text = "# nccl-tests version 2.17.6 nccl-headers=22803 nccl-library=22803\n" + log(ROW[:-1] + "17")
    assert rows_of(json.dumps(document)) == rows_of(text)


def test_check_blames_the_fabric_and_compares_only_equal_numbers_of_nodes(tmp_path):
    def night(rate, **where):
        sizes = (2**power for power in range(26, 30))
        return log(*(f"{x} {x // 4} float sum -1" + f" 1 99 {rate:.2f} 0" * 2 for x in sizes), **where)

    lake, path = new_lake(tmp_path / "lake"), tmp_path / "night.log"
    for day in range(3):
        pairs = {"ab": 50 + day, "cd": 51 + day, "ef": 52 + day, "gh": 20 + day}
        path.write_text(night(300 + day, gpus=8) + "".join(night(x, hosts=pair) for pair, x in pairs.items()))
        assert import_paths([path], lake, date=NOW - timedelta(days=3 - day)).errors == []
    output = run(lake, "check").stdout
    assert "g+h: nccl.all_reduce is 59% slower than 3 peers" in output
    assert "Trouble: 1." in output
    assert "cards: 8 x Model 1" in output
    assert "next: run nccl-tests on halves" in output
    assert "the card" not in output
    assert "nccl.all_reduce 64MiB nodes=2" in run(lake, "compare").stdout
    assert query(lake, "select axes['nodes'], count(distinct entry) from size_curves group by 1 order by 1") == [
        ("1", 1),
        ("2", 4),
    ]
