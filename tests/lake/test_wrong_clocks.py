"""A run whose clock was wrong hides no true row, with or without packs."""

import json
import time
from types import SimpleNamespace

import pytest

import peakflow
from peakflow.lake import packs, snapshot
from peakflow.lake.connection import open_snapshot
from peakflow.lake.index import Index
from peakflow.lake.schema import DISCOVERY_BENCHMARK
from tests.support.lake_rows import NOW, new_lake, publish, query, row
from tests.support.lake_rows import peakflow as command

DAY = 86400
IN_1970 = time.time() / DAY - 1
READS_NEWEST_PACK = "select contains(lake.recent_files()[1], '/packs/newest-')"


@pytest.fixture
def lake(tmp_path):
    return new_lake(tmp_path / "lake")


@pytest.fixture
def packed(lake, monkeypatch):
    monkeypatch.setattr(packs, "MOST_LOOSE_RUNS", 0)
    return lake


def dead(**fields):
    return row("failed", benchmark=DISCOVERY_BENCHMARK, device_id="by-slot", params={}, **fields)


@pytest.mark.parametrize("most_loose", [0, 15])
@pytest.mark.parametrize("days_ago", [-900, IN_1970], ids=["future", "1970"])
def test_a_true_row_outranks_a_misdated_one(lake, monkeypatch, most_loose, days_ago):
    monkeypatch.setattr(packs, "MOST_LOOSE_RUNS", most_loose)
    publish(lake, row(100, days_ago=2))
    publish(lake, row(90, days_ago=days_ago), row(80, days_ago=days_ago, method="2", driver="next"))
    publish(lake, row(50))
    assert query(lake, "select method, value from latest order by 1") == [("1", 50), ("2", 80)]
    assert query(lake, "select value from timeline order by measured_at") == [(100,), (50,)]
    assert query(lake, "select last_measured_at = (select max(measured_at) from timeline) from devices") == [(True,)]
    assert query(lake, "select method from watched where not is_replaced") == [("1",)]
    assert query(lake, READS_NEWEST_PACK) == [(most_loose == 0,)]
    for by in ("device", "model"):
        frame = peakflow.compare(lake.url, by=by)
        assert frame[["value", "is_old", "is_misdated"]].to_numpy().tolist() == [[50, False, False]]


@pytest.mark.parametrize("days_ago", [-900, IN_1970], ids=["future", "1970"])
def test_compare_marks_a_date_that_cannot_be_right(lake, days_ago):
    publish(lake, row(90, days_ago=days_ago), row(100, machine="gpu02"))
    marks = "select machine, is_misdated, is_old from comparison() order by 1"
    assert query(lake, marks) == [("gpu01", True, None), ("gpu02", False, False)]
    assert query(lake, "select epoch(measured_at) from groups('model')") == [(pytest.approx(NOW.timestamp(), abs=1),)]
    text = command("compare", "--lake", lake.url).stdout
    assert "0.90x@" in text and "@ its date cannot be right" in text


def test_an_old_import_and_a_mistaken_time_zone_are_true_dates(lake):
    publish(lake, row(1, days_ago=5000, source="table"), row(2, days_ago=1))
    publish(lake, row(3, days_ago=-0.5))
    assert query(lake, "select value from timeline order by 1") == [(1,), (2,), (3,)]
    assert query(lake, "select value, is_misdated from comparison() order by 1") == [(1, False), (3, False)]


def test_a_misdated_run_neither_hides_a_death_nor_fakes_one(lake):
    publish(lake, row(days_ago=-900, benchmark="compute.fp64"), dead(machine="gpu02", days_ago=-900))
    publish(lake, row(days_ago=2), row(machine="gpu02", days_ago=2))
    publish(lake, dead())
    statuses = "select machine, list(status) from standing group by 1 order by 1"
    assert query(lake, statuses) == [("gpu01", ["failed"] * 3), ("gpu02", ["ok"])]


def test_a_packed_row_from_the_future_counts_once_its_day_has_come(packed):
    for days_ago in (-10, -20, 2, 1):
        publish(packed, row(100 - days_ago, days_ago=days_ago))
    with open_snapshot(packed) as connection:
        assert connection.execute(READS_NEWEST_PACK).fetchall() == [(True,)]
        for days_later, value in ((0, 99), (15, 110), (25, 120)):
            clock = f"measured_at > now() + interval {days_later} day"
            connection.execute(f"create or replace macro lake.is_misdated(measured_at, source) as {clock}")
            assert connection.execute("select value from latest").fetchall() == [(value,)]


def pack_with_a_clock_ahead(lake, one):
    with pytest.MonkeyPatch.context() as patch:
        for module in (packs, snapshot):
            patch.setattr(module, "time", SimpleNamespace(time=lambda: time.time() + 1000 * DAY))
        patch.setattr(packs.views, "sql_text", lambda _: "from results order by measured_at desc limit 1")
        publish(lake, one)


def pack_as_release_0_2_1(lake, one):
    pack_with_a_clock_ahead(lake, one)
    index = json.loads(lake.read("packs/index.json"))
    del index["complete_after"], index["block_sums"], index["peakflow_crc32"]
    lake.write("packs/index.json", json.dumps(index).encode())


@pytest.mark.parametrize("pack", [pack_with_a_clock_ahead, pack_as_release_0_2_1])
def test_a_pack_in_which_the_future_row_has_replaced_the_true_one_is_not_trusted(packed, pack):
    pack(packed, row(100, days_ago=2))
    assert query(packed, READS_NEWEST_PACK) == [(pack is pack_with_a_clock_ahead,)]
    pack(packed, row(90, days_ago=-900))
    assert query(packed, READS_NEWEST_PACK) == [(False,)]
    assert query(packed, "select value from latest") == [(100,)]
    packs.refresh(packed)
    assert Index.read(packed).complete_after <= time.time()
    assert query(packed, READS_NEWEST_PACK) == [(True,)]
    assert query(packed, "select value from latest") == [(100,)]
    # Release 0.2.1 takes the greatest date, with or without packs, so that row must be there too.
    assert query(packed, "select value from lake.read_rows(lake.recent_files()) order by 1") == [(90,), (100,)]


def test_the_packs_in_the_index_have_only_the_keys_that_release_0_2_1_accepts(packed):
    publish(packed, row())
    index = json.loads(packed.read("packs/index.json"))
    assert [list(pack) for pack in (*index["packs"], index["newest"])] == [["name", "size", "holds"]] * 2
