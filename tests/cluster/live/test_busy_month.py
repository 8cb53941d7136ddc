import json
import subprocess
import sys

from tests.support import ROOT


def test_on_a_cluster_that_is_90_percent_busy_each_slow_card_is_found_and_no_other():
    command = [sys.executable, ROOT / "perf/busy_cluster.py", "--points", "140"]  # a quarter of the sweep, for speed
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    month = json.loads(done.stdout)
    assert 0.88 < month["busy"] < 0.92
    assert (len(month["found_after_days"]), month["accused"]) == (month["sick"], [])
    assert month["coverage"]["week"] > 0.9
    assert month["gpu_hours"] < 0.001 * 320 * 30 * 24
