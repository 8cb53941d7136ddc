import shutil
import subprocess
import sys
from contextlib import nullcontext
from importlib import metadata
from pathlib import Path
from types import SimpleNamespace

import pytest

from peakflow.errors import PeakflowError
from peakflow.install import cuda, pycuda_wheel, wheels
from peakflow.install.cuda import choose_version, install_cuda
from peakflow.install.packages import requirements
from tests.support import ROOT

CUDA_12 = {"cuda-bindings": "12.9.4", "nvidia-cublas-cu12": "12.9.1", "nvidia-cuda-nvrtc-cu12": "12.9.86"}
CUDA_13 = {"cuda-bindings": "13.0.3", "nvidia-cublas": "13.1.0", "nvidia-cuda-nvrtc": "13.0.88"}
PYCUDA = {"pycuda": "2026.1"}
V100, H100 = (13_000, [70]), (13_000, [90])


@pytest.mark.parametrize(
    ("driver", "cards", "version"), [(13_000, [90], 13), (13_010, [90, 70], 12), (12_020, [90], 12), (13_000, [60], 12)]
)
def test_cuda_is_chosen_by_driver_and_cards(driver, cards, version):
    assert choose_version(driver, cards) == version


def test_a_driver_before_525_is_named():
    with pytest.raises(PeakflowError, match="525"):
        choose_version(11_080, [80])


def test_an_extra_lists_only_what_it_adds():
    assert set(requirements("cuda12")) == {*CUDA_12, "pycuda"}


@pytest.fixture
def node(tmp_path, monkeypatch):
    """Sets what is installed and what the driver says. Gives a list that gets pip's commands."""
    own = metadata.requires("peakflow")

    def node(levels, installed, **needs):
        for name, version in ({"peakflow": "1"} | installed).items():
            (folder := tmp_path / f"{name.replace('-', '_')}-{version}.dist-info").mkdir()
            lines = [f"Name: {name}", f"Version: {version}"]
            lines += [f"Requires-Dist: {one}" for one in (needs | {"peakflow": own}).get(name, [])]
            (folder / "METADATA").write_text("\n".join(lines))
        commands, driver = [], SimpleNamespace(call=lambda *_, **__: levels)
        monkeypatch.setattr(metadata.DistributionFinder.Context, "path", [str(tmp_path)])
        monkeypatch.setattr(sys, "prefix", str(tmp_path))
        monkeypatch.setattr(cuda, "Child", lambda _: nullcontext(driver))
        monkeypatch.setattr(cuda, "build_pycuda", lambda _: "pycuda")
        monkeypatch.setattr(cuda, "pip", lambda *words: commands.append([word.split("<")[0] for word in words]))
        return commands

    return node


@pytest.mark.parametrize(
    ("levels", "installed", "version", "commands"),
    [
        (H100, {}, 13, [["install", *CUDA_13, "pycuda"]]),
        (H100, CUDA_13 | PYCUDA, 13, []),
        (H100, CUDA_12 | PYCUDA, 12, []),
        (H100, CUDA_13 | {"pycuda": "2022.1"}, 13, [["install", "pycuda"]]),
        (
            V100,
            CUDA_13 | PYCUDA,
            12,
            [["install", *CUDA_12], ["uninstall", "--yes", "nvidia-cublas", "nvidia-cuda-nvrtc"]],
        ),
    ],
    ids=["new", "again", "shared with older nodes", "old PyCUDA", "an older card"],
)
def test_only_what_is_left_to_do_is_done(node, levels, installed, version, commands):
    done = node(levels, installed)
    assert (install_cuda(None), done) == (version, commands)


@pytest.mark.parametrize("need", ["nvidia_cublas_cu12==12.8.4", "toolkit[cublas]"])
def test_the_libraries_of_another_package_are_left_alone(node, need):
    installed = {"torch": "2.9", "toolkit": "12.8", "nvidia-cublas-cu12": "12.8.4"}
    done = node(H100, installed, torch=[need], toolkit=["nvidia-cublas-cu12; extra == 'cublas'"])
    for version in (12, 13):
        with pytest.raises(PeakflowError, match="nvidia-cublas-cu12, which torch needs"):
            install_cuda(version)
    assert done == []


def test_condas_packages_are_left_alone(node, tmp_path):
    node(H100, {"cuda-bindings": "12.9.4"})
    (tmp_path / "conda-meta").mkdir()
    (tmp_path / "conda-meta/cuda-bindings-12.9.4-py312_0.json").touch()
    with pytest.raises(PeakflowError, match="conda env update"):
        install_cuda(None)


def test_zig_builds_what_the_sites_compiler_cannot(tmp_path, monkeypatch):
    tried = []

    def build(_, command, folder):
        tried.append(command)
        if "c++" not in command:
            raise PeakflowError("too new")
        return folder

    monkeypatch.setenv("CXX", "env g++")
    monkeypatch.setattr(pycuda_wheel, "pip", lambda *_: None)
    monkeypatch.setattr(pycuda_wheel, "_build", build)
    monkeypatch.setattr("sysconfig.get_path", lambda _: tmp_path)
    (tmp_path / "Python.h").touch()
    pycuda_wheel.build_pycuda(tmp_path)
    assert [tried[0], Path(tried[1][2]).name] == [["env", "g++"], "zig"]


def test_a_folder_of_wheels_gets_what_was_built_last(tmp_path, monkeypatch):
    def build(name, folder):
        (wheel := folder / f"{name}-1-py3-none-any.whl").write_text("new")
        return wheel

    def pip(command, *words):  # As the real one, it keeps a file that is there.
        if command == "wheel":
            build("peakflow", words[2])
        for wheel in (Path(str(word).partition("[")[0]) for word in words if ".whl" in str(word)):
            if not (words[2] / wheel.name).exists():
                shutil.copy(wheel, words[2])

    monkeypatch.setattr(wheels, "pip", pip)
    monkeypatch.setattr(wheels, "build_pycuda", lambda folder, _: build("pycuda", folder))
    for name in ("peakflow", "pycuda"):
        build(name, tmp_path).write_text("old")
    assert wheels.collect_wheels(tmp_path, ROOT, 12, "2.28", ["s3"]) == "peakflow[s3,cuda12]"
    assert [wheel.read_text() for wheel in tmp_path.glob("*.whl")] == ["new", "new"]


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
@pytest.mark.parametrize(
    ("arguments", "called"),
    [
        ("run HAS_NVIDIA=yes", ["install-cuda", "run"]),
        ("run HAS_NVIDIA=", ["run"]),
        ("run HAS_NVIDIA=yes CUDA=no", ["run"]),
        ("run HAS_NVIDIA= CUDA=12", ["install-cuda --cuda=12", "run"]),
        (".venv/installed-dev HAS_NVIDIA=yes", ["install-cuda"]),
    ],
)
def test_make_adds_cuda_where_the_driver_is_and_goes_on_if_that_fails(tmp_path, arguments, called):
    (tmp_path / ".venv/bin").mkdir(parents=True)
    (tmp_path / "pyproject.toml").touch()
    for name, script in {"pip": "", "peakflow": 'echo "$@"; [ "$1" = run ]'}.items():
        (program := tmp_path / ".venv/bin" / name).write_text(f"#!/bin/sh\n{script}\n")
        program.chmod(0o755)
    command = ["env", "-u", "MAKEFLAGS", "make", "--silent", "--file", ROOT / "Makefile", "ARGS=", *arguments.split()]
    assert (
        subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout.splitlines() == called
    )
