"""The view `findings` gives what `peakflow check` gives."""

import json
from unittest.mock import Mock

import pytest

from peakflow import connect
from peakflow.checking import view
from tests.support.lake_rows import new_lake, peakflow, publish, row


@pytest.fixture
def lake(tmp_path):
    lake = new_lake(tmp_path / "lake")
    publish(lake, *(row(70.0 if day < 6 else 100.0, days_ago=day) for day in range(1, 20)))
    return lake


def test_sql_gives_the_rows_of_check(lake):
    publish(lake, row(machine="it's \u00e9", days_ago=1))
    publish(lake, row("wrong", machine="it's \u00e9"))
    checked, queried = (
        json.loads(peakflow(*command, "--format", "json", "--lake", lake.url).stdout)
        for command in (["check"], ["sql", "from Findings"])
    )
    assert {one["machine"] for one in checked} == {"gpu01", "it's \u00e9"}
    assert queried == checked


def test_its_columns_have_types_also_in_an_empty_lake(tmp_path):
    with connect(new_lake(tmp_path / "empty").url) as connection:
        findings = connection.sql("select since, change_pct, params, is_trouble, id from findings")
        assert [kind.id for kind in findings.types] == [
            "timestamp with time zone",
            "double",
            "map",
            "boolean",
            "varchar",
        ]
        assert findings.fetchall() == []


def test_only_a_query_that_reads_it_checks_and_each_does_so_once(lake, monkeypatch):
    monkeypatch.setattr(view, "run_check", check := Mock(wraps=view.run_check))
    troubled = "select distinct machine from results where exists (from findings where machine = results.machine)"
    with connect(lake.url) as connection:
        connection.execute("describe findings; explain from findings; show tables; from latest").fetchall()
        assert check.call_count == 0
        assert connection.execute(troubled).fetchall() == [("gpu01",)]
        publish(lake, row(machine="gpu02", days_ago=1), row("wrong", machine="gpu02"))
        assert sorted(connection.execute(troubled).fetchall()) == [("gpu01",), ("gpu02",)]
        assert check.call_count == 2


def test_the_command_lists_and_suggests_it(lake):
    assert "findings" in peakflow("sql", "show tables", "--lake", lake.url).stdout.split()
    assert 'Did you mean "findings"?' in peakflow("sql", "from finding", "--lake", lake.url).stderr
