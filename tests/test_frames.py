"""`peakflow.compare` and `peakflow.check` give what the commands give."""

import json
import subprocess
import sys
from datetime import timedelta, timezone

import pandas as pd
import pytest
from typer.testing import CliRunner

import peakflow
from peakflow.cli import app
from peakflow.errors import UsageError
from tests.support.lake_rows import NOW, new_lake, publish, row

COPY = {"benchmark": "transfer.h2d", "unit": "GB/s", "params": {"memory": "pinned", "size": "4096"}}
WEEK_AGO = NOW - timedelta(days=7)


@pytest.fixture
def lake(tmp_path):
    """Machine a became slower five days ago, and b has a width that is wrong."""
    lake = new_lake(tmp_path / "lake")
    publish(
        lake,
        *(row(80.0 if day < 5 else 100.0, machine="a", days_ago=day) for day in range(15)),
        *(row(90.0, machine="b"), row("wrong", machine="b", params={"width": "8"})),
        *(row(50.0, machine="b", **COPY), row("unsupported", machine="a", **COPY)),
    )
    return lake.url


def command(lake, *arguments):
    return json.loads(CliRunner().invoke(app, [*arguments, "--lake", lake, "--format", "json"]).stdout)


def assert_equal(frame, objects):
    def plain(value):
        return value.isoformat() if isinstance(value, pd.Timestamp) else None if pd.isna(value) is True else value

    def plain_row(values):
        return [value if isinstance(value, list) else plain(value) for value in values]

    assert objects and list(frame.columns) == list(objects[0])
    assert [plain_row(values) for values in frame.itertuples(index=False)] == [list(one.values()) for one in objects]


@pytest.mark.parametrize(
    ("options", "arguments"),
    [
        ({}, []),
        ({"only": "transfer.*"}, ["--only", "transfer.*"]),
        ({"only": ["transfer.*", "compute.*"], "baseline": "a"}, ["--baseline", "a"]),
        ({"by": "Model"}, ["--by", "model"]),
        ({"as_of": WEEK_AGO.date()}, ["--as-of", f"{WEEK_AGO:%Y-%m-%d}"]),
        ({"as_of": WEEK_AGO.astimezone(timezone(timedelta(hours=9)))}, ["--as-of", WEEK_AGO.isoformat()]),
    ],
)
def test_compare_equals_the_commands_json(lake, options, arguments):
    assert_equal(peakflow.compare(lake, **options), command(lake, "compare", *arguments))


def test_check_equals_the_commands_json(lake):
    frame = peakflow.check(lake)
    assert_equal(frame, command(lake, "check"))
    assert (list(frame.kind), list(frame.params)) == (["failure", "change"], [{"width": "8"}, {"width": "4"}])
    assert (frame.since[1], str(frame.since.dt.tz)) == (NOW - timedelta(days=4), "UTC")
    assert_equal(peakflow.check(lake, since=WEEK_AGO.date(), machine="a"), command(lake, "check", "--machine", "a"))
    assert list(peakflow.check(lake, since=pd.Timestamp(NOW - timedelta(days=1))).kind) == ["failure"]


@pytest.mark.parametrize("function", [peakflow.compare, peakflow.check])
def test_an_empty_frame_has_its_columns_and_types_and_says_why_it_is_empty(lake, tmp_path, function):
    new_lake(tmp_path / "empty")
    empty, full = function(tmp_path / "empty"), function(lake)
    assert empty.empty and list(empty.dtypes.items()) == list(full.dtypes.items())
    assert empty.value.dtype == float and "no results" in empty.attrs["remarks"][0]


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (peakflow.compare, {"only": "compute"}, r"did you mean 'compute\.\*'"),
        (peakflow.compare, {"by": "modle"}, "did you mean 'model'"),
        (peakflow.compare, {"baseline": "nobody"}, "matches no machine"),
        (peakflow.compare, {"as_of": 7}, "is no date"),
        (peakflow.check, {"since": "yesterday"}, "is no date"),
        (peakflow.check, {"machine": "c"}, "has no results"),
    ],
)
def test_wrong_use_names_its_cause(lake, function, options, message):
    with pytest.raises(UsageError, match=message):
        function(lake, **options)


def test_the_errors_can_be_named_before_the_first_call():
    subprocess.run([sys.executable, "-c", "import peakflow; peakflow.errors.IncompleteRun"], check=True)
