"""Logs as people keep them: with prefixes, headings, several tools and other output."""

import random
from dataclasses import replace

import pytest

from peakflow.importers import logs
from peakflow.importers.parsing import Unreadable
from tests.importers import test_babelstream, test_nccl
from tests.importers.test_formats import outcomes, rows_of
from tests.support import import_samples as samples
from tests.support.import_samples import H100, bandwidth_log, clpeak_log, nvbandwidth_log
from tests.support.job_logs import ORIGIN, check_wrapped

STATED = replace(ORIGIN, machine="gpu01", machine_is_guess=False)
TEXTS = [*samples.LOGS[1:], test_babelstream.log(), test_nccl.log()]


def prefixed(prefix, text):
    return "".join(f"{prefix}{line}\n" for line in text.splitlines())


def owners(text, origin=ORIGIN):
    return [(row["machine"], row["value"]) for row in logs.rows(logs.read_log(text), origin)]


@pytest.mark.parametrize("seed", range(4))
def test_prefixes_and_noise_change_no_row(seed):
    chance = random.Random(seed)
    for text in TEXTS * 2:
        check_wrapped([text, *chance.sample(TEXTS, chance.randrange(2))], chance)


def test_any_tools_may_share_a_file():
    chance = random.Random(0)
    for _ in range(40):
        texts = chance.sample([text for text in TEXTS if "gpu01" not in text], 3)
        assert outcomes("".join(texts)) == [value for text in texts for value in outcomes(text)]


@pytest.mark.parametrize(
    ("prefix", "machine", "time"),
    [
        ("elm1: ", "elm1", None),
        ("test01: ", "test01", None),
        ("elm1\t", "elm1", None),
        ("stdout: ", "desk", None),
        ("[0] ", "desk", None),
        ("[prterun-login-77@1,0]<stdout>: ", "desk", None),
        ("[  12.345678] ", "desk", None),
        ("2024-06-02 04:16:15,250 INFO ", "desk", "2024-06-02T04:16:15.250000"),
        ("elm1: [2024-06-02T06:16:15+0200] ", "elm1", "2024-06-02T04:16:15"),
        ("Jun  2 04:16:15 elm1 job.sh[77]: ", "elm1", "2024-06-02T04:16:15"),
        ("Dec 31 23:00:00 ", "desk", "2023-12-31T23:00:00"),
        ("Sun Jun  2 04:16:15 2024<stdout>:", "desk", "2024-06-02T04:16:15"),
    ],
)
def test_a_prefix_gives_the_host_and_the_time(prefix, machine, time):
    [row] = logs.rows(logs.read_log(prefixed(prefix, bandwidth_log())), ORIGIN)
    assert (row["machine"], row["machine_is_guess"], row["value"]) == (machine, machine == "desk", 25)
    assert row["measured_at"] == f"{time or '2024-07-01T00:00:00'}+00:00"
    assert row["date_is_guess"] == ("2024" not in prefix)


def test_hosts_whose_tool_gives_one_name_stay_apart():
    text = prefixed("elm1: ", nvbandwidth_log(host="vm")) + prefixed("elm2: ", nvbandwidth_log("12.00", host="vm"))
    assert owners(text) == [("elm1", 25), ("elm2", 12)]
    assert owners(prefixed("elm1: ", nvbandwidth_log(host="elm1.lab"))) == [("elm1.lab", 25)]


def test_ranks_stay_apart_and_take_the_host_that_they_print():
    first, second = prefixed("0: ", bandwidth_log()), prefixed("1: ", bandwidth_log("12.0"))
    assert owners(first + second) == [("desk rank 0", 25), ("desk rank 1", 12)]
    assert owners(f"0: elm1\n1: elm2\n{first}{second}") == [("elm1", 25), ("elm2", 12)]
    stated = logs.rows(logs.read_log(first + second), STATED)
    assert [row["device_id"] for row in stated] == ["gpu01/Toy GPU/0/rank 0", "gpu01/Toy GPU/0/rank 1"]


