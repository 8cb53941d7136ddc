"""Prefect flows. They only order tasks."""

import os

from peakflow.tasks.logs import drop_expected_tracebacks

NO_ANALYTICS = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
}

# Prefect reads these as it is imported, which each flow's module does next.
for _name, _setting in NO_ANALYTICS.items():
    os.environ.setdefault(_name, _setting)

drop_expected_tracebacks()
