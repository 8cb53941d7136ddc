"""Which machine a file's rows are from, and which of them the lake has already."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from peakflow.errors import UsageError
from peakflow.importers import cells, logs
from peakflow.importers.importing import import_paths
from peakflow.importers.known_logs import KnownLogs
from peakflow.importers.machine_names import MachineNames
from tests.importers.test_import import DAY, added
from tests.support.import_samples import (
    AMD_CLPEAK,
    EARLY_BANDWIDTH,
    bandwidth_log,
    clpeak_log,
    nvbandwidth_copies,
    nvbandwidth_log,
)
from tests.support.lake_rows import new_lake, query


def machines(lake):
    return query(lake, "select machine, count(*) from results group by all order by all")


@pytest.mark.parametrize(
    "expected",
    [
        {"gpu01/clpeak.log": "gpu01"},
        {"gpu01/2024-06-02/out.txt": "gpu01", "gpu02/2024-06-02/out.txt": "gpu02"},
        {"ash/gputest.log": "ash", "elm/gputest.log": "elm"},
        {"ash/mine/bw.log": "ash", "elm/mine/bw.log": "elm"},
        {"gpu01/burnin.log": "gpu01", "elm2/burnin.log": "elm2"},
        {"gpu01/run1.log": "gpu01/run1", "gpu02/run1.log": "gpu02/run1"},
        {"rack1/node1.log": "rack1/node1", "rack2/node1.log": "rack2/node1"},
        {"east/node1/bw.log": "east/node1", "west/node1/bw.log": "west/node1"},
        {"lab2/slurm-1.out": "slurm-1", "lab2/slurm-2.out": "slurm-2"},
        {
            "2024-06-02/gpu01.log": "gpu01",
            "run2/gpu01.log": "gpu01",
            "cuda12/gpu01.log": "gpu01",
            "a1/gpu01.log": "gpu01",
        },
        {"ash/burnin.log": "ash/burnin", "elm/burnin.log": "elm/burnin", "elm/oak.log": "oak"},
        {"ash/a100.log": "ash/a100", "elm/a100.log": "elm/a100"},
        {"spring/gpu01.log": "gpu01", "autumn/gpu01.log": "gpu01"},
        {"home/ann/ash.log": "ash", "home/bob/ash.log": "ash", "usb/mine/ash.log": "ash"},
        {"before/clpeak.log": "clpeak", "after/clpeak.log": "clpeak"},
    ],
    ids=str,
)
def test_a_folder_names_the_machine_where_the_file_does_not(expected):
    names = MachineNames([f"/data/{path}" for path in expected], [])
    assert {path: names.of(f"/data/{path}") for path in expected} == expected


def test_a_series_goes_on_under_its_earlier_name_unless_that_was_shared():
    paths = ["/data/gpu01/clpeak.log", "/data/gpu02/clpeak.log"]
    for earlier, expected in ((paths[:1], ["clpeak", "gpu02"]), (paths, ["gpu01", "gpu02"])):
        names = MachineNames(paths, [(path, "clpeak") for path in earlier])
        assert [names.of(path) for path in paths] == expected


def test_a_copy_of_a_file_that_the_last_release_named_adds_only_what_is_new(write, lake, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(MachineNames, "of", lambda _, path: Path(path).stem)
        added(lake, write("ann/gpu01/bw.txt", bandwidth_log()))
    added(lake, write("bob/gpu01/bw.txt", bandwidth_log() * 2))
    assert machines(lake) == [("bw", 2)]


def test_nodes_with_equal_digits_are_all_kept_once(write, lake, tmp_path):
    names = ("elm1.txt", "elm2.txt", "gpu01/bw.txt", "gpu02/bw.txt", "ash/bw.txt")
    paths = [write(name, bandwidth_log()) for name in names]
    assert [added(lake, *some, date=DAY) for some in (paths[:1], paths[1:2], paths[2:4], paths, paths)] == [
        1,
        1,
        2,
        1,
        0,
    ]
    assert machines(lake) == [("ash", 1), ("elm1", 1), ("elm2", 1), ("gpu01", 1), ("gpu02", 1)]
    # A second user's copy of the folder, and a link to a file.
    shutil.copytree(tmp_path / "drop", tmp_path / "copy")
    (tmp_path / "newest.txt").symlink_to(paths[0])
    assert added(lake, tmp_path / "copy", tmp_path / "newest.txt") == 0


def test_lakes_whose_nodes_read_the_same_are_joined_whole(write, lake, tmp_path):
    other = new_lake(tmp_path / "other")
    added(other, write("elm1.txt", bandwidth_log()), date=DAY)
    added(lake, write("elm2.txt", bandwidth_log()), date=DAY)
    assert added(lake, Path(other.url)) == 1


def test_files_that_share_a_name_for_no_plain_reason_are_named(write, lake):
    paths = [write(f"{folder}/a100.txt", bandwidth_log(rate)) for folder, rate in (("ash", "1.0"), ("usb/elm", "2.0"))]
    assert f"{paths[0]} and {paths[1]} count as one machine, 'a100'" in import_paths(paths, lake).notes[-1]


@pytest.mark.parametrize(("is_first_alone", "first"), [(False, "ash/burnin"), (True, "burnin")])
def test_neighbouring_folders_keep_files_of_any_name_apart(write, lake, tmp_path, is_first_alone, first):
    paths = [write(f"{folder}/logs/burnin.log", bandwidth_log()) for folder in ("ash", "elm")]
    added(lake, *paths[:is_first_alone])
    added(lake, *paths)
    shutil.copytree(tmp_path / "drop", tmp_path / "copy")
    added(lake, tmp_path / "copy", *paths)
    assert machines(lake) == [(first, 1), ("elm/burnin", 1)]


@pytest.mark.parametrize(
    "text",
    [
        bandwidth_log(),
        "".join(f"{rank}: {line}\n" for rank in range(2) for line in bandwidth_log().splitlines()),
        "device,benchmark,value,unit\nToy,a,1,s\n",
    ],
    ids=["log", "ranks", "table"],
)
def test_a_file_that_is_renamed_or_moved_adds_nothing(write, lake, tmp_path, text):
    rows = added(lake, path := write("elm1.txt", text))
    (tmp_path / "gpu07").mkdir()
    path = path.rename(tmp_path / "gpu07/first.txt")
    assert added(lake, path) == 0
    path.unlink()  # The next file may get its inode.
    assert added(lake, write("elm2.txt", text)) == rows > 0


def test_a_log_that_the_last_release_read_in_part_waits_for_its_retraction(write, lake, monkeypatch):
    def as_released(log, origin, rows=logs.rows):
        return (row | {"source_file_id": None} for row in rows(log._replace(entries=log.entries[1:]), origin))

    with monkeypatch.context() as patch:
        patch.setattr(logs, "rows", as_released)
        [run_id] = import_paths([path := write("elm1.txt", clpeak_log())], lake).run_ids
    outcome = import_paths([path, write("elm2.txt", clpeak_log())], lake)
    assert (outcome.files, outcome.rows, f"`peakflow retract {run_id}`" in outcome.errors[0]) == (1, 2, True)
    assert added(lake, write("elm1.txt", clpeak_log("7.00"))) == 2  # Another run's output under the same name.


def test_a_job_log_may_grow_for_each_host_at_its_own_pace(write, lake):
    first, second = ([f"{host}: {line}\n" for line in clpeak_log().splitlines()] for host in ("elm1", "elm2"))
    start = "".join(first[:-1] + second)
    assert [added(lake, write("job.out", text)) for text in (start, start + first[-1], start + first[-1])] == [3, 1, 0]
    assert machines(lake) == [("elm1", 2), ("elm2", 2)]


def test_a_loops_log_may_grow_and_be_replaced_by_other_hosts(write, lake):
    def loop(*numbers):
        return write("job.out", "".join(f"== elm{number} ==\n{bandwidth_log()}" for number in numbers))

    assert [added(lake, loop(*numbers)) for numbers in ((1, 2), (1, 2, 3), (4, 5))] == [2, 1, 2]


@pytest.mark.parametrize(
    ("heading", "hosts"),
    [
        ("== {} ==", ("10.0.0.1", "10.0.0.2")),
        ("==> {}.log <==", ("elm1", "elm2")),
        ("{} (3)", ("elm[1-3]", "elm[4-6]")),
        ("Running on {}", ("ash", "elm")),
        ("Testing {}...", ("ash", "elm")),
        ("Benchmarking {}", ("elm1", "elm2")),
        ("SLURM_JOB_NODELIST={}", ("elm1", "elm2")),
        ("{} Tue Jan 5 02:00:00 UTC 2027", ("elm1", "elm2")),
    ],
)
def test_a_loop_may_name_its_hosts_in_its_own_words(write, lake, heading, hosts):
    added(lake, write("job.out", "".join(f"{heading.format(host)}\n{bandwidth_log()}" for host in hosts)))
    assert machines(lake) == [(host, 1) for host in hosts]


@pytest.mark.parametrize("heading", ["CUDA_VISIBLE_DEVICES={}", "Driver 10.18.15.{}", "saved to /tmp/x{}"])
def test_repeats_that_nothing_explains_are_named(write, lake, heading):
    path = write("elm1.out", "".join(f"{heading.format(index)}\n{bandwidth_log()}" for index in range(3)))
    assert "3 runs with no host or time count as one card's history" in import_paths([path], lake).notes[0]
    assert machines(lake) == [("elm1", 3)]


def test_equal_digits_at_another_time_are_kept(write, lake):
    def night(day):
        return write("elm1.txt", "".join(f"Jun {day} 02:00:00 {line}\n" for line in bandwidth_log().splitlines()))

    assert [added(lake, night(day)) for day in (10, 11, 11)] == [1, 1, 0]


@pytest.mark.parametrize(
    "text",
    [
        AMD_CLPEAK,
        EARLY_BANDWIDTH,
        bandwidth_log().replace("GB/s", "MB/s"),
        f"nvbandwidth -b 1024\n{nvbandwidth_log()}",
        nvbandwidth_copies(),
        f"nvbandwidth -b 1024\n{nvbandwidth_copies()}",
    ],
    ids=range(6),
)
def test_a_log_that_the_last_release_misread_is_not_added_beside_its_old_rows(write, lake, monkeypatch, text):
    def as_released(text, read=logs.read_log):
        log = read(text)
        assert any(result.formerly not in (None, replace(result, formerly=None)) for result in log.results)
        return log._replace(entries=[x._replace(result=x.result.formerly or x.result) for x in log.entries])

    with monkeypatch.context() as patch:
        patch.setattr(logs, "read_log", as_released)
        rows = added(lake, write("elm1.txt", text))
    assert added(lake, write("elm1.txt", text * 2)) == rows
    assert added(lake, write("elm1.txt", text * 2)) == 0


def test_the_start_of_a_log_that_the_last_release_took_for_a_copy_is_added_alone(write, lake, monkeypatch):
    path = write("elm1.txt", clpeak_log() + clpeak_log("7.00", "Other GPU"))
    with monkeypatch.context() as patch:
        patch.setattr(KnownLogs, "_new_end", lambda _, log: log[2:])
        added(lake, path)
    assert [added(lake, path) for _ in range(2)] == [2, 0]


def test_files_that_are_passed_over_are_named(write, lake):
    notes, readme = write("elm1.md", bandwidth_log()), write("README.md", "Leave results here")
    outcome = import_paths([notes.parent], lake)
    assert outcome.errors[0].startswith(f"{notes}: notes in Markdown are passed over")
    outcome = import_paths([notes.parent, notes], lake)
    assert (outcome.rows, outcome.errors) == (1, [])
    assert outcome.notes[0].startswith(f"passed over {readme}: ")


def test_a_year_in_the_future_is_refused(write, lake):
    table = write("t.csv", "device,measured_at,benchmark,value,unit\nToy,2024-06-02,a,1,s\nToy,2072-06-03,a,2,s\n")
    [error] = import_paths([table], lake).errors
    assert "line 3: measured_at '2072-06-03' is in the future" in error
    with pytest.raises(UsageError, match="is in the future"):
        cells.parse_date("2072-06-03")
