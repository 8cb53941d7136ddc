"""Packs, retractions and bad files: whatever happens to a lake, the views equal its valid runs."""

import random
import shutil
import struct
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import duckdb
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from peakflow import connect
from peakflow.cli import app
from peakflow.errors import UsageError
from peakflow.lake import packs, snapshot
from peakflow.lake.index import Index
from peakflow.lake.notes import add_note
from tests.support import ROOT
from tests.support.lake_rows import SHELL, new_lake, publish, query, row, shell

ANSWERS = "select (select list(value order by value) from results), (select list(value order by value) from latest)"


@pytest.fixture
def lake(tmp_path, monkeypatch):
    monkeypatch.setattr(packs, "MOST_LOOSE_RUNS", 1)
    return new_lake(tmp_path / "lake")


def nights(lake, count):
    return [publish(lake, row(night, days_ago=20 - night)) for night in range(count)]


def file_of(lake, run):
    return next(Path(lake.runs).glob(f"*/{run}.parquet"))


def retract(lake, *arguments):
    return CliRunner().invoke(app, ["retract", "--lake", lake.url, *arguments], catch_exceptions=False).stderr


def scribble(path):
    """Overwrite the pages, and spare the size and the footer."""
    content = path.read_bytes()
    path.write_bytes(content[:4] + b"\xff" * 200 + content[204:])


def test_publishing_packs_and_later_removes_what_was_replaced(lake, monkeypatch):
    nights(lake, 4)
    lists = "select len(lake.history_files()), len(lake.recent_files())"
    assert query(lake, lists) == [(1, 1)]
    assert len(list(Path(lake.url, "packs").glob("*.parquet"))) == 4
    lake.write("packs/users.txt", b"")
    monkeypatch.setattr(packs, "_GRACE_S", 0)
    packs.refresh(lake)
    assert len(list(Path(lake.url, "packs").glob("*.parquet"))) == 2
    assert lake.read("packs/users.txt") == b""
    assert query(lake, ANSWERS) == [([0, 1, 2, 3], [3])]


@pytest.mark.parametrize(
    "harm",
    [
        shutil.rmtree,
        lambda folder: (folder / "index.json").write_text('{"peakflow_format": 1, "packs": [7]}'),
        lambda folder: [path.write_bytes(bytes(path.stat().st_size)) for path in folder.glob("*.parquet")],
        lambda folder: [scribble(path) for path in folder.glob("*.parquet")],
    ],
)
def test_no_answer_needs_packs_and_they_are_rebuilt(lake, harm):
    nights(lake, 2)
    harm(Path(lake.url, "packs"))
    assert query(lake, ANSWERS) == [([0, 1], [1])]
    for value in (2, 3):
        publish(lake, row(value))
    assert query(lake, ANSWERS) == [([0, 1, 2, 3], [3])]
    assert not any("/runs/" in path for path in query(lake, "select lake.history_files()")[0][0][:1])


def claim_twice(lake):
    index = Index.read(lake)
    (pack,) = index.packs
    lake.write("packs/copy.parquet", lake.read(pack.name))
    Index([pack, replace(pack, name="packs/copy.parquet")]).write(lake)


@pytest.mark.skipif(not SHELL.exists(), reason="needs duckdb-cli")
@pytest.mark.parametrize(
    ("harm", "packs_read"),
    [
        (lambda lake: None, 1),
        (lambda lake: next(Path(lake.runs).glob("*/*")).unlink(), 0),
        (lambda lake: next(Path(lake.runs).glob("*/*")).write_bytes(b"cut"), 0),
        (lambda lake: lake.write(Index.read(lake).packs[0].name, b"cut"), 0),
        (lambda lake: lake.write("packs/index.json", b"{"), 0),
        (claim_twice, 0),
    ],
)
def test_peakflow_and_the_shell_use_the_same_packs(lake, harm, packs_read):
    nights(lake, 2)
    harm(lake)
    files = "select unnest(lake.history_files()) order by 1"
    assert shell(lake, files) == query(lake, files)
    assert sum("/packs/" in path for (path,) in query(lake, files)) == packs_read


