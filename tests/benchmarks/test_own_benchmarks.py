"""A user's benchmark, from its files to the lake."""

import json
import os
import re
import shutil

import numpy as np
import pytest

from peakflow.backends import source
from peakflow.backends.source import kernel_text
from peakflow.benchmarks import Output, WrongResult, catalogue
from peakflow.benchmarks.framework import own
from peakflow.cli.listing import benchmarks
from peakflow.cluster.lab import load_lab
from peakflow.devices.discovery import Inventory
from peakflow.display.tables import Format
from peakflow.errors import UsageError
from peakflow.lake.publish import publish_spools
from peakflow.measure import supervisor
from peakflow.measure.run import Run
from peakflow.outcomes import PointError
from peakflow.sweeps.reader import load_sweep, parse_sweep
from peakflow.system.isolation import Child
from tests.support import ROOT, bench
from tests.support.lake_rows import new_lake, query

EXAMPLES = ROOT / "examples"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(supervisor, "_settle", lambda *_: None)
    copy = shutil.copytree(EXAMPLES, tmp_path / "a lab's kernels")
    edit(copy / "blur.py", "2**24", "10_007")
    return copy


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def sweep_of(folder, *lines):
    (folder / "blur.toml").write_text("\n".join(["[[benchmark]]", 'file = "blur.py"', *lines]))
    return load_sweep(str(folder / "blur.toml"))


def measured(sweep, device, lake):
    bench.close()
    run = Run(sweep, Inventory("node", [device], [], []))
    with run.spooled(lake):
        run.measure(device)
    publish_spools()
    return run.rows


def test_the_example_runs_and_its_best_configuration_is_found(folder, info, tmp_path):
    lake = new_lake(tmp_path / "lake")
    rows = measured(sweep_of(folder, "group = [64, 256]", "per_item = [16]", "size = [1000, 10007]"), info, lake)
    assert [(row["status"], row["params"]["group"]) for row in rows] == [("ok", "64")] * 2
    rows += measured(sweep_of(folder, "size = 1000"), info, lake)
    best = max(rows[0], rows[2], key=lambda row: row["value"])
    assert query(lake, "select params, configuration, value from best_configurations order by params") == [
        ({"size": row["params"].pop("size")}, row["params"], row["value"]) for row in (best, rows[1])
    ]


def test_a_benchmark_may_name_its_part(folder, cpu, tmp_path):
    lake = new_lake(tmp_path / "lake")
    edit(folder / "blur.py", "AXES, where", 'AXES, part="memory", where')
    measured(sweep_of(folder), cpu, lake)
    assert query(lake, "select status, part from standing") == [("ok", "memory")]
    edit(folder / "blur.py", '"memory"', '"fan"')
    with pytest.raises(UsageError, match="the part cannot be 'fan'; choose from cores, tensor, memory, link, "):
        sweep_of(folder)


def test_a_compile_error_and_a_wrong_result_cost_only_their_points(folder, cpu, tmp_path):
    faults = "#if PER_ITEM == 2\nundeclared_thing;\n#elif PER_ITEM == 3\nif (i == 5) continue;\n#endif\nif (i < size)"
    edit(folder / "blur.cl", "        if (i < size)", faults)
    broken, wrong, right = measured(sweep_of(folder, "per_item = [2, 3, 1]"), cpu, new_lake(tmp_path / "lake"))
    assert [row["status"] for row in (broken, wrong, right)] == ["failed", "wrong", "ok"]
    assert re.search(r"blur\.cl:\d+.*undeclared_thing", broken["reason"].splitlines()[0])
    assert "element 5 is nan" in wrong["reason"]


@pytest.mark.parametrize(
    ("file", "old", "new", "is_same"),
    [
        ("blur.cl", "1.0f / 3", "0.333f", False),
        ("blur.cl", "The mean", "The average", True),
        ("blur.py", "8 * size", "4 * size", False),
        ("blur.py", "three-point", "3-point", True),
    ],
)
def test_an_edit_to_the_code_changes_the_method(folder, file, old, new, is_same):
    before = sweep_of(folder).requests[0].benchmark.versions["all"]
    edit(folder / file, old, new)
    assert (sweep_of(folder).requests[0].benchmark.versions["all"] == before) is is_same


