"""Large tables import, and small files that would unpack to large ones do not."""

import pytest

from peakflow.importers.formats import table_csv
from peakflow.importers.importing import import_paths
from peakflow.importers.parquet_size import require_modest
from peakflow.importers.parsing import Unreadable
from peakflow.lake.engine import open_duckdb, write_parquet
from tests.support.lake_rows import new_lake, query

POINT = "'Toy' as device, 'a' as benchmark, 'us' as unit"
LONG = "repeat('x', 20000)"


@pytest.fixture
def connection():
    with open_duckdb() as connection:
        yield connection


def write(connection, path, columns, rows):
    connection.execute(f"copy (select {columns} from range({rows}) t(i)) to '{path}' (compression zstd)")
    return path


@pytest.mark.parametrize(
    ("cell", "rows"),
    [
        ("1", 2_000_000),
        ("list_resize([1], 1000, 1)", 2000),
        ("repeat('x', 20000000)", 1),
        (LONG, 2000),
        (f"[{LONG}]", 2000),
        (f"map {{'key': {LONG}}}", 2000),
        (f"[{{'a': 1, 'b': {LONG}}}]", 2000),
    ],
)
def test_a_small_file_of_repeats_is_refused(connection, tmp_path, cell, rows):
    with pytest.raises(Unreadable, match="more than 16MiB and 1,000 times its size"):
        require_modest(connection, write(connection, tmp_path / "t.parquet", f"{cell} as cell", rows))


def test_tables_and_other_lakes_runs_have_the_same_limit(connection, tmp_path):
    lake, run = new_lake(tmp_path / "lake"), tmp_path / "20270101T000000Z-1.parquet"
    write_parquet(connection, f"select {LONG} as reason from range(2000)", run)
    repeats = write(connection, tmp_path / "repeats.parquet", f"{POINT}, 1 as value, {LONG} as reason", 2000)
    # One long text among short ones is no reason, though the footer alone cannot tell.
    varied = f"{POINT}, i + 1 as value, if(i = 0, {LONG}, 'x') as reason, [{{'value': i}}] as trace"
    outcome = import_paths([run, repeats, write(connection, tmp_path / "varied.parquet", varied, 2000)], lake)
    assert ["it would unpack" in error for error in outcome.errors] == [True, True]
    assert outcome.rows == 2000


def test_a_csv_file_that_is_loaded_in_pieces_keeps_its_rows_and_line_numbers(tmp_path, monkeypatch):
    monkeypatch.setattr(table_csv, "_BATCH", 2)
    monkeypatch.setattr(table_csv, "_BATCHES_AT_ONCE", 2)
    lake, good, bad = new_lake(tmp_path / "lake"), tmp_path / "good.csv", tmp_path / "bad.csv"
    good.write_text(text := "device,benchmark,value,unit\n" + "".join(f'"Toy",a,{x},us\n' for x in range(1, 9)))
    bad.write_text(text + "Toy,a,fast,us\n")
    [error] = import_paths([bad, good], lake).errors
    assert "line 10: value 'fast'" in error
    assert query(lake, "select list(value order by value) from results") == [([*range(1, 9)],)]
