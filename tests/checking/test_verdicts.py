"""What is trouble and what is not: parts, the three references, and runs that are no evidence."""

import json
from itertools import count
from random import Random

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

import peakflow
from peakflow.errors import UsageError
from tests.support.checks import groups_of, history, nights, run, stepped, trouble
from tests.support.lake_rows import NOW, new_lake, publish, row

GOOD, SLOW = [100.0], [70.0]
LARGE_COPY = {"benchmark": "transfer.h2d", "unit": "GB/s", "params": {"memory": "pinned", "size": str(2**28)}}
PAGEABLE = LARGE_COPY | {"params": {"memory": "pageable", "size": str(2**28)}}
MEMORY = [{"benchmark": name, "unit": "GB/s"} for name in ("memory.read", "memory.copy", "memory.triad")]
# Each example is a lake of many cases, and shrinking one would take minutes.
few = settings(max_examples=4, phases=[Phase.generate], suppress_health_check=[HealthCheck.function_scoped_fixture])
lakes = count()


def alone(histories, **fields):
    """Each history on a model of its own, so that no card has peers."""
    return [one for name, values in histories.items() for one in history(name, values, device=name, **fields)]


def test_a_loss_is_trouble_until_runs_show_that_it_is_over(lake):
    histories = {
        "one": GOOD * 20 + SLOW,
        "two": GOOD * 20 + SLOW * 2,
        "spell": GOOD * 20 + SLOW * 15 + GOOD * 3 + SLOW * 22,
        "good tonight": GOOD * 20 + SLOW * 15 + GOOD,
        "repaired": GOOD * 20 + SLOW * 15 + GOOD * 3,
        "again": (GOOD * 12 + SLOW * 12) * 6,
        "third": (GOOD * 2 + SLOW) * 10 + GOOD,
        "other": GOOD * 5 + (GOOD + SLOW) * 20,
        "spikes": GOOD * 10 + SLOW + GOOD * 10 + [55.0] + GOOD * 5,
        "young": GOOD * 3 + SLOW * 2,
    }
    publish(lake, *alone(histories))
    lasting = dict.fromkeys(
        ["two", "spell", "good tonight", "again", "young"], "change: compute.fp32 is 30% slower than before"
    )
    assert trouble(lake) == lasting | {
        "third": "erratic: compute.fp32 is 30% slower in 10 of the last 30 runs",
        "other": "erratic: compute.fp32 is 30% slower in 15 of the last 30 runs",
    }
    found = {(*group.machines, group.state): (NOW - group.since).days for group in groups_of(lake)}
    assert found.items() >= {("one", "unconfirmed"): 0, ("again", "open"): 11, ("repaired", "recovered"): 17}.items()


def test_a_part_is_one_finding_that_names_the_card(lake):
    def card(machine, slot, value):
        where = {
            "device_id": f"GPU-{machine}-{slot}",
            "pci_address": f"0000:0{slot}:00.0",
            "serial": f"S{machine}{slot}",
        }
        return [one for point in MEMORY for one in nights(machine, 1, value=value, **where, **point)] + nights(
            machine, 1, **where
        )

    publish(
        lake,
        *(
            one
            for m in range(4, 10)
            for s in range(8)
            for one in card(f"gpu0{m}", s, 91.0 if (m, s) == (9, 3) else 100.0)
        ),
    )
    (found,) = json.loads(run(lake, "check", "--format", "json").stdout)
    assert found["summary"] == "gpu09 card 3: memory is 9% slower than 47 peers"
    assert (found["kind"], found["part"], found["serial"], found["readings"]) == ("outlier", "memory", "Sgpu093", 3)
    lines = [line.strip() for line in run(lake, "check").stdout.splitlines()]
    assert lines[0] == f"{found['id']}  {found['summary']}"
    assert [line.partition(":")[0] for line in lines[1:4]] == ["since", "cause", "next"]


def test_one_benchmark_can_be_slow_alone_and_a_users_benchmark_can_join_a_part(lake):
    def card(machine, read, blur, **blur_fields):
        rows = [*stepped(machine, read, MEMORY[0]), *stepped(machine, blur, {"benchmark": "lab.blur", **blur_fields})]
        return [one | {"device": machine} for one in rows]

    others = [one for point in MEMORY[1:] for one in nights("read", device="read", **point)]
    publish(
        lake, *card("read", 80.0, 100.0), *others, *card("named", 80.0, 80.0, part="memory"), *card("own", 100.0, 80.0)
    )
    assert trouble(lake) == {
        "read": "change: memory.read is 20% slower than before",
        "named": "change: memory is 20% slower than before",
        "own": "change: lab.blur is 20% slower than before",
    }


