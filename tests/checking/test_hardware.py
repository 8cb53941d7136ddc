"""Findings from the cards' error counters."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from peakflow.checking.notes import ACK, note_findings
from peakflow.checking.signs import REBOOT, RESET, RETURN, signs_of
from tests.support.checks import groups_of, nights, stepped, trouble
from tests.support.lake_rows import publish, row

GOOD = {
    "ecc_corrected": 9e6,
    "ecc_uncorrected": 0,
    "lifetime_ecc_uncorrected": 2,
    "retired_pages": 63,
    "nvlinks_up": 18,
}


def reading(machine, days_ago=0, added=None, xids=(), value=100.0, fields=None, **counters):
    columns = {"counters": GOOD | counters, "counters_added": added or {}, "counted_s": 10.0, "xids": list(xids)}
    return row(value, machine=machine, days_ago=days_ago, benchmark="first", **columns | (fields or {}))


def test_each_bad_counter_names_its_part_and_what_to_do(lake):
    bad = {
        "a": ({"remap_failed": 1}, "memory", RETURN),
        "b": ({"remap_pending": 1}, "memory", RESET),
        "c": ({"sram_threshold_exceeded": 1}, "memory", RETURN),
        "d": ({"retired_pages": 64}, "memory", RETURN),
        "e": ({"ecc_uncorrected": 1, "value": "busy"}, "memory", RESET),
        "f": ({"recovery_action": 1}, None, RESET),
        "g": ({"recovery_action": 2}, None, REBOOT),
        "h": ({"xids": [31, 79]}, "link", REBOOT),
        "i": ({"xids": [119]}, None, RESET),
        "j": ({"added": {"pcie_replays": 81}}, "link", "reseat"),
        "k": ({"added": {"nvlink_crc_errors": 1001}}, "link", "reset"),
        "l": ({"added": {"nvlink_recoveries": 1}}, "link", "reset"),
        "m": ({"added": {"power_brake_s": 5}}, "cores", "check the card's power"),
        "n": ({"added": {"hardware_thermal_s": 5}}, "cores", "check the card's fans"),
        "o": ({"nvlinks_up": 17}, "link", "reset"),
    }
    harmless = {"pcie_replays": 80, "nvlink_crc_errors": 1000, "power_cap_s": 10, "thermal_s": 10, "ecc_corrected": 1e6}
    publish(
        lake,
        *(reading(machine, 1) for machine in bad),
        *(reading(machine, **signs) for machine, (signs, *_) in bad.items()),
        reading("harmless", added=harmless, xids=[13, 31, 43], rows_remapped_corrected=20),
        reading("rebooted", 1, ecc_uncorrected=3, pcie_replays=500),
        reading("rebooted", pcie_replays=0),
        reading("lacking", 1),
        reading("lacking", fields={"counters": {"pcie_replays": 0}}),
    )
    found = {group.worst.machine: group.worst for group in groups_of(lake)}
    assert found.keys() == bad.keys()
    for machine, (_, part, action) in bad.items():
        assert (found[machine].kind, found[machine].part) == ("hardware", part)
        assert found[machine].action.startswith(action)


@pytest.mark.parametrize(
    ("model", "links", "mig", "down"),
    [
        ("NVIDIA H100 80GB HBM3", [18, 18, 17, 0], False, [2, 3]),
        ("NVIDIA H100 PCIe", [12, 12, 0, 0], False, []),
        ("NVIDIA A100-SXM4-80GB", [12, 12, 12, 0], True, []),
    ],
)
def test_nvlinks_are_down_against_the_siblings_unless_the_card_has_no_bridge(lake, model, links, mig, down):
    cards = ({"device": model, "device_id": str(n), "pci_address": str(n), "mig": mig} for n in range(4))
    publish(lake, *(reading("node", fields=card, nvlinks_up=up) for card, up in zip(cards, links, strict=True)))
    assert sorted(int(one.device_id) for group in groups_of(lake) for one in group.findings) == down


def test_an_accepted_fault_returns_only_when_it_grows(lake):
    publish(lake, reading("node", 3), reading("node", 2, ecc_uncorrected=1))
    note_findings(lake, ACK, groups_of(lake)[0].findings, "reset on Friday")
    publish(lake, reading("node", 1, ecc_uncorrected=1))
    assert trouble(lake) == {}
    publish(lake, reading("node", 0, ecc_uncorrected=2))
    assert trouble(lake) == {"node": "hardware: memory has had 2 uncorrected ECC errors since the driver started"}


def test_a_link_is_narrow_against_its_slot_from_the_run_that_showed_it(lake):
    link = {"benchmark": "transfer.h2d", "unit": "GB/s"}
    publish(
        lake,
        *stepped("narrowed", 100.0, link | {"pcie_slot_width": 16}, pcie_width=8),
        *nights("wired so", **link, pcie_width=8, pcie_slot_width=8),
        *nights("virtual", **link, pcie_width=8),
        *nights("idle", pcie_width=1, pcie_slot_width=16),
    )
    (group,) = groups_of(lake)
    assert group.worst.summary == "narrowed: the PCIe link has 8 of its 16 lanes"
    assert group.since.isoformat() == row(days_ago=5)["measured_at"]


def test_a_count_that_rose_with_a_loss_is_its_cause_and_one_that_always_rises_is_not(lake):
    memory = {"benchmark": "memory.read", "unit": "GB/s"}
    readings = (
        reading("node", day, rows_remapped_corrected=12 * (day <= 5), ecc_corrected=5000 * (20 - day))
        for day in range(20)
    )
    publish(lake, *stepped("node", 80.0, memory), *readings)
    assert [group.cause for group in groups_of(lake)] == ["remapped rows rose by 12"]


@given(
    st.dictionaries(
        st.sampled_from(
            ["ecc_corrected", "lifetime_ecc_uncorrected", "pcie_replays", "nvlink_crc_errors", "power_brake_s"]
        ),
        st.floats(0, 1e15),
    )
)
def test_totals_from_before_a_run_are_no_sign(counters):
    assert not list(signs_of({"counters": counters, "counters_added": {}, "counted_s": 3, "xids": [], "mig": False}))
