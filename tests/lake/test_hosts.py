"""Hosts that are renamed, that share a home folder, or whose names have a domain."""

import os
import shutil
import socket

import pytest
from typer.testing import CliRunner

from peakflow.cli import app
from peakflow.lake.machine_name import machine_name
from peakflow.lake.publish import publish_spools
from peakflow.lake.spool import Spool, spool_paths
from peakflow.system import host_names, identity
from tests.support.lake_rows import leave_spool, new_lake, publish, row


@pytest.fixture
def lake(tmp_path):
    return new_lake(tmp_path / "lake")


@pytest.fixture
def become(monkeypatch):
    def become(name, boot="first", machine="ours"):
        monkeypatch.setattr(socket, "gethostname", lambda: name)
        monkeypatch.setattr(identity, "boot_id", lambda: boot)
        monkeypatch.setattr(identity, "machine_id", lambda: machine)

    return become


def published():
    return [(one.run_id, one.error) for one in publish_spools()]


def test_a_renamed_host_publishes_its_ended_runs_and_leaves_a_live_one(lake, become):
    become("old")
    killed = leave_spool(lake, row(status=None))
    with Spool.begin(lake, "live", [row()]):
        become("new")
        assert published() == [(killed, None)]


def test_after_a_restart_too_a_run_waits_only_while_it_could_be_another_nodes(lake, become):
    become("old")
    ended, killed = leave_spool(lake, row()), leave_spool(lake, row(status=None))
    become("new", boot="second")
    assert published() == [(ended, None)]
    (path,) = spool_paths()
    assert f"left 1 spool of other hosts alone, such as {path}" in CliRunner().invoke(app, ["ingest"]).stderr
    os.utime(path, (0, 0))
    assert published() == [(killed, None)]


def test_another_machines_spool_is_left_to_it(lake, become):
    become("gpu01")
    run = leave_spool(lake, row())
    become("gpu02", boot="other", machine="other")
    assert published() == []
    become("gpu01", boot="second")
    assert published() == [(run, None)]


def test_a_run_names_the_machine_as_its_worker_and_its_history_do(lake, become):
    become("gpu01.lab.org")
    assert (machine_name(lake), machine_name(lake, "given")) == ("gpu01", "given")
    for days_ago, name in [(2, "gpu01"), (1, "GPU01.lab.org")]:
        publish(lake, row(machine=name, days_ago=days_ago), row(machine="gpu02"))
        assert machine_name(lake) == name
    shutil.rmtree(lake.url)
    assert machine_name(lake) == host_names.own_name() == "GPU01.lab.org"
    become("10.0.0.7")
    assert machine_name(lake) == "10.0.0.7"