@pytest.mark.parametrize(
    "heading",
    [
        "== {} ==",
        "{}",
        "----------\n{}\n----------",
        "### {} Sun Jun  2 04:16:15 CEST 2024\n--- warm-up ---",
        "Host: {}",
        "Running the test on {} now",
        "+ ssh {} ./test.sh",
        "ann@{}:~$ ./test.sh",
        "{} | CHANGED | rc=0 >>",
    ],
)
@pytest.mark.parametrize("log", [bandwidth_log, lambda rate: clpeak_log(f"{rate}0")])
def test_the_hosts_of_a_loop_are_named_by_their_headings(heading, log):
    crashed = "".join(log("1.0").splitlines(keepends=True)[:3])
    runs = {"elm1": log("25.0"), "elm2": crashed, "elm3": log("12.0")}
    text = "".join(f"{heading.format(host)}\n{run}" for host, run in runs.items())
    assert [pair for pair in owners(text) if pair[1] != 50] == [("elm1", 25), ("elm3", 12)]
    assert {machine for machine, _ in owners(text, STATED)} == {"gpu01"}


@pytest.mark.parametrize(
    "names",
    [
        ("run 1", "run 2"),
        ("before", "after"),
        ("2024-06-02", "2024-06-03"),
        ("a1", "a1"),
        ("Mo 02:00 CET", "Di 02:00 CEST"),
        ("ab12cd3", "fe98dc7"),
    ],
)
def test_other_headings_leave_the_runs_on_one_machine(names):
    assert owners("".join(f"== {name} ==\n{bandwidth_log()}" for name in names)) == [("desk", 25)] * 2


def test_headings_of_different_tests_are_no_hosts():
    assert {x for x, _ in owners(f"== fp32x ==\n{clpeak_log()}== copies ==\n{bandwidth_log()}")} == {"desk"}


def test_a_tool_takes_the_host_that_another_names_unless_there_are_several():
    job = bandwidth_log() + nvbandwidth_log("25.10")
    assert owners(job) == [("elm1", 25), ("elm1", 25.1)]
    with pytest.raises(Unreadable, match=r"line 1: .*names no host, and the log has several, such as elm1 and elm2"):
        logs.read_log(job + job.replace("elm1", "elm2"))


def test_documents_may_follow_a_banner_and_each_other():
    document = (H100 / "nvbandwidth.json").read_text()
    assert outcomes(f"Job 42 {{\n{document}\nagain\n{document}done\n") == outcomes(document) * 2


@pytest.mark.parametrize("log", [clpeak_log(), bandwidth_log(), nvbandwidth_log(), samples.OCL_BANDWIDTH])
@pytest.mark.parametrize("line", ["Throughput : 123.45 GB/s", "Score : 17.25", "4096 812.55", "copy took 12 us"])
def test_another_programs_result_is_named_and_not_filed(log, line):
    text = f"{log}\n{line}\n"
    assert outcomes(text) == outcomes(log)
    number = text.count("\n")
    assert (
        logs.read_log(text).passed_over
        == f"passed over 1 line that may hold other results, from line {number}: {line!r}"
    )


@pytest.mark.parametrize("text", TEXTS, ids=range(len(TEXTS)))
def test_a_tools_own_output_has_nothing_to_pass_over(text):
    assert logs.read_log(text).passed_over is None


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (clpeak_log().replace("(GFLOPS)", "(GFL"), "line 7: 'float : 50.00' is not understood"),
        (bandwidth_log() + "   float4 : 3.00\n", "line 10: 'float4 : 3.00' is not understood"),
        (samples.BANDWIDTH_TEXT.replace("Device to Device", "Dev"), "line 12: 'Transfer Size.* is not understood"),
        (prefixed("2999-01-01T00:00:00 ", bandwidth_log()), "line 7: the time '2999.*is in the future"),
        (prefixed("2024-13-01T00:00:00 ", bandwidth_log()), "line 7: '2024-13.*is not a time"),
        ("+ nvbandwidth -b $size\n" + nvbandwidth_log(), "does not give its buffer as a number"),
        (clpeak_log() + "    Double-prec\n      double : 3.00\n", "line 10: double does not belong under 'Single"),
        (samples.NVBANDWIDTH_PAIR.replace("Running host", "st"), "line 22: .*'Running' line is damaged"),
        (samples.NVBANDWIDTH_PAIR.replace(" 1     21.00", "?.00"), "line 13: a row of this matrix is missing"),
    ],
    ids=range(9),
)
def test_a_known_tools_result_that_is_not_understood_refuses_the_log(text, cause):
    with pytest.raises(Unreadable, match=cause):
        rows_of(text)
