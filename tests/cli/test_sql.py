import csv
import io
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import redirect_stdout

import duckdb
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from peakflow.cli import app
from peakflow.display.labels import describe_point
from peakflow.display.numbers import format_value
from peakflow.display.tables import Format
from peakflow.display.terminal import print_rows
from peakflow.errors import UsageError
from tests.support.lake_rows import GEMM, new_lake, peakflow, publish, row
from tests.support.processes import wait_until

quick = settings(derandomize=True, deadline=None, max_examples=60)


@pytest.fixture
def lake(tmp_path):
    return new_lake(tmp_path / "lake")


def printed(columns, rows, format):
    with redirect_stdout(io.StringIO()) as output:
        print_rows(columns, rows, format)
    return output.getvalue()


def test_a_query_gives_valid_json_in_utc(lake):
    publish(lake, row(measured_at="2027-01-02T03:04:05Z"))
    text = "select measured_at, params, 1.5 as x, 'nan'::double as x, ['inf'::double] as list from latest"
    result = peakflow("sql", text, "--format", "json", PEAKFLOW_LAKE=lake.url, TZ="Asia/Tokyo")
    assert json.loads(result.stdout) == [
        {
            "measured_at": "2027-01-02T03:04:05+00:00",
            "params": {"width": "4"},
            "x": 1.5,
            "x_": None,
            "list": [None],
        }
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("select nosuch from results", "nosuch"),
        ("/* nothing */", "empty"),
        ("select if(range = 300000, error('late'), 1) from range(400000)", "late"),
    ],
)
def test_a_wrong_query_is_wrong_use(lake, text, message):
    result = peakflow("sql", text, "--lake", lake.url, "--format", "csv")
    assert result.returncode == 2
    assert message in result.stderr
    assert "Traceback" not in result.stderr


def test_an_endless_result_streams_into_a_pipe_that_closes(lake):
    command = [sys.executable, "-m", "peakflow", "sql", "from range(1000000000000)", "--lake", lake.url]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"range\n"
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 0


@pytest.mark.parametrize("arguments", [["sql", "from latest"], ["compare"]])
def test_reading_imports_nothing_heavy(lake, arguments):
    publish(lake, row())
    result = peakflow(*arguments, "--lake", lake.url, PYTHONPROFILEIMPORTTIME="1")
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "duckdb" in imported
    assert not imported & {"prefect", "pyopencl", "pycuda", "pandas", "pyarrow", "peakflow.benchmarks"}


def sql(lake, *arguments, input=None):
    command = ["sql", "--lake", lake.url, *map(str, arguments)]
    return CliRunner().invoke(app, command, input=input, catch_exceptions=False).stdout


def test_a_query_comes_from_a_file_or_standard_input(lake, tmp_path):
    text = "\ufeffcreate table t as select 7 as n;\nfrom t; -- the end"
    file = tmp_path / "query.sql"
    file.write_text(text)
    for arguments in ([], ["-"], ["--output", "-"], ["--file", file], [file]):
        assert sql(lake, *arguments, "--format", "csv", input=text) == "n\n7\n"
    with pytest.raises(UsageError, match="No such file"):
        sql(lake, "--file", tmp_path / "none.sql")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("from reslts", 'mean "results"'),
        ("from comparison", r"comparison\(\.\.\.\)"),
        ("from xyzzy", "show tables"),
        ("weekly.sql", "No such file"),
        ("select '\udcff'", "not UTF-8"),
    ],
)
def test_a_slip_is_named(lake, text, message):
    with pytest.raises(UsageError, match=message):
        sql(lake, text)


def test_every_view_is_listed_and_can_be_named_in_any_case(lake):
    assert {"best", "failures", "roofline"} <= set(sql(lake, "show tables").split())
    assert sql(lake, 'select count(*) as n from "Roofline", best_as_of(null)', "--format", "csv") == "n\n0\n"


def test_output_is_whole_or_untouched(lake, tmp_path):
    sheet, table = tmp_path / "it's.csv", tmp_path / "it's.parquet"
    for output in (sheet, table):
        assert sql(lake, "set variable a = 'é'; select '=1+1' as text; -- the end", "--output", output) == ""
        with pytest.raises(UsageError, match="late"):
            sql(lake, "select if(range = 3000, error('late'), 1) from range(4000)", "--output", output)
    assert sheet.read_text() == "text\n'=1+1\n"
    assert duckdb.read_parquet(str(table)).fetchall() == [("=1+1",)]
    assert not list(tmp_path.glob("*.tmp"))
    for output, why in {"a.xlsx": "suffix", "no/a.csv": "No such", "lake/runs/a/b.parquet": "lake's own"}.items():
        with pytest.raises(UsageError, match=why):
            sql(lake, "select 1", "--output", tmp_path / output)


