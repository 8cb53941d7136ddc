"""Tables that end without a line break, whole or cut off."""

import os

import pytest

from peakflow.importers import importing
from peakflow.importers.importing import import_paths
from tests.support.lake_rows import query


def table(*cells, column="value"):
    known = {"machine": "elm1", "device": "Toy", "measured_at": "2024-06-02", "benchmark": "a", "unit": "us"}
    known = {name: cell for name, cell in (known | {"value": "1"}).items() if name != column}
    return "\n".join([",".join([*known, column]), *(",".join([*known.values(), cell]) for cell in cells)])


@pytest.mark.parametrize(
    "text",
    [
        table("25.1", "24.9", "25.3"),
        table("1010", "1020", "980"),
        table("25.14", "24.8", "25.3"),
        table("2438.5", "2440.25", "2441"),
        table("0.12345678901234567", "0.1234567890123456"),
        table("2438.7"),
        table("2438.75", "2440.25") + "\nelm1,Toy,2024-06-02,b,us,7\nelm1,Toy,2024-06-02,b,us,8",
        table("2024-06-02", "2024-06-03", column="measured_at"),
        table("1000", "7", column="remark"),
    ],
    ids=range(9),
)
def test_a_whole_table_gives_the_rows_that_it_gives_with_a_line_break(write, lake, text):
    outcome = import_paths([write("a.csv", text), write("b.csv", text + "\n")], lake)
    assert (outcome.rows, outcome.errors) == (text.count("\n"), [])


@pytest.mark.parametrize(
    "text",
    [
        *(table("2438.5", "2440.25", cell) for cell in ("", "2", "24", "244", "2441.")),
        table("5", "15000", "244"),
        table("0.5", "0.0124", "0.01"),
        table("2438.5", "2440.2", "2441"),
        table("gpu01", "gpu0", column="machine"),
        table("2024-06-12", "2024-06-1", column="measured_at"),
    ],
    ids=range(10),
)
def test_a_table_that_may_be_cut_is_refused_however_old_it_is(write, lake, text):
    os.utime(path := write("a.csv", text), (0, 1e9))
    outcome = import_paths([path], lake)
    assert (outcome.rows, "inside its last cell" in outcome.errors[0]) == (0, True)


def test_a_drop_folder_waits_for_decimals_that_may_follow(write, lake):
    path = write("a.csv", table("2438.5", "2440.25", "2441.7"))
    assert "ten minutes" in import_paths([path], lake, is_watched=True).errors[0]
    os.utime(path, (0, 1e9))
    assert "'2441.7': it was taken as it stands" in import_paths([path], lake, is_watched=True).notes[0]
    assert query(lake, "select max(value) from results") == [(2441.7,)]


def test_a_table_that_is_completed_while_it_is_read_is_refused(write, lake, monkeypatch):
    def load_and_complete(*arguments, load=importing.files.load_table):
        loaded = load(*arguments)
        write("a.csv", table("2440", "2441") + "\n")
        return loaded

    monkeypatch.setattr(importing.files, "load_table", load_and_complete)
    assert "changed while it was read" in import_paths([write("a.csv", table("2440", "24"))], lake).errors[0]
