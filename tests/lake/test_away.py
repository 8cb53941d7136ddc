"""A lake that a node has used is waited for, and made anew only when the user says so."""

import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from peakflow import connect
from peakflow.cli import app
from peakflow.errors import PeakflowError, UsageError
from peakflow.lake.location import Lake
from peakflow.lake.publish import publish_spools
from peakflow.measure.run import prepare
from peakflow.system import folders
from tests.support.import_samples import TABLE
from tests.support.lake_rows import leave_spool, query, row


def start_run(lake):
    prepare(SimpleNamespace(problems=[]), lake)


@pytest.mark.parametrize("name", ["share/my lake", None, "memory://away/lake"])
def test_a_used_lake_is_not_replaced_until_the_user_says_so(tmp_path, monkeypatch, capsys, name):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    start_run(lake := Lake.named(name))
    assert "created the lake" in capsys.readouterr().err
    lake.filesystem().rm(lake.url, recursive=True)
    start_run(lake)
    assert "`peakflow create --lake " in capsys.readouterr().err
    leave_spool(lake, row())
    assert "is it mounted?" in publish_spools()[0].error
    (tmp_path / "table.csv").write_text(TABLE)
    with pytest.raises(PeakflowError, match="is it mounted"):
        CliRunner().invoke(app, ["import", "table.csv", "--lake", lake.url], catch_exceptions=False)
    with pytest.raises(UsageError, match="is it mounted"):
        connect(lake.url)
    assert not lake.filesystem().exists(lake.url)
    assert "created the lake" in CliRunner().invoke(app, ["create", "--lake", lake.url]).stderr
    assert publish_spools()[0].error is None
    assert query(lake, "select value from results") == [(100,)]


def test_a_lake_is_known_by_a_waiting_spool_and_through_a_link(tmp_path):
    lake = Lake.named(tmp_path / "share/lake")
    leave_spool(lake, row())
    start_run(lake)
    shutil.rmtree(folders.node_state())
    (tmp_path / "link").symlink_to("share")
    (tmp_path / "share").mkdir()
    start_run(Lake.named(tmp_path / "link/lake"))
    assert not Path(lake.url).exists()
