"""The limits against NVIDIA's data sheets and architecture white papers, which round to about three digits."""

import platform
from dataclasses import replace

import pytest

from peakflow.backends.info import Board
from peakflow.devices import limits
from peakflow.units import GIB, MIB

# Compute capability, multiprocessors, boost clock, memory clock, bus width and PCIe generation.
CARDS = {
    "P100 SXM2": (60, 56, 1480, 715, 4096, 3),
    "V100 SXM2": (70, 80, 1530, 877, 4096, 3),
    "T4": (75, 40, 1590, 5001, 256, 3),
    "A100 40GB": (80, 108, 1410, 1215, 5120, 4),
    "RTX A6000": (86, 84, 1800, 8001, 384, 4),
    "RTX 4090": (89, 128, 2520, 10501, 384, 4),
    "H100 SXM": (90, 132, 1980, 2619, 5120, 5),
    "RTX 5090": (120, 170, 2407, 14001, 512, 5),
}
# Dense rates in tera-operations a second. NVIDIA gives the H100's tensor rates below fp64 at 1,830 MHz.
RATES = {
    "P100 SXM2": {"fp64": 5.3, "fp32": 10.6, "fp16": 21.2},
    "V100 SXM2": {"fp64": 7.8, "fp32": 15.7, "fp16": 31.4, "int8_dot": 62.8},
    "T4": {"fp32": 8.1, "fp16": 16.2, "int32": 8.1, "matrix.fp16": 65, "matrix.int8": 130},
    "A100 40GB": {
        "fp64": 9.7,
        "fp32": 19.5,
        "fp16": 78,
        "int32": 19.5,
        "matrix.fp64": 19.5,
        "matrix.tf32": 156,
        "matrix.fp16": 312,
        "matrix.bf16": 312,
        "matrix.int8": 624,
    },
    "RTX A6000": {"fp32": 38.7, "int32": 19.4, "matrix.tf32": 77.4, "matrix.fp16": 154.8, "matrix.int8": 309.7},
    "RTX 4090": {"fp64": 1.29, "fp32": 82.6, "int32": 41.3, "matrix.fp16": 330.3, "matrix.fp8": 660.6},
    "H100 SXM": {"fp64": 33.5, "fp32": 66.9, "fp16": 133.8, "bf16": 133.8, "int32": 33.5, "matrix.fp64": 66.9},
    "RTX 5090": {"fp32": 104.8},
}
H100_TENSOR_RATES = {"matrix.tf32": 494.7, "matrix.fp16": 989.4, "matrix.fp8": 1978.9, "matrix.int8": 1978.9}
MEMORY_GB_S = dict(zip(CARDS, (732, 900, 320, 1555, 768, 1008, 3352, 1792), strict=True))
X16_LINK_GB_S = {3: 15.75, 4: 31.5, 5: 63.0}


@pytest.fixture
def card(cpu, monkeypatch):
    monkeypatch.setattr(platform, "machine", lambda: "x86_64")

    def card(name, **changes):
        capability, units, clock, memory_clock, bus_width, generation = CARDS[name]
        board = Board(
            max_clock_mhz=clock,
            max_memory_clock_mhz=memory_clock,
            bus_width_bits=bus_width,
            max_pcie_generation=generation,
            max_pcie_width=16,
        )
        known = {"compute_capability": capability, "compute_units": units, "board": replace(board, **changes)}
        return replace(cpu, kind="gpu", cache_bytes=50 * MIB, shares_host_memory=False, **known)

    return card


@pytest.mark.parametrize("name", CARDS)
def test_the_limits_are_the_published_ones(card, name):
    found = {kind: limits.arithmetic(card(name), kind) / 1000 for kind in RATES[name]}
    assert found == pytest.approx(RATES[name], rel=0.006)
    assert limits.memory_bus(card(name), 2 * GIB) == pytest.approx(MEMORY_GB_S[name], rel=0.003)
    assert limits.host_link(card(name)) == pytest.approx(X16_LINK_GB_S[CARDS[name][-1]], rel=0.001)


def test_the_h100s_tensor_cores_and_shared_memory(card):
    found = {kind: limits.arithmetic(card("H100 SXM", max_clock_mhz=1830), kind) / 1000 for kind in H100_TENSOR_RATES}
    assert found == pytest.approx(H100_TENSOR_RATES, rel=0.001)
    assert limits.local_memory(card("H100 SXM")) == pytest.approx(33_454, rel=0.001)  # 32 banks of 4 bytes


def test_a_narrower_slot_has_a_lower_limit(card):
    assert limits.host_link(card("A100 40GB", max_pcie_width=4)) == pytest.approx(7.877, rel=0.001)


def test_there_is_no_limit_where_it_could_be_wrong(card, cpu, monkeypatch):
    assert limits.arithmetic(cpu, "fp32") is None
    assert limits.local_memory(cpu) is None
    assert limits.arithmetic(card("H100 SXM"), "int8") is None
    assert limits.arithmetic(card("H100 SXM", max_clock_mhz=None), "fp32") is None
    assert limits.memory_bus(card("H100 SXM"), 512 * MIB) is None
    assert limits.memory_bus(replace(card("H100 SXM"), cache_bytes=256 * MIB), 2 * GIB) is None
    assert limits.memory_bus(card("H100 SXM", mig=True), 2 * GIB) is None
    assert limits.host_link(replace(card("H100 SXM"), shares_host_memory=True)) is None
    monkeypatch.setattr(platform, "machine", lambda: "aarch64")
    assert limits.host_link(card("H100 SXM")) is None