def test_peers_show_one_of_two_and_a_card_that_is_behind_in_most_runs(lake):
    mostly = history("mostly", (SLOW * 4 + GOOD) * 4, device="B")
    publish(
        lake, *nights("half", value=50.0), *nights("whole"), *mostly, *nights("x", device="B"), *nights("y", device="B")
    )
    assert trouble(lake) == {
        "half": "outlier: compute.fp32 is 50% slower than 1 peer",
        "mostly": "outlier: compute.fp32 is 30% slower than 2 peers",
    }


def test_a_new_method_neither_closes_a_loss_nor_proves_one(lake):
    def upgraded(machine, before, after, **fields):
        return history(machine, before, last=6, **fields) + nights(machine, 5, value=after, method="2", **fields)

    publish(
        lake,
        *upgraded("open", GOOD * 10 + SLOW * 5, 70.0, device="A"),
        *upgraded("with it", GOOD * 15, 70.0, device="B"),
        *upgraded("peers", GOOD * 15, 70.0, device="C"),
        *upgraded("peer", GOOD * 15, 100.0, device="C"),
        *upgraded("limit", GOOD * 15, 50.0, device="D", hardware_limit=101.0),
    )
    assert trouble(lake) == {
        "open": "change: compute.fp32 is 30% slower than before",
        "peers": "outlier: compute.fp32 is 30% slower than 1 peer",
        "limit": "below_limit: compute.fp32 is at 50% of the hardware's limit",
    }
    (shown,) = (group for group in groups_of(lake) if not group.is_trouble)
    assert (shown.machines, shown.state, shown.cause) == (["with it"], "unconfirmed", "the method changed from 1 to 2")


def test_the_limit_judges_one_run_and_spares_a_design(lake):
    def card(machine, share, **fields):
        return nights(machine, 0, value=63 * share, hardware_limit=63.0, **{"device": machine} | fields)

    capped = {"throttle_reasons": ["power_cap"]}
    tensor = {"benchmark": "matrix.fp16", "params": {"accumulate": "fp32", "instruction": "fastest"}}
    link = LARGE_COPY | {"pcie_generation": 5}
    publish(
        lake,
        *(one for name in "abc" for one in card(name, 0.5, device="Fleet")),
        *card("capped", 0.5, power_limit_w=300.0, **capped),
        *card("tensor", 0.5, **tensor),
        *card("link", 0.45, **link),
        *card("healthy", 0.83, **tensor),
        *card("T4", 0.45, power_limit_w=70.0, **capped),
        *card("laptop", 0.45, **capped),
        *card("NVIDIA GeForce RTX 4090", 0.49, **tensor),
        *card("x4", 0.21, pcie_width=4, **link),
        *card("scalar", 0.5, benchmark="compute.fp16", params={"width": "1"}),
        *card("pageable", 0.1, **PAGEABLE),
    )
    found = trouble(lake)
    assert set(found) == {"a", "b", "c", "capped", "tensor", "link"}
    assert found["link"] == "below_limit: transfer.h2d is at 45% of the hardware's limit"
    assert [run(lake, "check", "--machine", name).exit_code for name in ("a", "healthy")] == [1, 0]


def test_a_vendors_figure_is_for_the_best_width_of_the_model_that_it_names(lake, tmp_path):
    def card(machine, best, device):
        return [
            row(value, machine=machine, device=device, params={"width": w}) for w, value in (("1", 50.0), ("4", best))
        ]

    publish(
        lake, *card("good", 100.0, "NVIDIA A10"), *card("poor", 98.0, "NVIDIA A10"), *card("other", 60.0, "NVIDIA A100")
    )
    table = tmp_path / "vendor.csv"
    table.write_text("model,benchmark,least,unit\na10,compute.fp32,0.099,TFLOP/s\n")
    frame = peakflow.check(lake.url, expect=table)
    assert list(zip(frame.summary, frame.kind, frame.baseline, strict=True)) == [
        ("poor: compute.fp32 is 1.0% slower than the expected figure", "below_limit", 99)
    ]
    run(lake, "ack", frame.id[0], "--why", "close enough", "--expect", table)
    assert run(lake, "check", "--expect", table).exit_code == 0
    table.write_text("model,benchmark,least,unit\nA10,memory.read,500,GB/s\n")
    result = run(lake, "check", "--expect", table)
    assert result.exit_code == 3 and "no value of memory.read to compare with: good, poor" in result.stderr
    table.write_text("model,benchmark,least,unit\nB200,memory.read,500,GB/s\n")
    with pytest.raises(UsageError, match="none of the models here: NVIDIA A10, NVIDIA A100"):
        run(lake, "check", "--expect", table)


