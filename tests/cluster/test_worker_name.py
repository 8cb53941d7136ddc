import socket

import pytest

from peakflow.cluster.settings import analytics_off
from peakflow.lake.machine_name import machine_name
from tests.support.lake_rows import new_lake


@pytest.mark.parametrize(
    ("deployed", "name"), [([], "gpu01"), (["GPU01"], "GPU01"), (["gpu01", "gpu01.lab.org"], "gpu01.lab.org")]
)
def test_a_worker_and_a_run_give_a_host_one_name(tmp_path, monkeypatch, deployed, name):
    with analytics_off():
        from peakflow.cluster.worker import _own_name

    monkeypatch.setattr(socket, "gethostname", lambda: "gpu01.lab.org")
    assert _own_name(deployed) == machine_name(new_lake(tmp_path / "lake")) == name
