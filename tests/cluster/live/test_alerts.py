"""The fleet flow's check, with a real server and a webhook on loopback."""

import json

from tests.report.test_report import data_of
from tests.support.lake_rows import publish, row
from tests.support.local_lab import LocalLab
from tests.support.processes import wait_until


def test_a_finding_is_sent_once_and_again_only_if_the_message_failed(tmp_path, webhook):
    with LocalLab(tmp_path, PREFECT_WORKER_QUERY_SECONDS="1") as lab:
        lab.start_server()
        (tmp_path / "tiny.toml").write_text('[[benchmark]]\nname = "launch.roundtrip"\n')
        lab.deploy('nodes = ["node"]\nsweep = "tiny.toml"\nnotify = "custom-webhook/lab"')
        lab.start_worker("node")
        lab.save_webhook(webhook)
        webhook.status = 500
        publish(lab.lake, *(row(70.0 if day < 5 else 100.0, machine="<!all>", days_ago=day) for day in range(20)))

        def night():
            return lab.ended(lab.submit("fleet/lab"))["state"]

        state = night()
        assert state["name"] == "Partial" and "could not send (HTTP 500)" in state["message"], state
        assert "secret-path" not in state["message"] + lab.log("head")
        page = data_of(lab.lake.read("reports/latest.html").decode())
        assert [line["kind"] for line in page["attention"]["groups"]] == ["change"]
        webhook.status = 200
        assert [night()["name"], night()["name"]] == ["Completed"] * 2
        _, delivered = webhook.messages
        assert delivered["subject"] == "peakflow: 1 new finding"
        assert "is 30% slower" in delivered["text"] and "<" not in delivered["text"]
        (artifact, *_) = lab.api("/artifacts/filter", artifacts={"key": {"any_": ["check"]}})
        assert "<!all>" in json.loads(artifact["data"])[0]["finding"]
        ours = {"event": {"prefix": ["peakflow.finding."]}}
        (event,) = wait_until(lambda: lab.api("/events/filter", filter=ours)["events"])
        assert (event["event"], event["payload"]["change_pct"]) == ("peakflow.finding.change", -30)
