import json
import subprocess
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from peakflow.cluster.records import online_workers
from peakflow.cluster.slurm.commands import SlurmNode, parse_gpus
from peakflow.cluster.slurm.request import SlurmSettings, Work, gpus_to_ask_for, sbatch_options, script

GPUS = st.sets(st.integers(0, 7))


@pytest.mark.parametrize(
    ("text", "count", "taken"),
    [
        ("gpu:8", 8, set()),
        ("gpu:h100:8(S:0-1),shard:h100:32(S:0-1)", 8, set()),
        ("gpu:a100:2(IDX:0,3),gpu:1g.10gb:3(IDX:4-6),mps:0", 5, {0, 3, 4, 5, 6}),
        ("gpu:(null):0(IDX:N/A)", 0, set()),
        ("gpumem:80G,gpu:2080:4", 4, set()),
        ("(null)", 0, set()),
    ],
)
def test_slurms_lists_of_resources(text, count, taken):
    assert parse_gpus(text) == (count, taken)


@given(GPUS, GPUS.filter(lambda measured: len(measured) < 8))
def test_a_job_can_start_at_once_only_if_it_gets_a_new_gpu(free, measured):
    asked = gpus_to_ask_for(8, free, measured)
    assert 1 <= asked <= 8
    assert (asked <= len(free)) == bool(free - measured)


def test_the_longest_unmeasured_node_is_the_least_nice_and_the_labs_options_win():
    def options(days, **settings):
        node = SlurmNode("a", "idle", "none", "gpu", 64, 500_000, 8, frozenset())
        return sbatch_options(SlurmSettings(**settings), Work("a", "/lake", "soak"), node, 3, days)

    assert {"--nice=9900", "--gres=gpu:3", "--time=23", "--cpus-per-gpu=2", "--requeue"} <= set(options(1))
    assert "--nice=5000" in options(float("inf"))
    assert {"--exclusive", "--mem=0"} <= set(options(1, whole_nodes=True))
    assert [one for one in options(1, options=["--mem=9G"]) if one.startswith("--mem")] == ["--mem=9G"]


@settings(max_examples=25)
@given(
    st.lists(st.sampled_from(["'", '"', "\nEND\n", "$(false)", "`false`", "\\", "\n#SBATCH -N9\n", "é"])).map("".join)
)
def test_any_text_reaches_the_job_as_it_was(tmp_path, text):
    (command := tmp_path / "it's $peakflow").write_text("#!/bin/sh\ncat\n")
    command.chmod(0o755)
    work = Work("a", str(tmp_path / "no 'lake' $here"), text, text, [text])
    done = subprocess.run(
        ["sh"], input=script(SlurmSettings(command=str(command)), work, [], []), capture_output=True, text=True
    )
    order = json.loads(done.stdout)["work"]
    assert (order["sweep"], order["sweep_text"], order["only"]) == (text, text, [text])


def test_a_worker_that_beats_between_two_pages_is_online():
    start = datetime.now(UTC)
    workers = [SimpleNamespace(name=str(n), last_heartbeat_time=start - timedelta(seconds=n / 100)) for n in range(450)]

    def read(work_pool_name, worker_filter, limit, offset):
        after = worker_filter.last_heartbeat_time and worker_filter.last_heartbeat_time.after_
        matching = (one for one in workers if not after or one.last_heartbeat_time >= after)
        page = sorted(matching, key=lambda one: one.last_heartbeat_time, reverse=True)[offset:][:limit]
        workers[300].last_heartbeat_time = start + timedelta(seconds=1)
        return page

    assert len(online_workers(SimpleNamespace(read_workers_for_work_pool=read))) == 450
