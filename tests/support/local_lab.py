"""A whole lab on loopback: a real server, and real workers that each have a node's own state and lock."""

import os
import ssl
import subprocess
import sys
import time
from contextlib import suppress

import httpx
import psutil

from peakflow.cluster.settings import NO_ANALYTICS
from peakflow.lake.location import Lake
from tests.support.processes import free_port, is_alive, wait_until


class LocalLab:
    def __init__(self, folder, **environment):
        self.folder, self.port = folder, free_port()
        self.url = f"http://127.0.0.1:{self.port}/api"
        self.lake = Lake.named(folder / "the lab's lake")
        self.processes = {}
        inherited = {
            name: value for name, value in os.environ.items() if not name.startswith(("PREFECT_", "PEAKFLOW_LAKE"))
        }
        own = {"PREFECT_HOME": str(folder / "prefect"), "no_proxy": "127.0.0.1", "COLUMNS": "400"}
        self._environment = inherited | NO_ANALYTICS | own | environment

    def start_server(self, *options):
        self._start("head", {}, "server", "--port", str(self.port), *options)
        wait_until(lambda: "the server is at" in self.log("head") or self.processes["head"].poll() is not None)
        assert self.processes["head"].poll() is None, self.log("head")
        (self.access_file,) = self.folder.glob("head/peakflow/*/server/client.env")
        self.access = dict(line.split("=", 1) for line in self.access_file.read_text().splitlines())
        self.password = self.access["PREFECT_API_AUTH_STRING"]
        self.url = self.access["PREFECT_API_URL"]
        trusted = ssl.create_default_context(cafile=self.access.get("PREFECT_API_SSL_CERT_FILE"))
        self._client = httpx.Client(
            base_url=self.url, auth=tuple(self.password.split(":")), trust_env=False, timeout=60, verify=trusted
        )

    def start_worker(self, node, **environment):
        self._start(node, self.access | environment, "worker", "--machine", node)

    def stop(self, machine):
        """With SIGTERM. Returns the exit status, once nothing that it started is left."""
        family = self._family(machine)
        process = self.processes[machine]
        process.terminate()
        status = process.wait(60)
        wait_until(lambda: not any(map(is_alive, family)), 30)
        return status

    def kill(self, machine):
        """As a power cut would."""
        for member in self._family(machine):
            with suppress(psutil.NoSuchProcess):
                member.kill()
        self.processes[machine].wait()

    def peakflow(self, *arguments, machine="head", **environment):
        return self._run("peakflow", arguments, machine, environment)

    def prefect(self, *arguments, **environment):
        return self._run("prefect", arguments, "desk", self.access | environment)

    def deploy(self, text, *options):
        """On the server's machine, which needs no settings. Returns the lines that it prints."""
        (self.folder / "lab.toml").write_text(f'lake = "{self.lake.url}"\n{text}')
        result = self.peakflow("deploy", "lab.toml", *options)
        assert result.returncode == 0, result.stderr
        return result.stdout.splitlines()

    def api(self, path, method="POST", **body):
        # 503 is a busy SQLite, which Prefect's own client waits out too.
        while (response := self._client.request(method, path, json=body)).status_code == 503:
            time.sleep(0.1)
        return response.raise_for_status().json() if response.content or response.is_error else None

    def submit(self, deployment, **parameters):
        found = self.api(f"/deployments/name/{deployment}", "GET")
        path = f"/deployments/{found['id']}/create_flow_run"
        return self.api(path, state={"type": "SCHEDULED"}, parameters=parameters)["id"]

    def save_webhook(self, server):
        """As the block `custom-webhook/lab`."""
        (self.folder / "block.py").write_text(
            "from prefect.blocks.notifications import CustomWebhookNotificationBlock as Webhook\n"
            f"url = 'http://127.0.0.1:{server.server_port}/secret-path'\n"
            "Webhook(name='lab', url=url, json_data={'subject': '{{subject}}', 'text': '{{body}}'}).save('lab')\n"
        )
        saved = self._run("block", [], "desk", self.access)
        assert saved.returncode == 0, saved.stderr

    def runs(self, deployment):
        """The flow runs that are due, oldest first."""
        now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + 1))
        return self.api(
            "/flow_runs/filter",
            deployments={"name": {"any_": [deployment]}},
            flow_runs={"expected_start_time": {"before_": now}},
            sort="EXPECTED_START_TIME_ASC",
        )

    def ended(self, run_id, seconds=180):
        """The flow run, once its state is final."""

        def final():
            time.sleep(0.3)
            ends = {"type": {"any_": ["COMPLETED", "FAILED", "CRASHED", "CANCELLED"]}}
            return self.api("/flow_runs/filter", flow_runs={"id": {"any_": [run_id]}, "state": ends})

        return wait_until(final, seconds)[0]

    def spools(self, node):
        return list(self.folder.glob(f"{node}/peakflow/*/spool/*.jsonl"))

    def log(self, machine):
        return (self.folder / f"{machine}.log").read_text()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for machine in self.processes:
            self.kill(machine)

    def _family(self, machine):
        if self.processes[machine].poll() is not None:
            return []
        leader = psutil.Process(self.processes[machine].pid)
        return [leader, *leader.children(recursive=True)]

    def _on(self, machine, environment):
        own = {"XDG_STATE_HOME": str(self.folder / machine), "PEAKFLOW_LOCK": str(self.folder / f"{machine}.lock")}
        return {"env": self._environment | own | environment, "cwd": self.folder, "stdin": subprocess.DEVNULL}

    def _start(self, machine, environment, *arguments):
        with (self.folder / f"{machine}.log").open("w") as log:
            command = [sys.executable, "-m", "peakflow", *arguments]
            self.processes[machine] = subprocess.Popen(
                command, stdout=log, stderr=log, **self._on(machine, environment)
            )

    def _run(self, module, arguments, machine, environment):
        command, options = [sys.executable, "-m", module, *arguments], self._on(machine, environment)
        return subprocess.run(command, capture_output=True, text=True, timeout=180, check=False, **options)
