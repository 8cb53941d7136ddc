"""`peakflow import`: plain tables, other lakes, and adding nothing twice."""

import errno
import fcntl
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from unittest.mock import Mock

import duckdb
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from peakflow.cli.notes import retract
from peakflow.cluster.lab import load_lab
from peakflow.cluster.plan import Schedule, plan_deployments
from peakflow.errors import UsageError
from peakflow.importers import cells, files, importing
from peakflow.importers.importing import import_paths
from peakflow.lake.engine import open_duckdb
from peakflow.lake.location import Lake
from peakflow.lake.notes import add_note
from peakflow.lake.publish import publish_spools
from peakflow.lake.schema import COLUMNS
from peakflow.measure.lock import machine_lock
from tests.support.import_samples import H100, TABLE, clpeak_log
from tests.support.lake_rows import leave_spool, new_lake, peakflow, publish, query, row

DAY = datetime(2024, 6, 2, tzinfo=UTC)


def added(lake, *paths, **stated):
    outcome = import_paths(paths, lake, **stated)
    assert not outcome.errors
    return outcome.rows


def test_the_command_goes_on_after_a_bad_file_and_loads_neither_prefect_nor_a_driver(write, tmp_path):
    log = write("it's [a] *.log", clpeak_log())
    os.utime(log, (DAY.timestamp(),) * 2)
    write("bad.log", clpeak_log("1,5"))
    write("README.md", "Leave results here")
    lake = Lake.named(tmp_path / "new")
    command = [sys.executable, "-X", "importtime", "-m", "peakflow", "import", log.parent, "--lake", lake.url]
    finished = subprocess.run(command, capture_output=True, text=True)
    assert finished.returncode == 1
    assert "bad.log: line 8: '1,5' is not a number" in finished.stderr
    assert f"passed over {log.parent}/README.md" in finished.stderr
    loaded = {line.rpartition("|")[2].strip() for line in finished.stderr.splitlines()}
    assert not loaded & {"prefect", "pyopencl", "pycuda", "pynvml", "cuda"}
    sql = "select distinct machine, epoch(measured_at), machine_is_guess, date_is_guess, source_file from results"
    assert query(lake, sql) == [("it's [a] *", DAY.timestamp(), True, True, str(log))]


@pytest.mark.parametrize("text", ["01/02/2024", "2024-06-02 04:16:15 BST", "2099060204"])
def test_a_date_that_could_be_two_is_wrong_use(text):
    with pytest.raises(UsageError, match="could be two"):
        cells.parse_date(text)


def test_an_old_log_sits_beside_our_run(lake):
    publish(lake, row(6097.86, benchmark="memory.read", params={"size": str(2**31)}, unit="GB/s"))
    added(lake, H100 / "clpeak1.txt", machine="old", date=DAY)
    sql = "select ratio from comparison() where source = 'clpeak' and benchmark = 'memory.read'"
    assert query(lake, sql) == [(0.5,)]


def test_a_copied_or_grown_log_adds_only_what_is_new(write, lake):
    assert added(lake, write("a.log", clpeak_log()), write("a - Copy.log", clpeak_log().replace("\n", "\r\n"))) == 2
    assert added(lake, write("a.log", clpeak_log() + clpeak_log("101.00"))) == 2
    assert added(lake, write("a.log.1", clpeak_log())) == 0
    assert query(lake, "select value from latest where params['width'] = '4'") == [(101,)]
    # Another card's log may begin with the same result.
    assert added(lake, write("b.log", clpeak_log("99.00"))) == 2


def test_equal_logs_of_named_machines_or_dates_are_all_kept(write, lake):
    log = write("a.log", clpeak_log())
    assert [added(lake, log, machine=name) for name in ("gpu01", "gpu02", "gpu01", None)] == [2, 2, 0, 0]
    assert [added(lake, log, machine="gpu01", date=DAY) for _ in range(2)] == [2, 0]


def test_racing_imports_add_each_row_once(write, lake):
    logs = [write(f"{index}.log", clpeak_log(f"10{index}.00")) for index in range(3)]
    command = [sys.executable, "-m", "peakflow", "import", "--lake", lake.url]
    racers = [subprocess.Popen([*command, *some]) for some in (logs[:2], logs[1:])]
    assert [racer.wait() for racer in racers] == [0, 0]
    assert query(lake, "select count(*) from results") == [(6,)]


def test_a_table_gets_our_units_and_spelling(write, lake):
    added(lake, write("t.csv", TABLE + "gpu03,Toy GPU,2024-06-02,sgemm,inf,ms,4096,\n"))
    sql = "select benchmark, params['size'], value, unit, higher_is_better, timer, clock_mhz, status from results"
    assert query(lake, f"{sql} order by machine") == [
        ("sgemm", "4096", 2438500, "us", False, None, 1357, "ok"),
        ("transfer.d2d", str(2**30), 1250, "GB/s", True, "device", None, "ok"),
        ("sgemm", "4096", None, "us", False, None, None, "implausible"),
    ]


