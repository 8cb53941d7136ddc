"""A series ends when its reading changes, and only then."""

import json
from copy import deepcopy
from dataclasses import replace

import pytest

from peakflow.benchmarks.framework.versions import parse_version, version_on
from tests.benchmarks.reading_code import ADVICE, RECORD, changed_files, kernel_code, present, python_code, unraised

TIMED = "from a import finish\ndef run(copies):\n    for copy in copies:\n        copy()\n        finish()\n"
KERNEL = "#define N 2\nvoid f() { g(N); }\n"


def test_the_code_behind_each_reading_is_the_recorded_one():
    recorded, now = json.loads(RECORD.read_text()), present()
    assert changed_files(recorded, now) == [], ADVICE
    assert recorded["benchmarks"] == now["benchmarks"], ADVICE


@pytest.mark.parametrize(
    ("code", "text", "old", "new", "is_same"),
    [
        (python_code, TIMED, "        finish()", "    finish()", False),
        (python_code, TIMED, "copy()", "copy(0)", False),
        (python_code, TIMED, "import finish", "import flush as finish", False),
        (python_code, TIMED, "from a", "from moved.a", True),
        (python_code, TIMED, "(copies):", '(copies: list) -> None:\n    """Copies."""  # all of them', True),
        (kernel_code, KERNEL, "N 2", "N 3", False),
        (kernel_code, KERNEL, "2\nvoid", "2 void", False),
        (kernel_code, KERNEL, "{ g(N); }", "{\n    /* twice */ g(N);  // so\n}", True),
    ],
)
def test_a_change_of_meaning_counts_and_one_of_layout_does_not(code, text, old, new, is_same):
    assert old in text
    assert (code(text.replace(old, new)) == code(text)) is is_same


def test_a_change_needs_a_word_on_each_benchmark_that_rests_on_it():
    old = present()
    new = deepcopy(old)
    new["files"]["kernels/launch.cl"] = "edited"
    assert unraised(old, new) == ["launch.dispatch", "launch.roundtrip"]
    new["benchmarks"]["launch.dispatch"]["versions"]["opencl"] = "raised"
    assert unraised(old, new) == ["launch.roundtrip"]
    new["files"]["measure/loop.py"] = "edited"
    assert set(unraised(old, new)) == old["benchmarks"].keys() - {"launch.dispatch"}


def test_a_version_can_be_raised_for_some_devices_only(cpu):
    devices = [cpu, replace(cpu, kind="gpu"), replace(cpu, kind="gpu", backend="cuda")]

    def methods(version):
        return [version_on(device, parse_version(version)) for device in devices]

    assert methods({"all": "2", "cuda": "3"}) == ["2", "2", "3"]
    assert methods({"all": "2", "cuda": "3", "gpu": "4"}) == ["2", "4", "4"]
    assert methods({"all": "2", "opencl gpu": "3"}) == ["2", "3", "2"]
