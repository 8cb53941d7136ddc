import os

import pytest
from hypothesis import HealthCheck, settings

from peakflow.devices.discovery import discover

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def private_folders(tmp_path, monkeypatch):
    """No test sees the user's lake, spool, lock or Prefect settings. Compiled kernels are shared."""
    for name in [name for name in os.environ if name.startswith(("PREFECT_", "PEAKFLOW_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "xdg-state"))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "xdg-data"))
    monkeypatch.setenv("PREFECT_HOME", str(tmp_path / "users-prefect"))
    monkeypatch.setenv("PEAKFLOW_LOCK", str(tmp_path / "machine.lock"))


@pytest.fixture(scope="session")
def inventory():
    return discover()


@pytest.fixture(scope="session")
def cpu(inventory):
    return inventory.select(["cpu"]).devices[0]


@pytest.fixture(
    scope="session",
    params=["cpu", pytest.param("opencl", marks=pytest.mark.gpu), pytest.param("cuda", marks=pytest.mark.gpu)],
)
def info(request, inventory, cpu):
    """The CPU, then an NVIDIA GPU through each back end."""
    if request.param == "cpu":
        return cpu
    gpus = [d for d in inventory.devices if d.compute_capability and d.backend == request.param]
    return gpus[0] if gpus else pytest.skip(f"no NVIDIA GPU under {request.param}")
