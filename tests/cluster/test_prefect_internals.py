"""What peakflow needs of Prefect beyond its public API. After an upgrade, a failure here names what has changed."""

import os
import subprocess
import sys
from textwrap import dedent

import pytest

from peakflow.cluster.settings import NO_ANALYTICS


@pytest.fixture
def python(tmp_path):
    """Each test has a process of its own, since Prefect reads its settings once."""

    def run(code, **environment):
        start = "import asyncio, os\nfrom peakflow.cluster.prefect_internals import *\n"
        (tmp_path / "script.py").write_text(start + dedent(code))
        environment = os.environ | NO_ANALYTICS | environment
        return subprocess.check_output([sys.executable, "script.py"], env=environment, cwd=tmp_path, text=True).split()

    return run


def test_a_subclass_replaces_its_parent_in_the_registry_of_workers_unless_it_has_its_own_dispatch_key(python):
    code = """
        from prefect.workers.process import ProcessWorker
        class Ours(OwnWorkerType, ProcessWorker): pass
        print(ProcessWorker.get_worker_class_from_type("process").__name__)
        class Plain(ProcessWorker): pass
        print(ProcessWorker.get_worker_class_from_type("process").__name__)
    """
    assert python(code, PYTHONWARNINGS="ignore") == ["ProcessWorker", "Plain"]


def test_a_workers_limiter_holds_the_ids_of_its_runs_and_a_run_has_its_id_in_a_variable(api, python, tmp_path):
    """Also that `start` calls the two methods that peakflow's worker overrides."""
    code = """
        from prefect import get_client
        from prefect.client.schemas.actions import WorkPoolCreate
        from prefect.workers.process import ProcessWorker, ProcessWorkerResult

        class Worker(OwnWorkerType, ProcessWorker):
            async def sync_with_backend(self):
                print("sync")
                await super().sync_with_backend()

            async def get_and_submit_flow_runs(self):
                print("poll")
                return await super().get_and_submit_flow_runs()

            async def run(self, flow_run, configuration, task_status):
                print(runs_in_slots(self) == [run.id], configuration.env[FLOW_RUN_ID_VARIABLE] == str(run.id))
                task_status.started(1)
                return ProcessWorkerResult(status_code=0, identifier="1")

        with get_client(sync_client=True) as client:
            template = ProcessWorker.get_default_base_job_template()
            client.create_work_pool(WorkPoolCreate(name="slots", type="process", base_job_template=template))
            try:
                flow = client.create_flow_from_name("slots")
                deployment = client.create_deployment(flow, "a", work_pool_name="slots")
                run = client.create_flow_run_from_deployment(deployment)
                worker = Worker("slots", limit=1)
                print(runs_in_slots(worker))
                asyncio.run(worker.start(run_once=True, printer=lambda _: None))
            finally:
                client.delete_flow_run(run.id)
                client.delete_deployment(run.deployment_id)
                client.delete_work_pool("slots")
    """
    assert list(dict.fromkeys(python(code))) == ["[]", "sync", "poll", "True"]


def test_logs_and_events_wait_in_workers_until_drained_and_a_failure_has_a_prefix(api, python):
    code = """
        from prefect import flow, get_run_logger

        @flow
        def fails():
            get_run_logger().info("the last line")
            raise ValueError("cause")

        state = fails(return_state=True)
        send_logs_and_events(60)
        print(state.state_details.flow_run_id, cause_of_failure(state.message), flush=True)
        os._exit(0)
    """
    run_id, cause = python(code, PREFECT_LOGGING_TO_API_BATCH_INTERVAL="600")
    assert cause == "cause"
    assert "the last line" in [log["message"] for log in api("logs", logs={"flow_run_id": {"any_": [run_id]}})]


@pytest.mark.slow
def test_create_db_and_create_app_give_a_server_that_needs_no_migration_at_its_start(python):
    code = """
        import httpx

        async def main():
            await create_database()
            client = httpx.AsyncClient(transport=httpx.ASGITransport(server_app(ephemeral=True)))
            print((await client.post("http://127.0.0.1/api/flows/count")).json(), flush=True)
            os._exit(0)

        asyncio.run(main())
    """
    assert python(code, PREFECT_SERVER_DATABASE_MIGRATE_ON_START="false", PREFECT_SERVER_UI_ENABLED="false") == ["0"]
