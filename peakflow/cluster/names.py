"""What a lab's parts are called on the server."""

POOL = TAG = "peakflow"
FLEET_FLOW, FLEET_DEPLOYMENT, FLEET_QUEUE = "fleet", "lab", "fleet"
NODE_FLOW = "sweep"
INGEST_FLOW, CHECK_FLOW = "ingest", "check"
FLOWS = NODE_FLOW, FLEET_FLOW, INGEST_FLOW, CHECK_FLOW
CRASH_AUTOMATION = "peakflow: mark silent runs as crashed"
SILENCE_SECONDS = 90  # three heartbeats
SILENT = f"no sign of life for {SILENCE_SECONDS} s: its process, machine or network is down"  # the automation's message

RUN_ID_LABEL = "peakflow.run-id"  # on a node's flow run: its run in the lake
JOBS_LABEL = "peakflow.slurm-jobs"  # on a flow run: the ids of each node's jobs, as JSON
SLURM = "x-peakflow-slurm"  # in a deployment's parameter schema: the lab file's table
SWEEP_FILES = "x-peakflow-sweeps"  # in a deployment's parameter schema: the text of each of the lab's own sweeps


def node_queue(node: str) -> str:
    return f"node-{node}"
