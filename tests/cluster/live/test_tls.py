"""The server beyond loopback, in a network namespace of its own."""

import ctypes
import os
import subprocess

import httpx
import pytest

from tests.support.lake_rows import publish, row
from tests.support.local_lab import LocalLab

ADDRESS = "192.0.2.1"
_NEW_NETWORK = 0x40000000


@pytest.fixture(autouse=True)
def own_network():
    libc, usual = ctypes.CDLL(None), os.open("/proc/thread-self/ns/net", os.O_RDONLY)
    if libc.unshare(_NEW_NETWORK):
        pytest.skip("a network namespace needs root")
    try:
        subprocess.run(["sh", "-c", f"ip link set lo up && ip address add {ADDRESS} dev lo"], check=True)
        yield
    finally:
        libc.setns(usual, _NEW_NETWORK)
        os.close(usual)


def test_a_node_needs_only_client_env_and_nothing_answers_in_clear(tmp_path):
    with LocalLab(tmp_path, no_proxy=ADDRESS, PREFECT_WORKER_QUERY_SECONDS="1") as lab:
        lab.start_server("--host", ADDRESS)
        assert lab.url == f"https://{ADDRESS}:{lab.port}/api"
        with pytest.raises(httpx.TransportError):
            httpx.get(lab.url.replace("https", "http") + "/health", trust_env=False)
        (tmp_path / "tiny.toml").write_text('[[benchmark]]\nname = "launch.roundtrip"\n')
        lab.deploy('nodes = ["node"]\nsweep = "tiny.toml"\ndevice = "cpu"')
        lab.start_worker("node", PREFECT_API_SSL_CERT_FILE="/only/on/the/head/node")
        watched = lab.prefect("deployment", "run", "fleet/lab", "--watch")
        assert watched.returncode == 0, watched.stdout + watched.stderr
        assert "Traceback" not in lab.log("head") + lab.log("node")

        stranger = {name: lab.access[name] for name in ("PREFECT_API_URL", "PREFECT_API_AUTH_STRING")}
        refused = lab.peakflow("worker", machine="desk", **stranger)
        assert (refused.returncode, "is not trusted" in refused.stderr) == (1, True)
        before = lab.access
        assert lab.stop("head") == 0
        lab.start_server("--host", ADDRESS)
        assert lab.access == before


def test_the_labs_own_certificate_and_a_check_with_no_nodes(tmp_path):
    def openssl(*options):
        common = "req", "-x509", "-newkey", "rsa:2048", "-nodes"
        subprocess.run(["openssl", *common, *options], cwd=tmp_path, check=True, capture_output=True)

    openssl("-subj", "/CN=root", "-keyout", "root.key", "-out", "root.pem", "-addext", "keyUsage=keyCertSign")
    names = "-subj", "/CN=head", "-addext", f"subjectAltName=IP:{ADDRESS}"
    openssl(*names, "-CA", "root.pem", "-CAkey", "root.key", "-keyout", "head.key", "-out", "head.pem")
    options = "--host", "0.0.0.0", "--cert", "head.pem", "--key", "head.key"
    with LocalLab(tmp_path, no_proxy=ADDRESS) as lab:
        rootless = lab.peakflow("server", "--port", str(lab.port), *options)
        assert (rootless.returncode, "root of a private authority" in rootless.stderr) == (1, True)
        with (tmp_path / "head.pem").open("a") as chain:
            chain.write((tmp_path / "root.pem").read_text())
        lab.start_server(*options)
        assert "created check/lab, scheduled '0 * * * *' (UTC)" in lab.deploy("[check]")
        publish(lab.lake, row("wrong"))
        assert lab.ended(lab.submit("check/lab"))["state_name"] == "Completed"
        assert lab.lake.read("reports/latest.html") and b"failure" in lab.lake.read("reports/peakflow.prom")