def test_a_table_saved_otherwise_is_the_same_data(write, lake, tmp_path):
    parquet = tmp_path / "t[1].bin"
    duckdb.connect().read_csv(str(write("t.csv", TABLE))).write_parquet(str(parquet))
    german = """\ufeffMessungen;;\r
Unit;Machine;Device;Measured At;Benchmark;Value;Param Size;;\r
;;;;;;;;\r
TB/s;gpu02;Toy GPU ;13.06.2024;Transfer.D2D;1,25;1.073.741.824\r
ms;gpu01;"Toy GPU";2 Jun 2024;sgemm;2.438,5;4096,0;;\r
"""
    assert added(lake, tmp_path / "drop/t.csv", parquet, write("de.csv", german)) == 2
    # A second card of the same model may read the same.
    assert added(lake, write("t.csv", TABLE + TABLE.splitlines()[1])) == 1


def test_a_table_without_machine_or_date_is_treated_as_a_log(write, lake):
    table = "device,benchmark,value,unit,remark\nToy,a,1,s,\nToy,b,{},s,\n"
    outcome = import_paths(
        [write(f"{name}.csv", table.format(x)) for name, x in zip(["x", "y", "x (2)"], "232", strict=True)], lake
    )
    assert "ignored the columns remark" in outcome.notes[0]
    sql = "select machine, count(*) from results where machine_is_guess and date_is_guess group by 1 order by 1"
    assert query(lake, sql) == [("x", 2), ("y", 2)]


def test_a_table_that_cannot_be_read_adds_nothing(write, lake, monkeypatch):
    monkeypatch.setattr(importing, "LARGEST_LOG", 1000)
    monkeypatch.setattr(files, "LARGEST_TABLE", 2000)
    cases = {
        "line 5: value 'fast' is not a number": TABLE + "\na,b,2024-01-01,c,fast,ms\n",
        "line 2: value '2,438' is not a number, or could be two": TABLE.replace("2438.5", '"2,438"').replace("1.", ""),
        "line 2: measured_at '02/06/2024' is not a date": TABLE.replace("2024-06-02T00:00:00Z", "02/06/2024"),
        "line 2: value '14.123' is not a number, or": "device;benchmark;value;unit\na;b;14.123;s",
        "line 2: a quote in this comment": TABLE.replace("\n", '\n# a 24,"\n', 1) + '# "\n',
        "line 3: the file ends in the middle of a row": TABLE.removesuffix("iB,\n"),
        "line 3: machine is empty": TABLE.replace("gpu02", ""),
        "line 2: unit 'W' is neither a rate nor a time": TABLE.replace(",ms,", ",W,"),
        "line 2: trace '[7]' is not JSON for": "device,benchmark,value,unit,trace\na,b,1,s,[7]\n",
        """line 2: trace '[{"value": "x"}]' is not""": 'device;benchmark;value;unit;trace\na;b;1;s;[{"value": "x"}]\n',
        "line 2: 9 cells": TABLE.replace("2438.5", "2438,5"),
        "line 3: a quote is out of place": TABLE.replace("gpu02", '"gpu02'),
        "line 1: a plain table needs a column named 'unit'": TABLE.replace("unit", "units"),
        "it is not UTF-8": TABLE.replace(",ms,", ",\u00b5s,").encode("cp1252"),
        "it is no plain table, and larger than a log may be": "x" * 1001,
        "it has more than 200 columns": TABLE.replace("unit", "unit" + "," * 200),
        "it is larger than": TABLE * 20,
    }
    outcome = import_paths([write(f"{index}.csv", text) for index, text in enumerate(cases.values())], lake)
    assert outcome.rows == 0
    assert [cause for cause, error in zip(cases, outcome.errors, strict=True) if cause not in error] == []


@pytest.mark.parametrize(
    "text", ["2024-06-13 16:30:00 +0200", "13/06/2024 14:30", "6/13/2024 2:30 PM", "Jun 13, 2024 14:30", "1718289000"]
)
def test_dates_as_people_spell_them(text):
    assert cells.parse_date(text) == datetime(2024, 6, 13, 14, 30, tzinfo=UTC)


def test_an_offset_holds_for_its_own_row_only(write, lake):
    times = ("13 Jun 2024 16:30:00 +0200", "13 Jun 2024 14:30")
    rows = "".join(f"{time},Toy,a,1,s\n" for time in times)
    added(lake, write("t.csv", f"measured_at,device,benchmark,value,unit\n{rows}"))
    assert query(lake, "select hour(measured_at) from results") == [(14,), (14,)]