def test_a_users_digest_stays_that_of_release_0_2_1_whatever_peakflow_changes(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "KERNELS", tmp_path / "no dialect")
    monkeypatch.setitem(source.BUILD_OPTIONS, "cuda", ("--std=c++23",))
    (tmp_path / "one.h").write_text("#define ONE 1 // one\n")
    (tmp_path / "k.cl").write_text('#include "one.h"\n/* stays */ KERNEL(ONE) k() {}\n')
    (tmp_path / "mine.py").write_text(
        '"""A docstring."""\nfrom peakflow.benchmarks import benchmark  # a comment\n'
        '@benchmark("lab.k", "us")\ndef k(device):\n    device.kernel("k.cl", "k")\n'
    )
    assert own.from_file(tmp_path / "mine.py")["lab.k"].versions == {"all": "2.c1f80cff"}


@pytest.mark.parametrize(
    ("version", "method"),
    [
        ('"3"', "3"),
        ("0", "0"),
        ('"2.57714394"', "2.57714394"),
        ('{"all": "1", "cuda": "2", "opencl gpu": "3"}', "1"),
        ('{"all": "1", "opencl cpu": "2", "opencl": "3"}', "3"),
    ],
)
def test_a_declared_version_replaces_the_digest(folder, cpu, version, method):
    edit(folder / "blur.py", "AXES, where", f"AXES, version={version}, where")
    edit(folder / "blur.cl", "1.0f / 3", "1 / 3.0f")
    assert [row["method"] for row in Run(sweep_of(folder), Inventory("node", [cpu], [], [])).rows] == [method]


def test_two_files_cannot_share_a_name_even_with_one_version(folder):
    edit(folder / "blur.py", "AXES, where", "AXES, version=1, where")
    (folder / "other.py").write_text((folder / "blur.py").read_text().replace("8 * size", "4 * size"))
    with pytest.raises(UsageError, match="another benchmark is called"):
        sweep_of(folder, "[[benchmark]]", 'file = "other.py"')


def test_a_benchmark_travels_with_a_lab_and_keeps_its_method(folder, cpu, tmp_path):
    (folder / "third.h").write_text('#define THIRD (1.0f / 3) // "é" \\n \x7f\n')
    edit(folder / "blur.cl", "(1.0f / 3)", "THIRD")
    edit(folder / "blur.cl", "KERNEL", '#include "third.h"\nKERNEL')
    method = sweep_of(folder).requests[0].benchmark.versions["all"]
    (tmp_path / "lab.toml").write_text(f'lake = "{tmp_path}/lake"\nnodes = ["a"]\nsweep = "{folder.name}/blur.toml"')
    text = load_lab(str(tmp_path / "lab.toml")).sweep_files["blur.toml"]
    shutil.rmtree(folder)
    (row,) = measured(parse_sweep("blur.toml", text, "blur.toml"), cpu, new_lake(tmp_path / "lake"))
    assert (row["status"], row["method"]) == ("ok", method)