def test_hosts_may_differ_but_a_large_copy_that_halves_is_found(lake):
    def host(name, speed):
        launch = {"benchmark": "launch.roundtrip", "unit": "us", "higher_is_better": False}
        return nights(name, value=speed, **PAGEABLE) + nights(name, value=100 / speed, **launch)

    flips = history("flips", (GOOD * 2 + [55.0]) * 10, device="flips", **PAGEABLE)
    halved = [*stepped("link", 50.0, LARGE_COPY), *stepped("host", 50.0, PAGEABLE | {"device": "host"})]
    publish(lake, *host("a", 14.0), *host("b", 13.0), *host("c", 4.4 * 1.4), *flips, *halved)
    assert [(group.worst.machine, group.worst.part) for group in groups_of(lake) if group.is_trouble] == [
        ("host", "host"),
        ("link", "link"),
    ]


def test_pairs_are_compared_by_position_and_printed_digits_are_no_difference(lake):
    def pair(machine, slot, value):
        where = {"device_id": f"{machine}/{slot}", "pci_address": f"0000:0{slot}:00.0", "source": "nvbandwidth"}
        return row(value, machine=machine, benchmark="transfer.peer", params={"peer": "0"}, **where)

    pairs = [pair(m, s, 10.0 if (m, s) == ("c", 1) else 250.0 if s < 3 else 20.0) for m in "abc" for s in (1, 2, 3)]
    printed = [row(value, machine=f"m{n}", source="table") for n, value in enumerate([0.5, 0.5, 0.4, 0.5, 0.2])]
    publish(lake, *pairs, *printed)
    assert [group.where for group in groups_of(lake)] == ["c card 0", "m4"]


def test_pairs_of_one_node_are_compared_by_their_kind_of_link(lake):
    def pair(slot, other):
        link = "nvlink" if slot // 2 == other // 2 else "sockets"
        value = 20.0 if link == "sockets" else 120.0 if (slot, other) == (2, 3) else 250.0
        where = {"device_id": f"GPU-{slot}", "pci_address": f"0000:0{slot}:00.0"}
        params = {"peer": f"0000:0{other}:00.0", "link": link, "size": str(2**28)}
        return nights("a", 4, value=value, benchmark="transfer.peer", params=params, **where)

    publish(lake, *(one for slot in range(6) for other in range(6) if other != slot for one in pair(slot, other)))
    assert [group.worst.summary for group in groups_of(lake)] == ["a card 2: transfer.peer is 52% slower than 5 peers"]


def test_a_lower_least_effect_finds_one_percent(lake):
    publish(lake, *history("a", [(100 if night < 30 else 99) + night * 7 % 5 / 100 for night in range(40)]))
    assert groups_of(lake) == []
    assert list(peakflow.check(lake.url, least_effect=1).summary) == ["a: compute.fp32 is 1.0% slower than before"]


def test_a_wrong_answer_outlasts_a_busy_night_and_one_that_comes_back_outlasts_a_good_one(lake):
    histories = {
        "busy": GOOD * 5 + ["wrong", "busy"],
        "once": GOOD * 5 + ["wrong"] + GOOD,
        "twice": GOOD * 5 + ["wrong"] + GOOD * 3 + ["wrong"] + GOOD,
    }
    publish(lake, *alone(histories), *history("lags", [*SLOW, "busy"]), *nights("peer"))
    assert trouble(lake) == {
        "busy": "failure: compute.fp32 gives a wrong answer",
        "twice": "failure: compute.fp32 gave a wrong answer in 2 of the last 11 runs",
        "lags": "outlier: compute.fp32 is 30% slower than 1 peer",
    }


def test_busy_cards_lower_the_coverage_and_are_no_trouble(lake):
    histories = {
        "free": GOOD * 25,
        "busy": GOOD * 6 + ["busy"] * 19,
        "taken": ["busy"] * 25,
        "lately": GOOD * 20 + ["disturbed"] * 5,
    }
    publish(lake, *alone(histories))
    result = run(lake, "check")
    assert (result.exit_code, result.stdout) == (0, "No trouble found.\n")
    assert result.stderr.splitlines() == [
        "peakflow: 2 of 4 cards measured this week; the oldest 19 days ago",
        "peakflow: checked 3 series: 3 against their past",
        "peakflow: not measured for over 14 days, so their health is unknown: busy",
        "peakflow: never measured, so their health is unknown: taken",
    ]
    result = run(lake, "check", "--machine", "taken")
    assert (result.exit_code, result.stdout) == (3, "Could not tell: the results are not enough.\n")