def test_any_cell_is_a_number_and_a_date_or_null():
    connection = open_duckdb()
    cells.install(connection)

    @settings(max_examples=15)
    @given(st.lists(st.text("0123456789.,-/: eTZ+APM'", max_size=22) | st.text(), min_size=40), st.floats(1e-6, 1e12))
    def check(texts, number):
        sql = "select number(text, '.'), epoch(plausible_time(moment(text, true))) from (select unnest(?) as text)"
        spelt = [repr(number), f"{number:,.6f}", f"{number:,.6f}".translate(str.maketrans(",.", ".,"))]
        found = connection.execute(sql, [spelt + texts]).fetchall()
        assert [x for x, _ in found[:3]] == pytest.approx([number] * 3, abs=1e-6)
        for text, (x, _) in zip(texts, found[3:], strict=True):
            with suppress(ValueError):
                assert x is None or x != x or x == float(text)

    check()


def test_a_damaged_table_is_refused_with_its_line_or_imported(write, lake):
    @settings(max_examples=10)
    @given(
        st.integers(TABLE.index("\n") + 1, len(TABLE)), st.integers(0, 9), st.text("\",;'\n\0-9e.\u00e9", max_size=5)
    )
    def check(start, length, scrap):
        outcome = import_paths([write("t.csv", TABLE[:start] + scrap + TABLE[start + length :])], lake)
        assert all(": line " in error or "UTF-8" in error for error in outcome.errors)

    check()


def test_another_lake_is_copied_once_and_so_is_an_export(write, lake, tmp_path):
    other = new_lake(tmp_path / "other")
    publish(other, row())
    shared, own = write("a.log", clpeak_log()), write("b.log", clpeak_log("7.00"))
    assert (added(other, shared, own), added(lake, shared)) == (4, 2)
    assert [added(lake, Path(other.url)) for _ in range(2)] == [3, 0]
    assert added(lake, own, next(Path(other.runs).glob("*/*.parquet"))) == 0
    export = write("all.csv", peakflow("sql", "from results", "--format", "csv", "--lake", lake.url).stdout)
    assert added(lake, export) == 0
    third = new_lake(tmp_path / "third")
    assert added(third, export) == 5
    assert query(third, "select series from results order by 1") == query(lake, "select series from results order by 1")
    shutil.copy(shared, next(Path(other.runs).glob("2*")) / "broken.parquet")
    (error,) = import_paths([Path(other.url)], lake).errors
    assert "broken.parquet: it is damaged" in error


def test_an_export_and_its_lake_count_once_in_any_order(write, lake, tmp_path):
    other = new_lake(tmp_path / "other")
    publish(other, row(1), row("failed", days_ago=1))
    publish(other, row(2, days_ago=2), row(3, days_ago=3))
    added(other, write("a.log", clpeak_log()))
    some = "select * exclude run_id from results where value is distinct from 3"
    export = write("some.csv", peakflow("sql", some, "--format", "csv", "--lake", other.url).stdout)
    assert [added(lake, path) for path in (export, Path(other.url), Path(other.url))] == [5, 1, 0]
    assert added(other, Path(lake.url)) == 0
    rows = "select series, epoch(measured_at), value from results order by all"
    assert query(lake, rows) == query(other, rows)


def test_another_lakes_retractions_and_their_undoing_come_along(lake, tmp_path):
    other = new_lake(tmp_path / "other")
    run = publish(other, row())
    for undo in (False, True):
        add_note(other, "retract", run, "hot", undo=undo)
        added(lake, Path(other.url))
        assert query(lake, "select (select count(*) from results), count(*) from notes") == [(undo, 1 + undo)]


def test_a_retracted_table_comes_back_only_when_asked_and_never_twice(write, lake):
    table = write("t.csv", TABLE)
    (run,) = import_paths([table], lake).run_ids
    add_note(lake, "retract", run, "a slip")
    assert import_paths([table], lake).notes == ["2 rows of retracted runs stayed out: --again adds them"]
    assert added(lake, table, table, again=True) == 2
    with pytest.raises(UsageError, match="count twice"):
        retract(run, undo=True, lake=lake.url)


def test_a_retracted_export_does_not_come_back_beside_its_lake(write, lake, tmp_path):
    other = new_lake(tmp_path / "other")
    publish(other, row(1), row("failed", days_ago=1))
    export = write("all.csv", peakflow("sql", "from results", "--format", "csv", "--lake", other.url).stdout)
    (run,) = import_paths([export], lake).run_ids
    add_note(lake, "retract", run, "only an export")
    assert added(lake, Path(other.url), again=True) == 2
    with pytest.raises(UsageError, match="count twice"):
        retract(run, undo=True, lake=lake.url)


