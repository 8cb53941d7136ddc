"""The order of the layers in sql/, and the rule that a connection sets up only the views that it needs."""

import re

import pytest

from peakflow.lake.connection import open_snapshot
from peakflow.lake.views import LAYERS, SQL_FOLDER, VIEWS, used_by
from tests.support import ROOT
from tests.support.lake_rows import new_lake

# DuckDB looks into a table macro only when it is called, and then only into the branch that the arguments choose.
CALLS = {
    "latest": ["latest", "latest_as_of('2027-01-01')"],
    "standing": ["standing", "standing_as_of('2027-01-01')"],
    "best": ["best", "best_as_of('2027-01-01')"],
    "groups": ["groups('model')", "groups('driver')"],
    "comparison": ["comparison()", "comparison(as_of := '2027-01-01')", "comparison(per := 'model')"],
}


def layer_of(name):
    return LAYERS.index(VIEWS[name].parent.name)


def test_a_layer_uses_only_itself_and_earlier_layers():
    uses = [(name, used) for name, path in VIEWS.items() for used in used_by(path.read_text())]
    assert {("heat_map", "comparison"), ("heat_map", "peers"), ("driver_changes", "timeline")} <= set(uses)
    assert [(name, used) for name, used in uses if layer_of(used) > layer_of(name)] == []


@pytest.mark.parametrize("name", VIEWS)
def test_each_view_can_be_set_up_alone(name, tmp_path):
    with open_snapshot(new_lake(tmp_path / "lake"), [name]) as connection:
        if VIEWS[name].parent.name == "macros":
            assert connection.execute("from duckdb_functions() where function_name = ?", [name]).fetchall()
        else:
            for call in CALLS.get(name, [name]):
                assert connection.execute(f"from {call}").fetchall() == []


def test_each_file_says_on_top_what_it_gives_and_no_two_views_share_a_name():
    files = list(SQL_FOLDER.rglob("*.sql"))
    assert [path.name for path in files if not re.match(r"-- \w", path.read_text())] == []
    assert len([path for path in files if "queries" not in path.relative_to(SQL_FOLDER).parts]) == len(VIEWS)


def test_every_view_and_macro_outside_the_private_schema_is_documented():
    page = "".join((ROOT / "docs" / name).read_text() for name in ("lake.md", "sql.md"))
    public = [name for name, path in VIEWS.items() if re.search(rf"create (view|macro) {name}\b", path.read_text())]
    assert "best" in public and [name for name in public if f"`{name}" not in page] == []