@pytest.mark.parametrize(
    ("name", "column", "number"),
    [
        ("a.csv", "hash(range)", signal.SIGINT),
        ("a.parquet", "sum(hash(range))", signal.SIGINT),
        ("a.parquet", "hash(range)", signal.SIGTERM),
    ],
)
def test_a_signal_ends_a_query_and_leaves_no_part_of_its_output(lake, tmp_path, name, column, number):
    (folder := tmp_path / "out").mkdir()
    query = f"select {column} from range(1_000_000_000_000)"
    command = [sys.executable, "-m", "peakflow", "sql", query, "--lake", lake.url, "-o", folder / name]
    with subprocess.Popen(command) as process:
        try:
            wait_until(lambda: any(folder.iterdir()))
            time.sleep(0.5)  # until DuckDB is at work
            process.send_signal(number)
            assert process.wait(30) == 128 + number
        finally:
            process.kill()
    assert not list(folder.iterdir())


@pytest.mark.parametrize(
    ("query", "closing", "status", "errors"),
    [("select 1", ">&-", 0, ""), ("-", "<&-", 2, "peakflow: the query is empty\n"), ("selec", "2>&-", 2, "")],
)
def test_a_closed_standard_stream_is_an_empty_one(lake, query, closing, status, errors):
    command = ["sh", "-c", f'"$@" {closing}', "sh", sys.executable, "-m", "peakflow", "sql", query, "--lake", lake.url]
    finished = subprocess.run(command, capture_output=True, text=True)
    assert (finished.returncode, finished.stdout, finished.stderr) == (status, "", errors)


def test_a_temporary_folder_that_duckdb_cannot_name_is_wrong_use(lake, tmp_path):
    (folder := tmp_path / os.fsdecode(b"caf\xe9")).mkdir()
    result = peakflow("sql", "select 1", "--lake", lake.url, TMPDIR=str(folder))
    assert (result.returncode, "set TMPDIR" in result.stderr) == (2, True)


def test_no_rows():
    assert json.loads(printed(["a"], [], Format.JSON)) == []
    assert printed(["a"], [], Format.CSV) == "a\n"
    assert printed(["a"], [], Format.TABLE) == "a\n─\n"


def test_csv_disarms_formulas_but_not_negative_numbers():
    cells = ["=1+1", "@x", " +x", "-2+3", -1.5e-7, "-3", 'a,"b"\nc']
    rows = list(csv.reader(io.StringIO(printed(["=name"], [[cell] for cell in cells], Format.CSV))))
    assert [cell for (cell,) in rows] == [
        *("'=name", "'=1+1", "'@x", "' +x", "'-2+3"),
        *("-1.5e-07", "-3", 'a,"b"\nc'),
    ]


def test_markup_stays_text():
    assert printed(["run_id", "n"], [["a|*b* <i> _c_\nd", 1]], Format.MARKDOWN).splitlines() == [
        "| run_id | n |",
        "| --- | ---: |",
        r"| a\|\*b\* \<i\> \_c\_<br>d | 1 |",
    ]
    assert r"[red]\x1b[2J" in printed(["a"], [["[red]\x1b[2J"]], Format.TABLE)


def test_a_table_wraps_words_and_never_cuts_a_number(monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    lines = printed(["why", "n"], [["some words " * 9, 12345678901234567890]], Format.TABLE).splitlines()
    assert max(map(len, lines)) <= 40
    assert lines[2].endswith("12345678901234567890")
    assert " ".join(lines).count("words") == 9


@quick
@given(st.lists(st.tuples(st.text(), st.floats() | st.none()), max_size=4))
def test_any_rows_print_safely(rows):
    texts = {format: printed(["a", "b"], rows, format) for format in Format}
    assert [item["a"] for item in json.loads(texts[Format.JSON], parse_constant=pytest.fail)] == [
        text for text, _ in rows
    ]
    assert [len(fields) for fields in csv.reader(io.StringIO(texts[Format.CSV]))] == [2] * (len(rows) + 1)
    assert texts[Format.MARKDOWN].count("\n") == len(rows) + 2
    assert all(c.isprintable() or c in "\n\t" for text in texts.values() for c in text)


def test_values_have_three_digits_or_their_whole_part():
    values = [66123.4, 121.6, 99.99, 9.126, 0.01234, 0, float("nan")]
    assert list(map(format_value, values)) == ["66,123", "122", "100", "9.13", "0.0123", "0", "nan"]


def test_labels_are_short():
    copy = {"access": "direct", "blocking": "false", "memory": "pinned", "size": "1048576"}
    assert describe_point("transfer.h2d", copy) == "transfer.h2d pinned 1MiB"
    assert describe_point("vector_add.kernel", {"size": "1024"}) == "vector_add.kernel size=1024"
    assert describe_point("gemm.roundtrip", GEMM) == "gemm.roundtrip fp32 rect 1024x1024x1024"


@quick
@given(st.lists(st.dictionaries(st.sampled_from(sorted(GEMM)), st.sampled_from(["0", "1", "t"])), max_size=20))
def test_different_points_have_different_labels(changes):
    points = {tuple((GEMM | change).items()) for change in changes}
    assert len({describe_point("gemm.kernel", dict(point)) for point in points}) == len(points)
