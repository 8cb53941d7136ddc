"""Discovery, a run and the check on nodes that we do not have. One card must not condemn another."""

import json

import pytest

import peakflow
from peakflow.lake.location import Lake
from peakflow.system.host import cpu_model
from tests.support.fake_node import AMD, INTEL, Card, Node, hgx, write
from tests.support.lake_rows import new_lake, publish, query, row

ROCM, MESA = "AMD Accelerated Parallel Processing", "rusticl"
MEASURE = "import peakflow, sys; peakflow.run(sys.argv[1], only=sys.argv[2], machine='node')"


def radeon(kernel="6.8.0-31", platforms=(MESA,)):
    names = {ROCM: "gfx1100", MESA: f"AMD Radeon RX 7900 XTX (radeonsi, navi31, LLVM 17.0.6, DRM 3.57, {kernel})"}
    opencl = {platform: names[platform] for platform in platforms}
    return Card("0000:03:00.0", "AMD Radeon RX 7900 XTX", AMD, "0x030000", opencl)


def instincts():
    return [Card(f"000{n}:02:00.0", "AMD Instinct MI300A", AMD, "0x120000", {ROCM: "gfx942"}) for n in range(4)]


def arcs(*buses):
    return [Card(f"0000:{bus:02x}:00.0", "Arc", INTEL, "0x030000", {"Intel": "Intel(R) Arc(TM) A770"}) for bus in buses]


def measured(node, benchmark="compute.fp32", **environment):
    """By card, the address and the statuses of the newest run."""
    assert node.python("-c", MEASURE, "health", benchmark, **environment).stderr.count("published") == 1
    text = """select device_id, pci_address, list(distinct status) from results
        where run_id = (select arg_max(run_id, measured_at) from results) group by all"""
    return {id: (address, *statuses) for id, address, statuses in query(Lake.named(node.lake), text)}


POD = [Card(card.address, is_given=number == 5) for number, card in enumerate(hgx())]
RYZEN = Card("0000:0e:00.0", "Raphael", AMD, "0x030000")
HEALTHY = {
    "HGX": (hgx(), {}, [card.address for card in hgx()]),
    "MIG on one": (hgx(3, card1={"mig": True}), {}, [card.address for card in hgx(3)]),
    "pod": (POD, {"dev": "tmpfs"}, [POD[5].address]),
    "Ryzen": ([*hgx(1), RYZEN], {}, ["0000:18:00.0"]),
    "PCI domains": (instincts(), {}, [card.address for card in instincts()]),
    "ROCm and Rusticl": ([radeon(platforms=(ROCM, MESA))], {}, ["0000:03:00.0"]),
}


@pytest.mark.parametrize(("cards", "settings", "addresses"), HEALTHY.values(), ids=HEALTHY)
@pytest.mark.slow
def test_a_healthy_node_has_each_card_once_and_no_finding(tmp_path, cards, settings, addresses):
    node = Node(tmp_path, cards, **settings)
    assert sorted(measured(node).values()) == [(address, "ok") for address in addresses]
    assert peakflow.check(node.lake).empty


@pytest.mark.parametrize("name", ["pod", "Ryzen", "PCI domains"])
@pytest.mark.slow
def test_health_passes_it_too(tmp_path, name):
    cards, settings, addresses = HEALTHY[name]
    result = Node(tmp_path, cards, **settings).peakflow("health", "--timeout", 300, "--format", "json")
    assert (result.returncode, [card["pci_address"] for card in json.loads(result.stdout)]) == (0, addresses)


def test_a_gpu_off_the_bus_costs_only_itself(tmp_path):
    node = Node(tmp_path, hgx(3, card1={"is_lost": True}))
    assert [status for _, status in sorted(measured(node).values())] == ["ok", "failed", "ok"]
    assert list(peakflow.check(node.lake).summary) == ["node card 1: the card cannot be used"]


@pytest.mark.slow
def test_a_node_on_which_no_gpu_is_left_has_a_finding_until_its_next_good_run(tmp_path):
    empty, repaired = Node(tmp_path / "a", []), Node(tmp_path / "b", hgx(1))
    empty.python("-c", MEASURE.replace("machine=", "gpus=8, machine="), "health", "compute.fp32")
    assert list(peakflow.check(empty.lake).cause) == ["failed: found 0 of 8 expected GPUs"]
    repaired.python("-c", MEASURE, "health", "compute.fp32", PEAKFLOW_LAKE=str(empty.lake))
    assert peakflow.check(empty.lake).empty


def test_a_job_gets_the_domain_of_the_card_that_it_was_given(tmp_path):
    assert list(measured(Node(tmp_path, instincts()), ROCR_VISIBLE_DEVICES="2")) == ["node/0002:02:00.0"]


@pytest.mark.slow
def test_cards_keep_the_ids_of_their_history_through_a_new_kernel_and_the_loss_of_a_neighbour(tmp_path):
    old = [f"node/{radeon().opencl[MESA]}/0", "node/Intel(R) Arc(TM) A770/0", "node/Intel(R) Arc(TM) A770/1"]
    lake = new_lake(tmp_path / "lake")
    publish(lake, *(row(machine="node", device_id=id, pci_address=None, days_ago=1) for id in old))
    before, after = Node(tmp_path / "a", [radeon(), *arcs(4, 5)]), Node(tmp_path / "b", [radeon("6.9.1"), *arcs(5, 6)])
    for node, ids in ((before, old), (after, [old[0], old[2], "node/0000:06:00.0"])):
        node.lake = node.environment["PEAKFLOW_LAKE"] = lake.url
        found = measured(node)
        assert sorted(found, key=found.get) == ids


def test_a_default_size_is_beyond_the_last_cache_of_an_mi300(tmp_path):
    write(sweep := tmp_path / "own.toml", '[[benchmark]]\nname = "memory.latency"')
    plan = Node(tmp_path, instincts()[:1]).peakflow("run", sweep, "--dry-run", "--format", "json")
    assert max(int(point["params"]["size"]) for point in json.loads(plan.stdout)) >= 2**30


def test_arm_cpus_have_names(tmp_path):
    for parts, name in ((["0xd4f"] * 2, "Neoverse V2"), (["0xd0b", "0xfff"], "Cortex-A76 + Arm CPU 0x41:0xfff")):
        write(tmp_path / "proc/cpuinfo", "".join(f"CPU implementer\t: 0x41\nCPU part\t: {part}\n\n" for part in parts))
        assert cpu_model(tmp_path) == name
