"""The metrics and the alert rules, with Prometheus' own tools."""

import json
import subprocess
from collections import Counter
from contextlib import suppress

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support import ROOT
from tests.support.fake_node import Node, hgx
from tests.support.processes import free_port, wait_until

RULES = ROOT / "examples/prometheus/peakflow.rules.yml"
MACHINE = 'gpu"01\\'


@pytest.fixture
def metrics(tmp_path):
    node = Node(tmp_path, hgx(3, card1={"rates": {"memory": 0.8}}, card2={"fields": {"4": 2, "74": 5_000_000_000}}))
    assert node.python("-c", f"import peakflow; peakflow.run('health', machine={MACHINE!r})").returncode == 0
    (tmp_path / "textfiles").mkdir()
    file = tmp_path / "textfiles/peakflow.prom"
    assert node.peakflow("metrics", "--output", file).returncode == 0
    return file


def test_promtool_accepts_them_and_a_node_exporter_serves_them(metrics):
    linted = subprocess.run(["promtool", "check", "metrics"], input=metrics.read_bytes(), capture_output=True)
    assert linted.returncode == 0, linted.stderr
    address = f"127.0.0.1:{free_port()}"
    options = "--collector.disable-defaults", "--collector.textfile", f"--collector.textfile.directory={metrics.parent}"

    def scrape():
        with suppress(httpx.TransportError):
            return httpx.get(f"http://{address}/metrics", trust_env=False).text

    with subprocess.Popen(["prometheus-node-exporter", f"--web.listen-address={address}", *options]) as exporter:
        try:
            text = wait_until(scrape)
        finally:
            exporter.kill()
    assert "node_textfile_scrape_error 0" in text
    samples = [one for family in text_string_to_metric_families(text) for one in family.samples if "UUID" in one.labels]
    assert max(Counter(one.labels["UUID"] for one in samples).values()) < 200
    assert {one.labels["machine"] for one in samples} == {MACHINE}

    def values(name, **labels):
        found = (one for one in samples if one.name == f"peakflow_{name}" and labels.items() <= one.labels.items())
        return [one.value for one in sorted(found, key=lambda one: one.labels["UUID"])]

    assert values("peer_ratio", benchmark="memory.read") == pytest.approx([1, 0.8, 1])
    assert values("limit_ratio", benchmark="compute.fp32") == pytest.approx([0.99] * 3)
    assert values("operations_per_second", benchmark="compute.fp32") == pytest.approx([66.24e12] * 3, rel=1e-3)
    assert values("card_trouble") == [0, 1, 1]
    assert values("open_findings", kind="hardware", part="memory") == [1]
    assert values("card_ecc_uncorrected_total") == [0, 0, 2]
    assert values("card_power_cap_seconds_total") == [5]
    assert len(values("last_measured_timestamp_seconds")) == 3


def test_each_rule_fires_when_it_should(tmp_path):
    series = {
        'peakflow_open_findings{UUID="a",kind="hardware"}': "1x400",
        'peakflow_open_findings{UUID="b",kind="outlier"}': "1x400",
        'peakflow_last_measured_timestamp_seconds{UUID="a"}': "0x400",
        "peakflow_check_timestamp_seconds": "0x400",
        "peakflow_check_complete": "1x400",
    }
    firing = {"1h": ["GpuHardwareFault", "GpuSlowOrSilent"]}
    firing["360h"] = [*firing["1h"], "GpuNotMeasured", "PeakflowNotChecking"]
    expression = 'count by (alertname) (ALERTS{alertstate="firing"})'
    test = {
        "interval": "1h",
        "input_series": [{"series": name, "values": values} for name, values in series.items()],
        "promql_expr_test": [
            {
                "expr": expression,
                "eval_time": time,
                "exp_samples": [{"labels": f'{{alertname="{n}"}}', "value": 1} for n in names],
            }
            for time, names in firing.items()
        ],
    }
    (tmp_path / "test.yml").write_text(
        json.dumps({"rule_files": [str(RULES)], "evaluation_interval": "1h", "tests": [test]})
    )
    done = subprocess.run(["promtool", "test", "rules", tmp_path / "test.yml"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