def test_undated_tables_that_differ_in_a_machine_are_both_kept(write, lake):
    table = "machine,device,benchmark,value,unit\n{},Toy,a,1,s\ngpu03,Toy,a,5,s\n"
    assert added(lake, *(write(f"{name}.csv", table.format(name)) for name in ("gpu01", "gpu02"))) == 4


def test_comments_bits_and_exponents_in_a_table(write, lake):
    header = "machine,device,benchmark,value,unit,param_size\r\n"
    text = f"{header}# old,Toy,a,6,s,\r\n\r\n{header}#1,Toy,a,5,Gb/sec,1e+06\r\n"
    added(lake, write("t.csv", text.encode()))
    assert query(lake, "select machine, unit, params['size'] from results") == [("#1", "Gb/sec", "1000000")]


def test_a_table_from_numpy_r_and_a_mac_joined_by_cat(write, lake):
    header = "\ufeff# machine,device,benchmark,value,unit,device_id,param_size,\n"
    text = f'{header}m\u00fc,Toy,a,1.234.567,us,NA,NA,\n{header}mu\u0308,Toy,b,1.234,us,NA,"1,5 KiB",x\n'
    outcome = import_paths([write("t.csv", text)], lake)
    assert "ignored the columns number 8 (it has no name)" in outcome.notes[0]
    assert query(lake, "select device_id, params, value from results order by benchmark") == [
        ("m\u00fc/Toy/0", {}, 1234567),
        ("m\u00fc/Toy/0", {"size": "1536"}, 1234),
    ]


@pytest.mark.parametrize(
    ("error", "cause"), [(OSError(errno.ENOSPC, "No space left"), "No space left"), (MemoryError(), "enough memory")]
)
def test_without_room_each_log_is_named_and_no_draft_stays(write, lake, monkeypatch, error, cause):
    logs = [write(f"{rate}.log", clpeak_log(rate)) for rate in ("1.00", "2.00")]
    monkeypatch.setattr(Path, "rename", Mock(side_effect=error))
    outcome = import_paths(logs, lake)
    assert (outcome.files, [cause in line for line in outcome.errors]) == (0, [True, True])
    assert not list(Path(lake.url).rglob("*.tmp"))


def test_a_full_disk_under_standard_output_is_one_line(lake):
    with Path("/dev/full").open("w") as full:
        command = [sys.executable, "-m", "peakflow", "sql", "select 1", "--lake", lake.url]
        finished = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (finished.returncode, finished.stderr) == (1, "peakflow: standard output: No space left on device\n")


def test_no_measurement_can_start_beside_an_import(lake, monkeypatch):
    def refresh(lake):
        with Path(os.environ["PEAKFLOW_LOCK"]).open() as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)

    monkeypatch.setattr(importing.packs, "refresh", refresh)
    with pytest.raises(BlockingIOError):
        import_paths([], lake)
    leave_spool(lake, row())
    with pytest.raises(BlockingIOError):
        publish_spools(packing=machine_lock)


def test_a_lab_schedules_its_drop_folder(write):
    lab = 'lake = "lake"\nnodes = ["gpu01"]\nschedule = "0 2 * * *"\ntimezone = "Asia/Tokyo"\n[drop]\n'
    file = write("lab.toml", lab + 'folder = "in"\n')
    *_, ingest = plan_deployments(load_lab(str(file)))
    assert (ingest.title, ingest.schedules) == ("ingest/lab", [Schedule("0 * * * *", "Asia/Tokyo", [])])
    assert ingest.parameters == {"drop_folder": str(file.parent / "in"), "lake": str(file.parent / "lake")}
    with pytest.raises(UsageError, match="needs its folder"):
        load_lab(str(write("lab.toml", lab)))


def test_a_table_may_name_each_rows_part(lake, write):
    table = "device,benchmark,value,unit,Part\nToy,a,1,us,Memory\nToy,b,2,us,\nToy,c,3,us,N/A\n"
    assert [import_paths([write("t.csv", table)], lake).rows for _ in range(2)] == [3, 0]
    assert query(lake, "select part from results order by value") == [("memory",), (None,), (None,)]
    [error] = import_paths([write("u.csv", table + "Toy,d,4,us,fan\n")], lake).errors
    assert error.endswith("u.csv: line 5: part 'fan' is none of cores, tensor, memory, link, fabric, host")


@pytest.mark.parametrize(("columns", "cells"), [("", ""), (",machine,measured_at", ",gpu01,2024-06-02")])
def test_a_table_whose_part_an_older_release_ignored_is_not_added_again(lake, write, monkeypatch, columns, cells):
    table = write("t.csv", f"device,benchmark,value,unit,part{columns}\nToy,a,1,us,link{cells}\n")
    with monkeypatch.context() as patch:
        patch.delitem(COLUMNS, "part")
        assert import_paths([table], lake).rows == 1
    outcome = import_paths([table], lake)
    assert (outcome.rows, outcome.errors) == (0, [])