def test_a_failure_to_pack_does_not_fail_publishing(lake, caplog):
    Path(lake.url, "packs").touch()
    nights(lake, 2)
    assert "were not updated" in caplog.text
    assert query(lake, ANSWERS) == [([0, 1], [1])]


@settings(max_examples=3)
@given(st.lists(st.tuples(st.sampled_from(["add", "add", "retract", "undo", "remove"]), st.integers(0, 5)), min_size=8))
def test_any_history_reads_like_its_runs(tmp_path_factory, lake, events):
    lake = new_lake(tmp_path_factory.mktemp("lake"))
    stored, retracted = {}, set()
    with connect(lake.url) as connection:
        for value, (event, number) in enumerate([("add", 0), ("add", 1), *events[:8]]):
            run = list(stored)[number % len(stored)] if stored else None
            if event == "add" or not run:
                stored[publish(lake, row(value, days_ago=number))] = (-number, value)
            elif event == "remove":
                file_of(lake, run).unlink()
                del stored[run]
            else:
                add_note(lake, "retract", run, "bad", undo=event == "undo")
                (retracted.discard if event == "undo" else retracted.add)(run)
            rows = [stored[run] for run in stored.keys() - retracted]
            expected = (sorted(value for _, value in rows), [max(rows)[1]]) if rows else (None, None)
            assert connection.execute(ANSWERS).fetchall() == [expected]


def test_a_reader_is_told_why_a_lake_without_packs_is_slow(lake, monkeypatch, caplog):
    monkeypatch.setattr(snapshot, "WARN_ABOVE_LOOSE_RUNS", 1)
    nights(lake, 2)
    assert query(lake, ANSWERS) and not caplog.text
    shutil.rmtree(Path(lake.url, "packs"))
    assert query(lake, ANSWERS) and "2 runs are in no pack" in caplog.text


def test_retracting_is_reversible_and_deletes_nothing(lake):
    first, run = nights(lake, 2)
    assert "is retracted" in retract(lake, run[-8:], "--why", "it's hot")
    assert "already" in retract(lake, run, "--why", "again")
    assert query(lake, ANSWERS) == [([0], [0])]
    assert query(lake, "select run_id, why from retracted_runs") == [(run, "it's hot")]
    assert file_of(lake, run) and Index.read(lake).newest.holds
    assert "is back" in retract(lake, run, "--undo")
    assert query(lake, ANSWERS) == [([0, 1], [1])]
    for arguments, why in [
        ([first], "--why"),
        (["' or true", "--undo"], "no run"),
        ([run[:8], "--undo"], "2 runs"),
        ([run[-5:], "--undo"], "6 characters"),
    ]:
        with pytest.raises(UsageError, match=why):
            retract(lake, *arguments)


def test_bad_files_are_named_and_cost_only_themselves(lake, caplog):
    valid = file_of(lake, *nights(lake, 1))
    valid.with_name("cut.parquet").write_bytes(valid.read_bytes()[:-9])
    scribble(Path(shutil.copy(valid, valid.with_name("scribbled.parquet"))))
    duckdb.sql(f"copy (select 5 as value) to '{valid.with_name('foreign.parquet')}'")
    duckdb.sql(
        f"copy (select 'x' as value) to '{valid.with_name('text.parquet')}' (kv_metadata {{peakflow_format: 1}})"
    )
    lake.write("notes/retract/note.parquet", b"junk")
    assert query(lake, ANSWERS) == [([0], [0])]
    assert [caplog.text.count(f"/{name}.parquet' in") for name in ("cut", "scribbled", "foreign", "text", "note")] == [
        1
    ] * 5
    publish(lake, row(1))
    assert [len(pack.holds) for pack in Index.read(lake).packs] == [2]
    assert query(lake, ANSWERS) == [([0, 1], [1])]