@pytest.mark.parametrize("days_ago", [-9000, (NOW - NOW.replace(year=1970, month=1, day=2)).days])
def test_a_run_with_a_wrong_date_hides_nothing_and_is_judged_alone(lake, days_ago):
    histories = {
        "slow": GOOD * 9 + SLOW * 3,
        "wrong": [*GOOD * 9, "wrong"],
        "fine": GOOD * 9,
        "slow then": GOOD * 9,
        "wrong then": GOOD * 9,
    }
    publish(lake, *alone(histories))
    then = {"slow": GOOD, "wrong": GOOD, "fine": GOOD, "slow then": SLOW, "wrong then": ["wrong"]}
    publish(lake, *alone(then, last=days_ago))
    slow, wrong = "change: compute.fp32 is 30% slower than before", "failure: compute.fp32 gives a wrong answer"
    assert trouble(lake) == {"slow": slow, "slow then": slow, "wrong": wrong, "wrong then": wrong}
    assert len(peakflow.check(lake.url, since="7d")) == 4


def test_a_renamed_host_is_no_moved_card(lake):
    before = history("old", GOOD * 8 + SLOW * 5, last=5, device_id="card")
    publish(lake, *before, *nights("new", 4, value=70.0, device_id="card"))
    assert [(group.where, group.cause) for group in groups_of(lake)] == [("new", "unknown")]


values = st.sampled_from([100.0, 99.8, 100.2, 90.0, 70.0, "wrong", "timeout"])


@few
@given(st.lists(st.lists(values, min_size=1, max_size=25), min_size=8, max_size=8), st.randoms(use_true_random=False))
def test_busy_runs_change_no_finding(tmp_path, histories, random):
    lake = new_lake(tmp_path / str(next(lakes)))
    publish(
        lake, *(one for n, own in enumerate(histories) for one in history(f"m{n}", own, last=1, device=f"d{n // 3}"))
    )
    before = groups_of(lake)
    statuses = ["busy", "disturbed", "interrupted"]
    busy = [
        row(
            random.choice(statuses),
            machine=f"m{n}",
            device=f"d{n // 3}",
            days_ago=day,
            driver="590",
            method=random.choice("12"),
        )
        for n in range(8)
        for day in [random.uniform(0, 0.9), *(random.uniform(0, 30) for _ in range(10))]
    ]
    publish(lake, *busy)
    assert groups_of(lake) == before


anything = st.lists(st.floats(1, 300), max_size=40)


@few
@given(
    st.lists(
        st.tuples(anything, anything, st.lists(st.floats(1, 90), min_size=10, max_size=10)), min_size=30, max_size=30
    )
)
def test_ten_runs_a_tenth_below_a_lasting_level_are_trouble_whatever_lay_between(tmp_path, cases):
    lake = new_lake(tmp_path / str(next(lakes)))
    histories = {f"m{n}": early + GOOD * 5 + between + last for n, (early, between, last) in enumerate(cases)}
    publish(lake, *alone(histories))
    assert set(trouble(lake)) == set(histories)


def test_a_benchmark_with_nearly_half_of_the_series_does_not_drag_its_part_along(lake):
    def card(machine, others):
        values = [("gemm.kernel", 80.0)] * 4 + [("compute.fp32", value) for value in others]
        return [
            one
            for n, (name, value) in enumerate(values)
            for one in stepped(machine, value, {"benchmark": name, "params": {"n": str(n)}, "device": machine})
        ]

    publish(lake, *card("one", [96.0, 100.0, 100.0, 100.0, 100.0]), *card("both", [96.0] * 5))
    assert trouble(lake) == {
        "one": "change: gemm.kernel is 20% slower than before",
        "both": "change: gemm.kernel is 20% slower than before; change: the cores are 4% slower than before",
    }


