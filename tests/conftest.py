import os
import signal
import subprocess
import sys
from contextlib import suppress

import httpx
import pytest
from hypothesis import HealthCheck, settings

from peakflow.cluster.settings import NO_ANALYTICS
from peakflow.devices import probes
from peakflow.devices.discovery import discover
from tests.support.processes import RunCommand, free_port, wait_until

# A job in the background inherits an ignored Ctrl-C, and would pass that on to the runs that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

os.environ["PEAKFLOW_SHARED_CPUS"] = "1"  # The tests run side by side.

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A file's tests share a process, as they share fixtures. So do all that need the GPU, or they find it busy."""
    for item in items:
        item.add_marker(pytest.mark.xdist_group("gpu" if item.get_closest_marker("gpu") else item.path.stem))
        if "prefect_server" in item.fixturenames or item.path.parent.name == "live":
            item.add_marker(pytest.mark.slow)


@pytest.fixture(autouse=True)
def private_folders(tmp_path, monkeypatch):
    """No test sees the user's lake, spool, lock or Prefect settings. Compiled kernels are shared."""
    for name in [name for name in os.environ if name.startswith(("PREFECT_", "PEAKFLOW_LAKE"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "xdg-state"))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "xdg-data"))
    monkeypatch.setenv("PREFECT_HOME", str(tmp_path / "users-prefect"))
    monkeypatch.setenv("PEAKFLOW_LOCK", str(tmp_path / "machine.lock"))


@pytest.fixture(scope="session", autouse=True)
def bundled_pocl(tmp_path_factory):
    """Hides the installed drivers of the CPU, so that the tests run on the PoCL that every user gets."""
    with pytest.MonkeyPatch.context() as patch:
        if probes.bundled_drivers() and (installed := probes.installed_drivers()):
            of_cpu = {dict(found.environment)["OCL_ICD_VENDORS"] for found in probes.probe().devices if found.is_cpu}
            vendors = tmp_path_factory.mktemp("vendors")
            for number, driver in enumerate(installed):
                if str(driver) not in of_cpu:
                    (vendors / f"{number}.icd").write_text(
                        driver.read_text() if driver.suffix == ".icd" else str(driver)
                    )
            patch.setenv("OCL_ICD_VENDORS", str(vendors))
            patch.delenv("OCL_ICD_FILENAMES", raising=False)
        yield


@pytest.fixture(scope="session")
def inventory(bundled_pocl):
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


@pytest.fixture
def start_run(tmp_path):
    started = []

    def start(*arguments, **environment):
        started.append(RunCommand(tmp_path / f"errors-{len(started)}.log", *arguments, **environment))
        return started[-1]

    yield start
    for command in started:
        with command.process:
            command.process.kill()


@pytest.fixture(scope="session")
def prefect_server(tmp_path_factory):
    """The API of a Prefect server on loopback, which all tests share."""
    home = tmp_path_factory.mktemp("prefect-server")
    port = free_port()
    url = f"http://127.0.0.1:{port}/api"
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT_")} | {
        **NO_ANALYTICS,
        "PREFECT_HOME": str(home),
        "PREFECT_SERVER_UI_ENABLED": "false",
        "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
    }
    command = [sys.executable, "-m", "prefect", "server", "start", "--host", "127.0.0.1", "--port", str(port)]

    def answers():
        assert server.poll() is None
        with suppress(httpx.HTTPError):
            return httpx.get(f"{url}/health", trust_env=False).is_success

    with subprocess.Popen(command, env=environment, cwd=home, stdout=subprocess.DEVNULL) as server:
        try:
            wait_until(answers)
            yield url
        finally:
            server.kill()


@pytest.fixture
def api(prefect_server, private_folders, monkeypatch):
    """Sends the test's processes to the shared server. Gives a function that lists what the server holds."""
    for name, value in {**NO_ANALYTICS, "PREFECT_API_URL": prefect_server, "no_proxy": "127.0.0.1"}.items():
        monkeypatch.setenv(name, value)
    return lambda kind, **query: httpx.post(f"{prefect_server}/{kind}/filter", json=query).raise_for_status().json()