@pytest.mark.parametrize("pattern", ["runs/*/*.parquet", "packs/rows-*", "packs/newest-*"])
def test_damage_that_still_decodes_gives_no_wrong_number_and_is_never_packed(tmp_path, lake, caplog, pattern):
    lake, value = new_lake(tmp_path / "a [1]*"), 1234.56789
    publish(lake, row(value))
    is_run = pattern.startswith("runs")
    if not is_run:
        publish(lake, row(1, days_ago=1))
    (path,) = Path(lake.url).glob(pattern)
    path.write_bytes(path.read_bytes().replace(struct.pack("d", value), struct.pack("d", 2 * value)))
    assert query(lake, ANSWERS) == [(None, None) if is_run else ([1, value], [value])]
    assert f"{path.name}' in the lake {lake.url}: it is damaged" in caplog.text
    for _ in range(2):
        publish(lake, row(1, days_ago=1))
    assert query(lake, ANSWERS) == [([1, 1], [1]) if is_run else ([1, 1, 1, value], [value])]


# Forks, since a new interpreter for each victim would spend the test's time on imports.
WORKERS = """
import contextlib, os, random, signal, sys, time
from tests.support.lake_rows import row
from peakflow.lake import packs, snapshot
from peakflow.lake.location import Lake
from peakflow.lake.publish import publish_spools
from peakflow.lake.spool import Spool

lake, folder, end = Lake(sys.argv[1]), sys.argv[2], time.time() + float(sys.argv[3])
packs.MOST_LOOSE_RUNS = 2
packs._lock = lambda lake: contextlib.nullcontext()  # As on S3, no lock keeps packers apart.

def work(number, finishing):
    os.environ["XDG_STATE_HOME"] = f"{folder}/node{number}"
    while not finishing:
        if number < 8:
            run = f"run-{os.urandom(8).hex()}"
            with Spool.begin(lake, run, [row(machine=f"{run}-{point}") for point in range(3)]):
                pass
            publish_spools()
        else:
            packs.refresh(lake)
            time.sleep(0.05)
    assert not any(publication.error for publication in publish_spools())

def start(number, finishing=False):
    if pid := os.fork():
        return pid
    try:
        work(number, finishing)
        os._exit(0)
    finally:
        os._exit(1)

def kill(pid):
    os.kill(pid, signal.SIGKILL)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])

chance, pids, endings = random.Random(int(sys.argv[4])), [start(number) for number in range(10)], []
while time.time() < end:
    time.sleep(chance.uniform(0, 0.3))
    victim = chance.randrange(10)
    endings.append(kill(pids[victim]))
    pids[victim] = start(victim)
assert {*endings, *map(kill, pids)} == {-signal.SIGKILL}
assert not any(os.waitpid(pid, 0)[1] for pid in [start(number, finishing=True) for number in range(8)])
"""


def race(lake, folder, seconds, seed):
    """Read for as long as the workers run. Returns the numbers of reads and of runs."""

    def published():
        return {path.stem for path in Path(lake.runs).glob("*/*.parquet")}

    chance, reads = random.Random(seed), 0
    command = [sys.executable, "-c", WORKERS, lake.url, str(folder), str(seconds), str(seed)]
    with subprocess.Popen(command, cwd=ROOT) as workers, connect(lake.url) as connection:
        ended = False
        while not ended:
            ended = workers.poll() is not None
            before = published()
            view = chance.choice(["results", "latest"])
            counts = dict(connection.execute(f"select run_id, count(*) from {view} group by all").fetchall())
            assert before <= counts.keys() <= published()
            assert set(counts.values()) <= {3}
            reads += 1
            time.sleep(0.02)
    assert workers.returncode == 0
    assert not list(folder.glob("node*/**/*.jsonl"))
    return reads, len(counts)


@pytest.mark.slow
def test_every_read_counts_each_row_once_among_writers_packers_and_kills(lake, tmp_path):
    race(lake, tmp_path, seconds=3, seed=0)
    assert Index.read(lake).packs
