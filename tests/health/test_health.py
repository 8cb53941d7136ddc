"""`peakflow health` as a whole process, on the CPU and on fake nodes."""

import json
import os
import subprocess
import sys

import pytest

from peakflow.lake.location import Lake
from peakflow.lake.spool import spool_paths
from peakflow.measure.lock import machine_lock
from tests.support.fake_node import Node, hgx
from tests.support.lake_rows import new_lake, peakflow, query
from tests.support.processes import wait_until

AMPLE = "--timeout", 300  # The tests share the machine, and are not about speed.


def verdicts(node, *options):
    result = node.peakflow("health", *AMPLE, "--format", "json", *options)
    return result.returncode, json.loads(result.stdout)


def test_the_cpu_is_healthy_with_no_path_or_home_and_its_rows_reach_the_lake(tmp_path):
    lake = new_lake(tmp_path / "lake")
    environment = {
        "PEAKFLOW_LOCK": os.environ["PEAKFLOW_LOCK"],
        "PEAKFLOW_SHARED_CPUS": "1",
        "HOME": "/dev/null",
        "TMPDIR": str(tmp_path),
    }
    command = [sys.executable, "-X", "importtime", "-m", "peakflow", "health", "--device", "cpu", "--lake", lake.url]
    result = subprocess.run([*command, "--timeout", "300"], env=environment, capture_output=True, text=True)
    assert (result.returncode, result.stdout.splitlines()[0]) == (0, "healthy: 1 card passed")
    assert "prefect" not in result.stderr
    ((tested,),) = wait_until(lambda: query(lake, "select tested_bytes from results where benchmark = 'memory.test'"))
    assert 0 < tested <= 2**29


@pytest.mark.slow
def test_each_card_of_a_node_gets_its_own_verdict(tmp_path):
    cards = hgx(
        card0={"faults": {"memory.test": "wrong_byte"}},
        card1={"faults": {"burn": "errs_once"}},
        card2={"rates": {"memory": 0.9}},
        card3={"lanes": 8, "rates": {"transfer": 0.5}},
        card4={"jobs": 1},
        card5={"jobs": 1, "remapped": (0, 1, 0, 1)},
        card6={"rates": {"compute": [0.5, 1]}, "fields": {"3": 5_000_000}, "xids": [13, 31]},
    )
    node = Node(tmp_path, cards)
    status, found = verdicts(node, "--burn", 1)
    assert status == 1
    assert [(card["verdict"], card["part"]) for card in found] == [
        ("bad", "memory"),
        ("bad", "tensor"),
        ("bad", "memory"),
        ("bad", "link"),
        ("could not tell", None),
        ("bad", "memory"),
        ("healthy", None),
        ("healthy", None),
    ]
    assert "1 wrong word; the first place is byte 1,003 of" in found[0]["reason"]
    assert "1 block of 16 bytes differed from the reference, first in product 50 of" in found[1]["reason"]
    assert "10% slower than 5 peers" in found[2]["reason"]
    assert "8 of its 16 lanes" in found[3]["reason"]
    assert found[5]["action"] == "return the card"
    assert node.opened() == {card.address for card in cards if not card.jobs}

    lake = Lake.named(node.lake)
    wait_until(lambda: lake.exists() and query(lake, "select count(*) from runs") == [(2,)])
    counters = "select ecc_corrected, remap_failed, xids, vbios, retired_pages from counters where pci_address = '{}'"
    assert query(lake, counters.format(cards[5].address)) == [(0, True, [], "96.00.99", None)]
    assert query(lake, counters.format(cards[6].address))[0][:3] == (5_000_000, False, [13, 31])


@pytest.mark.parametrize(
    ("card", "headline"),
    [
        ({"rates": {"compute": 0.8}}, "cores: the cores are at 79% of the hardware's limit"),
        ({"rates": {"transfer.d2h": 0.3}}, "link: transfer.d2h is at 25% of the hardware's limit"),
        ({"faults": {"memory.read": "hang"}}, "memory: memory.read hangs: no answer within 8 s"),
    ],
)
@pytest.mark.slow
def test_a_lone_card_is_bad_by_its_limits(tmp_path, card, headline):
    result = Node(tmp_path, hgx(1, card0=card)).peakflow("health", *AMPLE)
    assert result.returncode == 1
    assert result.stdout.startswith(f"bad: card 0 (0000:18:00.0), {headline}")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cards", "settings", "options", "status", "headline"),
    [
        (hgx(1), {}, ["--gpus", 2], 1, "bad: found 1 of 2 expected GPUs"),
        (hgx(2, card0={"is_lost": True}), {}, [], 1, "bad: card 0 (0000:18:00.0): the GPU is on the bus, but no back"),
        (hgx(1), {"cuda_error": "cuInit failed: system not yet initialized"}, [], 1, "bad: card 0 (0000:18:00.0): the"),
        (hgx(2, card0={"mig": True}), {}, [], 0, "healthy: 2 cards passed"),
        (hgx(1), {}, ["--timeout", 4], 3, "could not tell: the time ran out"),
        (hgx(2), {"cuda": False}, ["--gpus", 2], 3, "could not tell: card 0 (0000:18:00.0): the GPU is on the bus"),
        (hgx(1, card0={"faults": {"memory.read": "crash"}}), {}, [], 3, "could not tell: card 0 (0000:18:00.0): mem"),
        (hgx(1, card0={"faults": {"memory.test": "hang"}}), {}, ["--timeout", 6], 3, "could not tell: "),
    ],
    ids=[
        "too few",
        "off the bus",
        "broken driver",
        "MIG",
        "no time to list",
        "no back end",
        "our crash",
        "out of time",
    ],
)
def test_only_the_nodes_own_faults_drain_it(tmp_path, cards, settings, options, status, headline):
    result = Node(tmp_path, cards, **settings).peakflow("health", *AMPLE, *options)
    assert (result.returncode, result.stdout[: len(headline)]) == (status, headline)


def test_a_lake_that_hangs_is_not_waited_for(tmp_path):
    node = Node(tmp_path, hgx(1))
    lake = new_lake(node.lake)
    gate = tmp_path / "gate"
    os.mkfifo(gate)
    with (tmp_path / "site/sitecustomize.py").open("a") as site:
        site.write(
            "from peakflow.lake.location import Lake\nexists = Lake.exists\n"
            f"Lake.exists = lambda lake: (open({str(gate)!r}).read(), exists(lake))[1]\n"
        )
    result = node.peakflow("health", *AMPLE)
    assert (result.returncode, query(lake, "from runs")) == (0, [])
    wait_until(spool_paths)
    (opened := tmp_path / "opened").touch()
    with gate.open("w"):
        opened.replace(gate)
    wait_until(lambda: query(lake, "select distinct sweep from results") == [("health",)])


def test_another_run_is_no_verdict_and_wrong_use_is_none_either(tmp_path):
    with machine_lock():
        locked = peakflow("health", "--timeout", "12")
    assert (locked.returncode, locked.stdout) == (3, "could not tell: another peakflow run is measuring this machine\n")
    no_lock = peakflow("health", PEAKFLOW_LOCK=str(tmp_path / "no/such/folder"))
    assert (no_lock.returncode, "cannot take the machine's lock" in no_lock.stdout) == (3, True)
    for options in (["--device", "nothing"], ["--burn", "30", "--timeout", "20"], ["--gpus", "-1"]):
        assert peakflow("health", *options).returncode == 2
