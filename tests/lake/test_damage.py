"""Flipped bits and stray copies change no answer. A run that has no whole file is left out, and `check` says so."""

import json
import os
import random
import shutil
import struct
from contextlib import contextmanager
from pathlib import Path

import duckdb
import pytest
from typer.testing import CliRunner

from peakflow import connect
from peakflow.cli import app
from peakflow.errors import PeakflowError
from peakflow.lake import checksum, packs, snapshot, user_query
from peakflow.lake.connection import lost_files, open_snapshot
from peakflow.lake.index import Index
from peakflow.lake.location import Lake
from peakflow.lake.notes import add_note
from peakflow.lake.publish import publish_spools
from peakflow.lake.spool import Spool, spool_paths
from peakflow.lake.verified_reads import Source, VerifiedReads
from tests.support import ROOT
from tests.support.lake_rows import SHELL, new_lake, publish, query, row, shell

VALUES = [1111.125, 2222.125, 3333.125, 4444.125]  # Two are packed, the third is packed and retracted, the last loose.
KEPT = [(VALUES[0],), (VALUES[1],), (VALUES[3],)]
RESULTS = "select value from results order by 1"
needs_shell = pytest.mark.skipif(not SHELL.exists(), reason="needs duckdb-cli")


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("original")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(folder / "state"))
        lake = new_lake(folder / "lake")
        runs = [publish(lake, row(value, benchmark=f"own.{value}")) for value in VALUES[:3]]
        add_note(lake, "retract", runs[2], "hot")
        with pytest.MonkeyPatch.context() as packing:
            packing.setattr(packs, "MOST_LOOSE_RUNS", 0)
            packs.refresh(lake)
        publish(lake, row(VALUES[3]))
    return lake


@pytest.fixture
def lake(original, tmp_path):
    return Lake(str(shutil.copytree(original.url, tmp_path / "it's [a] lake")))


def file_of(lake, pattern, index=0):
    return sorted(Path(lake.url).glob(pattern))[index]