def test_an_ack_after_a_short_sweep_covers_only_the_benchmark_that_it_named(lake):
    read, copy, triad = MEMORY
    publish(lake, *history("a", GOOD * 9 + SLOW * 3, 1, **read), *nights("a", 12, **copy), *nights("a", 12, **triad))
    publish(lake, row(70.0, machine="a", days_ago=-0.1, **read))
    assert "memory.read is 30% slower" in run(lake, "ack", groups_of(lake)[0].id, "--why", "known").output
    publish(lake, *(row(70.0 if point is read else 100.0, machine="a", days_ago=-0.2, **point) for point in MEMORY))
    assert trouble(lake) == {}
    publish(lake, *(row(70.0, machine="a", days_ago=day, **point) for point in MEMORY for day in (-0.3, -0.4)))
    assert trouble(lake) == {"a": "change: memory is 30% slower than before"}


def test_the_limit_finds_a_link_that_is_slow_in_one_direction(lake):
    def card(machine, share):
        return [
            row(value, machine=machine, device=machine, hardware_limit=100.0, benchmark=name, params=params)
            for name, value in (("transfer.h2d", share), ("transfer.d2h", 85.0))
            for params in ({"memory": "pinned", "size": str(size)} for size in (2**27, 2**28))
        ]

    publish(lake, *card("bad", 20.0), *card("far socket", 50.0))
    assert trouble(lake) == {"bad": "below_limit: transfer.h2d is at 20% of the hardware's limit"}


def test_a_machine_is_accepted_only_on_results_that_could_have_rejected_it(lake):
    publish(lake, *alone({"fine": GOOD * 9, "slow tonight": GOOD * 9 + SLOW, "no reference": GOOD}))
    publish(lake, *history("stale", GOOD, 60, device="fine"))
    codes = dict.fromkeys(("slow tonight", "no reference", "stale"), 3) | {"fine": 0}
    assert {name: run(lake, "check", "--machine", name).exit_code for name in codes} == codes
    assert run(lake, "check").exit_code == 0


def test_since_says_that_it_leaves_out_open_trouble(lake):
    publish(lake, *history("a", GOOD * 10 + SLOW * 20))
    result = run(lake, "check", "--since", "7d")
    assert result.exit_code == 0 and "--since leaves out older trouble that is still open: 1" in result.stderr


def test_a_benchmark_of_ones_own_may_differ_between_cpus_as_hosts_do(lake):
    own = {"benchmark": "lab.blur", "device_kind": "cpu"}
    publish(lake, *history("a", GOOD, **own), *history("b", [56.0], **own), *history("c", GOOD * 9 + [90.0] * 3, **own))
    assert trouble(lake) == {"c": "change: lab.blur is 10% slower than before"}


def test_a_slow_link_leads_its_group_and_not_the_host_that_it_slows(lake):
    publish(lake, *stepped("a", 52.0, LARGE_COPY), *stepped("a", 45.0, PAGEABLE))
    assert [[one.part for one in group.findings] for group in groups_of(lake)] == [["link", "host"]]


def test_a_cpu_is_judged_as_a_host(lake):
    def cpu(machine, values):
        return [one for width in "124" for one in history(machine, values, device_kind="cpu", params={"width": width})]

    publish(lake, *cpu("other load", [56.0]), *cpu("idle", GOOD * 20), *cpu("halved", GOOD * 15 + [50.0] * 5))
    assert [(group.where, group.worst.part) for group in groups_of(lake) if group.is_trouble] == [("halved", "host")]


def test_of_the_versions_that_differ_from_the_peers_the_driver_is_tried_first(lake):
    publish(lake, *nights("a", value=70.0, driver="590", source_version="2"), *nights("b", source_version="1"))
    assert groups_of(lake)[0].worst.action.startswith("measure one node with the driver 580")


def test_a_lucky_week_long_ago_is_no_level_to_fall_from(lake):
    random = Random(0)
    usual = [round(random.gauss(100, 3.2), 1) for _ in range(250)]
    lucky = [*usual[:40], *[105.5] * 7, *usual[47:220], *(value - 2 for value in usual[220:])]
    fell = [*(value + 12 for value in usual[:40]), *usual[40:]]
    publish(lake, *alone({"lucky": lucky, "fell": fell}, **LARGE_COPY))
    publish(lake, *alone({"lucky": GOOD * 250, "fell": GOOD * 250}, **LARGE_COPY | {"backend": "opencl"}))
    assert list(trouble(lake)) == ["fell"]


def test_a_small_loss_after_a_good_beginning_stays_trouble_for_a_year(lake):
    random = Random(2)
    publish(lake, *alone({"early": [round(random.gauss(100 if night < 15 else 95, 2), 2) for night in range(365)]}))
    assert list(trouble(lake)) == ["early"]
