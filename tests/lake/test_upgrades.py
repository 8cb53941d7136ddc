"""A lake stays whole when peakflow is upgraded, also while older and newer releases share it."""

import json
import shutil
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import pytest

from peakflow.importers.importing import import_paths
from peakflow.lake import checksum, packs
from peakflow.lake.index import Index
from peakflow.lake.location import Lake
from peakflow.lake.notes import add_note
from peakflow.lake.publish import publish_spools
from peakflow.lake.schema import COLUMNS, NOTE_COLUMNS
from peakflow.system import folders
from tests.support import ROOT
from tests.support.import_samples import H100, TABLE
from tests.support.lake_rows import SHELL, leave_spool, new_lake, peakflow, publish, query, row, shell

OLD_ROW = row(1, trace=[{"elapsed_s": 1, "value": 10}])
NEW_ROW = row(2, machine="gpu02", slot="a", trace=[{"elapsed_s": 1, "value": 20, "fan": {"rpm": 900}}])
FIELDS = "select value, trace[1].value, trace[1].fan.rpm, slot from {} order by value"
BOTH = [(1, 10, None, None), (2, 20, 900, "a")]


@contextmanager
def newer_release(fan="struct(rpm integer)"):
    """It has one more column in runs and in notes, and one more field in the middle of `trace`."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(COLUMNS, "slot", "varchar")
        patch.setitem(COLUMNS, "trace", COLUMNS["trace"].replace("value double", f"fan {fan}, value double"))
        patch.setitem(NOTE_COLUMNS, "ticket", "struct(number integer)")
        yield


@pytest.fixture
def lake(tmp_path):
    return new_lake(tmp_path / "lake")


@pytest.fixture
def released(tmp_path):
    """Written by 0.2.1, with the spool of a killed run beside it."""
    return Lake(str(shutil.copytree(ROOT / "tests/data/lake_0.2.1", tmp_path / "released")))


def require_whole(lake):
    counts = "select count(*), count(value), max(len(trace)), (select count(*) from latest) from results"
    assert query(lake, counts) == [(62, 61, 3, 40)]
    assert query(lake, "select why from retracted_runs") == [("a fan was unplugged",)]
    kinds = [kind for (kind,) in query(lake, "select kind from notes where in_force order by kind")]
    assert kinds == ["ack", "announced", "notified", "retire", "retract"]


def test_a_released_lake_opens_whole_with_and_without_its_packs(released, caplog):
    for is_packed in (True, False):
        require_whole(released)
        with newer_release():
            require_whole(released)
        assert query(released, "select contains(lake.history_files()[1], '/packs/')") == [(is_packed,)]
        shutil.rmtree(Path(released.url, "packs"), ignore_errors=True)
    assert not caplog.text


def test_a_released_lakes_acknowledgement_and_retirement_hold(released):
    def findings():
        return json.loads(peakflow("check", "--format", "json", "--lake", released.url).stdout)

    (change,) = (one for one in findings() if one["kind"] == "change")
    assert (change["machine"], change["state"]) == ("gpu01", "acknowledged")
    assert change["why"] == "the power limit was lowered"
    assert "gpu02" not in {one["machine"] for one in findings()}


def test_a_released_spool_is_published(released):
    spools = Path(shutil.copytree(Path(released.url, "spool"), folders.node_state() / "spool"))
    (spool,) = spools.iterdir()
    spool.write_text(spool.read_text().replace("/shared/lake", released.url))
    with newer_release():
        assert [(one.rows, one.error) for one in publish_spools()] == [(2, None)]
    rows = f"select status, value, trace[1].power_w from results where run_id = '{spool.stem}' order by value"
    assert query(released, rows) == [("ok", 50, 300), ("interrupted", None, None)]


def test_imports_get_the_released_keys_and_run_ids(released, lake, tmp_path):
    (table := tmp_path / "table.csv").write_text(TABLE)
    for target, rows in ((released, 0), (lake, 37)):
        outcome = import_paths([table, H100 / "clpeak1.txt"], target, "gpu03", datetime(2024, 6, 2, tzinfo=UTC))
        assert (outcome.rows, outcome.errors) == (rows, [])
    imported = "select run_id, import_key, series, value from results where import_key is not null order by all"
    assert query(lake, imported) == query(released, imported)


@pytest.mark.parametrize("most_loose", [0, 15])
def test_two_releases_read_and_pack_each_others_files(lake, monkeypatch, caplog, most_loose):
    monkeypatch.setattr(packs, "MOST_LOOSE_RUNS", most_loose)
    with newer_release():
        publish(lake, NEW_ROW)
        add_note(lake, "retract", publish(lake, row(3)), "hot")
    publish(lake, OLD_ROW)
    add_note(lake, "retire", "machine gpu09", None)
    packs.refresh(lake)
    assert sum(len(pack.holds) for pack in Index.read(lake).packs) == (0 if most_loose else 3)
    for view in ("results", "latest"):
        assert query(lake, FIELDS.format(view)) == BOTH
        with newer_release("struct(percent double, rpm integer)"):
            assert query(lake, FIELDS.format(view)) == BOTH
    assert query(lake, "select count(*) from notes") == [(2,)]
    assert not caplog.text


def test_an_older_release_publishes_all_fields_of_a_newer_ones_spool(lake):
    with newer_release():
        leave_spool(lake, OLD_ROW, NEW_ROW)
    assert [one.error for one in publish_spools()] == [None]
    assert query(lake, FIELDS.format("results")) == BOTH


@pytest.mark.parametrize("kind", ["lake", "csv"])
def test_import_takes_older_and_newer_rows(lake, tmp_path, kind):
    def source(name, one):
        other = new_lake(tmp_path / name)
        publish(other, one)
        if kind == "lake":
            return Path(other.url)
        (export := tmp_path / f"{name}.csv").write_text(
            peakflow("sql", "from results", "--format", "csv", "--lake", other.url).stdout
        )
        return export

    older = source("older", OLD_ROW)
    with newer_release():
        assert import_paths([older], lake).errors == []
        newer = source("newer", NEW_ROW)
    outcome = import_paths([newer], lake)
    assert outcome.errors == []
    if kind == "lake":
        assert query(lake, FIELDS.format("results")) == BOTH
    else:
        assert "ignored the columns slot, trace.fan, trace.rpm;" in outcome.notes[0]
        assert query(lake, "select trace[1].value from results order by 1") == [(10,), (20,)]


def test_an_older_release_keeps_all_fields_when_it_rewrites_a_newer_ones_import(lake, tmp_path):
    other, trace = new_lake(tmp_path / "other"), '"[{""value"": 20, ""fan"": {""rpm"": 900}}]"'
    (table := tmp_path / "t.csv").write_text(f"device,benchmark,value,unit,slot,trace\nToy,a,2,us,a,{trace}\n")
    with newer_release():
        assert import_paths([table], other).errors == []
    assert import_paths([Path(other.url)], lake).errors == []
    assert query(lake, FIELDS.format("results")) == BOTH[1:]


@pytest.mark.skipif(not SHELL.exists(), reason="needs duckdb-cli")
def test_the_shell_reads_both_whichever_release_wrote_its_script(lake):
    publish(lake, OLD_ROW)
    with newer_release():
        publish(lake, NEW_ROW)
    assert shell(lake, FIELDS.format("results")) == BOTH
    lake.write_init_file()
    assert shell(lake, FIELDS.format("results")) == BOTH


def test_a_newer_index_is_used(lake, monkeypatch):
    monkeypatch.setattr(packs, "MOST_LOOSE_RUNS", 0)
    publish(lake, row())
    index = Index.read(lake)
    newer = json.loads(lake.read("packs/index.json").replace(b'"size"', b'"rows": 1, "size"'))
    del newer[checksum.KEY]
    lake.write("packs/index.json", checksum.sealed_json(newer))
    assert index.packs and Index.read(lake) == index


@pytest.mark.parametrize(
    ("column", "kind", "value"),
    [
        ("trace", "struct(value varchar)[]", [{"value": "fast"}]),
        ("trace", "struct(value double)", {"value": 5}),
        ("samples", "double", 5),
        ("phases_us", "map(varchar, varchar)", {"write": "slow"}),
        ("value", "boolean", True),
    ],
)
def test_a_conflicting_type_is_skipped_and_named(lake, monkeypatch, caplog, column, kind, value):
    publish(lake, OLD_ROW)
    with monkeypatch.context() as patch:
        patch.setitem(COLUMNS, column, kind)
        run = publish(lake, row(2) | {column: value})
    assert query(lake, "select value, trace[1].value from results") == [(1, 10)]
    assert f"{run}.parquet' in the lake {lake.url}: its column {column} is" in caplog.text