@contextmanager
def flipped(path, bit):
    with path.open("r+b", buffering=0) as file:
        (byte,) = os.pread(file.fileno(), 1, bit // 8)
        os.pwrite(file.fileno(), bytes([byte ^ 1 << bit % 8]), bit // 8)
        try:
            yield
        finally:
            os.pwrite(file.fileno(), bytes([byte]), bit // 8)


def seeded_bits(path, count):
    """Half of them are near the end, where the format and the checksum are."""
    chance, bits = random.Random(16), 8 * path.stat().st_size
    return [chance.randrange(start, bits) for start in (0, max(0, bits - 4000)) for _ in range(count // 2)]


def change_value(path, value):
    """As a flipped bit may: the file still decodes."""
    content = path.read_bytes()
    assert struct.pack("d", value) in content
    path.write_bytes(content.replace(struct.pack("d", value), struct.pack("d", 2 * value)))


def answers(lake):
    with open_snapshot(lake, ["results", "latest"]) as connection:
        rows = connection.execute("from results union all from latest order by all").fetchall()
        return rows, lost_files(connection)


def command(lake, *arguments):
    return CliRunner().invoke(app, [*arguments, "--lake", lake.url], catch_exceptions=False)


def sql(lake, text):
    return [tuple(one.values()) for one in json.loads(command(lake, "sql", text, "--format", "json").stdout)]


@pytest.mark.parametrize(
    "pattern", ["packs/rows-*", "packs/newest-*", "packs/index.json", "packs/notes/*", "notes/*/*", "runs/*/*"]
)
def test_no_flipped_bit_changes_an_answer(lake, pattern):
    expected, path = answers(lake), file_of(lake, pattern)
    for bit in seeded_bits(path, 4):
        with flipped(path, bit):
            assert answers(lake) == expected, bit


def test_a_flipped_bit_in_a_loose_run_costs_at_most_that_run_and_never_in_silence(lake):
    whole, path = answers(lake), file_of(lake, "runs/*/*", -1)
    without = [one for one in whole[0] if VALUES[3] not in one], [str(path.relative_to(lake.url))]
    format_digit = path.read_bytes().index(b"peakflow_format\x18\x011") + 17
    for bit in [*seeded_bits(path, 4), 8 * format_digit + 1, 8 * format_digit + 7]:
        with flipped(path, bit):
            assert answers(lake) in (whole, without), bit


def test_every_flipped_bit_in_a_footer_is_found_unless_it_only_renames_the_checksum(lake):
    path = file_of(lake, "notes/*/*")
    start = path.read_bytes().index(checksum.KEY.encode())
    for bit in range(8 * (start - 30), 8 * path.stat().st_size, 3):
        with flipped(path, bit):
            assert checksum.is_intact(path) is (None if 0 <= bit // 8 - start < len(checksum.KEY) + 2 else False)


def test_a_flipped_footer_blocks_no_lake_that_has_no_checksums(tmp_path):
    lake = Lake(str(shutil.copytree(ROOT / "tests/data/lake_format_1", tmp_path / "lake")))
    path = file_of(lake, "runs/*/*")
    format_digit = path.read_bytes().index(b"peakflow_format\x18\x011") + 17
    column_name = path.read_bytes().index(b"noise_pct")
    for bit in (8 * format_digit + 1, 8 * format_digit + 7, 8 * column_name + 7):
        with flipped(path, bit):
            assert answers(lake)[1] == [str(path.relative_to(lake.url))]


def test_check_cannot_tell_while_a_run_is_damaged(lake):
    path = file_of(lake, "runs/*/*", -1)
    duckdb.sql("select 1").write_parquet(str(path.with_name("foreign.parquet")))
    assert command(lake, "check").exit_code == 0
    change_value(path, VALUES[3])
    result = command(lake, "check")
    assert (result.exit_code, result.stdout) == (3, "Could not tell: the results are not enough.\n")
    assert f"1 file of the lake could not be read, such as {path.relative_to(lake.url)}" in result.stderr


@pytest.mark.parametrize("first_rows", [1, 100])
def test_large_packs_are_verified_as_they_are_read(lake, monkeypatch, first_rows):
    monkeypatch.setattr(snapshot, "_MOST_VERIFIED_AHEAD", 0)
    monkeypatch.setattr(user_query, "_FIRST_ROWS", first_rows)
    assert sql(lake, "select lake.history_files()[1]") == [("verified://0",)]
    assert sql(lake, RESULTS) == KEPT
    path = file_of(lake, "packs/rows-*")
    for bit in seeded_bits(path, 2):
        with flipped(path, bit):
            assert sql(lake, RESULTS) == KEPT
    change_value(path, VALUES[0])
    assert sql(lake, RESULTS) == query(lake, RESULTS) == KEPT


def test_only_the_blocks_that_are_read_matter(tmp_path):
    content, block = random.Random(0).randbytes(3 * checksum.BLOCK + 5), checksum.BLOCK
    (path := tmp_path / "pack").write_bytes(content)
    reads = VerifiedReads([Source(str(path), len(content), checksum.block_sums(content))])
    with flipped(path, 8 * block), reads.open(reads.urls[0]) as file:
        for start, size in [(0, block), (2 * block + 7, block), (3 * block + 1, 99)]:
            file.seek(start)
            assert file.read(size) == content[start : start + size]
        for start, size in [(1, block), (2 * block - 1, 1)]:
            file.seek(start)
            with pytest.raises(OSError, match="damaged"):
                file.read(size)


def test_the_packer_adds_what_release_0_2_1_leaves_out(tmp_path):
    lake = Lake(str(shutil.copytree(ROOT / "tests/data/lake_0.2.1", tmp_path / "lake")))
    expected = answers(lake)
    packs.refresh(lake)
    index = Index.read(lake)
    assert index.block_sums == {pack.name: checksum.block_sums(lake.read(pack.name)) for pack in index.packs} != {}
    file_of(lake, "notes/retract/*").write_bytes(b"cut")
    assert answers(lake) == expected


def test_an_open_connection_notices_later_damage(lake):
    with connect(lake.url) as connection:
        assert connection.execute(RESULTS).fetchall() == KEPT
        change_value(file_of(lake, "packs/rows-*"), VALUES[0])
        assert connection.execute(RESULTS).fetchall() == KEPT


def test_a_damaged_copy_in_the_cache_is_fetched_again(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    publish(lake := new_lake(f"memory://{tmp_path.name}"), row(VALUES[0]))
    assert query(lake, RESULTS) == KEPT[:1]
    change_value(next(tmp_path.glob("cache/**/*.parquet")), VALUES[0])
    assert query(lake, RESULTS) == KEPT[:1]


def test_a_spool_with_any_flipped_bit_gives_its_true_rows_or_stays(lake):
    with Spool.begin(lake, "run", [{"value": None}, {"value": None}]) as spool:
        for index in range(2):
            spool.record(index, {"status": "ok", "value": VALUES[index]})
    (path,) = spool_paths()
    records, refused = 8 * path.read_bytes().index(b"\n"), 0
    for bit in [*seeded_bits(path, 400), *range(records, 8 * path.stat().st_size)]:
        try:
            with flipped(path, bit), Spool.claim(path) as found:
                assert found.rows() == spool.rows(), bit
        except PeakflowError as error:
            refused += "is damaged" in str(error)
    assert refused > 1000
    path.write_text(path.read_text().replace("1111", "9111"))
    assert "line 2: its checksum does not match" in publish_spools()[0].error


def add_copies(lake):
    first, last = file_of(lake, "runs/*/*"), file_of(lake, "runs/*/*", -1)
    for folder in (first.parent, file_of(lake, "notes/*")):
        shutil.copytree(folder, f"{folder}.bak")
    for path, name in [(first, f"{first.stem} (1)"), (last, f"{last.stem}-copy"), (last, "0 backup")]:
        shutil.copy(path, path.with_stem(name))
    shutil.copytree(first.parent, first.parent.with_name("2099-01"))
    shutil.copy(file_of(lake, "packs/rows-*"), first.with_stem("pack"))
    return last


def test_stray_copies_are_named_and_count_once(lake, caplog, monkeypatch):
    expected = answers(lake)
    add_copies(lake)
    assert answers(lake) == expected
    assert caplog.text.count("holds the same run") == 14 and "(1).parquet' in the lake" in caplog.text
    assert query(lake, "select count(*) from notes") == [(1,)]
    monkeypatch.setattr(packs, "MOST_LOOSE_RUNS", 0)
    packs.refresh(lake)
    assert sum(len(pack.holds) for pack in Index.read(lake).packs) == 4
    assert answers(lake) == expected


@pytest.mark.parametrize("harm", [Path.unlink, lambda path: change_value(path, VALUES[3])])
def test_a_copy_stands_in_for_an_original_that_is_gone_or_damaged(lake, harm):
    expected, last = answers(lake), file_of(lake, "runs/*/*", -1)
    for name in ("one", "other"):
        shutil.copy(last, last.with_stem(name))
    harm(last)
    assert answers(lake) == expected


@needs_shell
def test_copies_count_once_in_the_shell_and_after_release_0_2_1_has_packed_them(lake, monkeypatch):
    add_copies(lake)
    lake.write_init_file()
    assert shell(lake, RESULTS) == KEPT
    with monkeypatch.context() as patch:
        patch.setattr(packs, "MOST_LOOSE_RUNS", 0)
        patch.setattr(snapshot, "repeated_runs", lambda *_: [])
        packs.refresh(lake)
        assert len(query(lake, RESULTS)) > len(KEPT)
    assert shell(lake, RESULTS) == query(lake, RESULTS) == KEPT


@needs_shell
def test_the_printed_script_runs_nothing_from_the_lake_and_skips_damage(lake, tmp_path, monkeypatch):
    change_value(file_of(lake, "packs/rows-*"), VALUES[0])
    change_value(file_of(lake, "runs/*/*", -1), VALUES[3])
    file_of(lake, "notes/*/*").write_bytes(b"cut")
    lake.write("init.sql", b"select error('changed');")
    (script := tmp_path / "init.sql").write_text(command(lake, "sql", "--init").stdout)
    monkeypatch.chdir(tmp_path)
    assert shell(lake, RESULTS, script) == KEPT[:2]