def test_an_installed_package_adds_benchmarks_and_a_broken_one_costs_only_itself(folder, cpu, monkeypatch, caplog):
    (metadata := folder / "lab-1.dist-info").mkdir()
    (metadata / "METADATA").write_text("Name: lab\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text("[peakflow.benchmarks]\ngone = not_there\nblur = blur\n")
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setattr("peakflow.benchmarks.from_packages", own.from_packages.__wrapped__)
    assert "lab.blur" in catalogue()
    assert "not_there" in caplog.text
    sweep = parse_sweep("s", '[[benchmark]]\nname = "lab.blur"', "s")
    assert [row["status"] for row in measured(sweep, cpu, new_lake(folder / "lake"))] == ["ok"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("import numpy", "import not_there", "blur.py, line 1: ModuleNotFoundError"),
        ("def blur(", "def blur((", "SyntaxError"),
        ('"GB/s"', '"MB/s"', "line 8: ValueError: the unit cannot be 'MB/s'"),
        ('"lab.blur"', '"memory.read"', "another benchmark is called 'memory.read'"),
        ('count("size"', 'count("Size"', "an axis cannot be called 'Size'"),
        ('count("group"', 'count("size"', "two axes are called 'size'"),
        ("size, group, per_item)", "size, group)", "must take (device, size, group, per_item)"),
        ("10_007", '"many"', "the default of size cannot be 'many'"),
        ("@benchmark", "# @benchmark", "no function marked with @benchmark"),
        ("AXES, where", "AXES, version=1.10, where", "the version cannot be 1.1"),
        ("AXES, where", "AXES, version={'cuda': '2'}, where", 'start with "all"'),
        ("AXES, where", "AXES, version={'all': '1', 'amd': '2'}, where", "use only all, opencl, cuda"),
        ("<= 1024", "<= 1", "rejects every one of its points"),
        ('axes["group"]', 'axes["grop"]', "raised KeyError('grop')"),
    ],
)
def test_a_mistake_in_the_file_is_named_before_anything_runs(folder, cpu, old, new, message):
    edit(folder / "blur.py", old, new)
    with pytest.raises(UsageError, match=re.escape(message)):
        sweep_of(folder).points(cpu)


@pytest.mark.parametrize(("file", "old"), [("blur.cl", "1.0f / 3"), ("blur.py", "8 * size")])
def test_an_edit_during_a_run_is_not_measured_under_the_old_method(folder, file, old):
    planned = sweep_of(folder).requests[0].benchmark
    edit(folder / file, old, f"1 * {old}")
    with pytest.raises(PointError, match="edited during the run"):
        planned.prepare(None)


def test_headers_may_include_each_other_and_keep_their_line_numbers(tmp_path):
    (tmp_path / "a.h").write_text('#pragma once\n#include "b.h"\nin_a')
    (tmp_path / "b.h").write_text('#include "a.h"\nin_b')
    (tmp_path / "k.cl").write_text('#include "a.h"\n#include "a.h"\nin_k')
    text = kernel_text(tmp_path / "k.cl", mark_lines=True)
    assert re.findall(r'#line (\d) "(.+)"\n\n(in_\w)', text) == [
        ("1", "b.h", "in_b"),
        ("2", "a.h", "in_a"),
        ("2", "k.cl", "in_k"),
    ]


def test_a_developers_settings_do_not_reach_the_child(monkeypatch):
    monkeypatch.setenv("CUDA_LAUNCH_BLOCKING", "1")
    with Child(supervisor.CHILD_ENVIRONMENT) as child:
        assert child.call(os.getenv, "CUDA_LAUNCH_BLOCKING", seconds=60) is None


def test_the_benchmarks_of_a_file_are_listed(folder, capsys):
    benchmarks(folder / "blur.py", format=Format.JSON)
    assert [row["benchmark"] for row in json.loads(capsys.readouterr().out)] == ["lab.blur"]


def test_packed_files_stay_in_their_folder():
    text = '[[benchmark]]\nfile = "a.py"\n[packed_files."a.py"]\n"../a.py" = ""'
    with pytest.raises(UsageError, match="cannot travel"):
        parse_sweep("s", text, "s")


def poisoned_then_written(device, dtype, tolerance):
    expected = np.arange(100).astype(dtype)
    out = Output(device, expected, tolerance)
    out.poison()
    with pytest.raises(WrongResult) as caught:
        out.check(1)
    device.upload(out.buffer, expected.view(np.uint8))
    out.check(1)
    return str(caught.value)


@pytest.mark.parametrize(("dtype", "tolerance"), [("u1", 0), ("i8", 0), ("u4", 0.1), ("f2", 0.01), ("c8", 1e-6)])
def test_no_element_of_a_poisoned_output_passes(cpu, dtype, tolerance):
    assert bench.on_device(cpu, poisoned_then_written, dtype, tolerance).startswith("100 of 100")


def test_the_manual_shows_the_example_as_it_is():
    page = (EXAMPLES.parent / "docs/own-benchmarks.md").read_text()
    assert [path.read_text() in page for path in EXAMPLES.glob("blur.*")] == [True] * 3
