"""The flows in a user's own Python."""

import json
import os
import subprocess
import sys

CODE = """
import logging, os, sys, types

# Prefect reports only from a terminal and outside CI. Its sender is replaced, so that nothing can go out.
sys.stdout = types.SimpleNamespace(isatty=lambda: True, write=sys.stdout.write, flush=sys.stdout.flush)
sys.modules["prefect._internal.analytics.client"] = types.SimpleNamespace(track_event=print)
before = dict(os.environ)
from peakflow.flows.ingest import ingest
from prefect._internal.analytics.service import AnalyticsService

print(dict(os.environ) == before, logging.getLogger("prefect.flow_runs").filters)
print(ingest(), dict(os.environ) == before, AnalyticsService.instance()._started)
"""


def test_importing_and_calling_a_flow_queues_no_analytics_and_leaves_the_environment_as_it_was(api, tmp_path):
    kept = {name: os.environ[name] for name in ("PREFECT_API_URL", "XDG_STATE_HOME", "PEAKFLOW_LOCK", "no_proxy")}
    environment = kept | {"PREFECT_HOME": str(tmp_path / "new-user")}
    output = subprocess.check_output([sys.executable, "-c", CODE], env=environment, cwd=tmp_path, text=True)
    assert output.split() == ["True", "[]", "0", "True", "False"]
    # Prefect did reach the points at which it reports.
    milestones = json.loads((tmp_path / "new-user/.sdk_telemetry/milestones.json").read_text())
    assert {"first_flow_defined", "first_flow_run"} <= milestones.keys()
