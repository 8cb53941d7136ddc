"""A real Slurm on loopback, with several nodes on this machine and made-up GPUs. It needs root."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil

from tests.support.fake_node import Card, Node
from tests.support.processes import free_port, wait_until

CONFIGURATION = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={port}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool-%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/%n.pid
SlurmctldLogFile={folder}/slurmctld.log
SlurmdLogFile={folder}/%n.log
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
PriorityType=priority/multifactor
SchedulerParameters=bf_interval=1,sched_interval=1,batch_sched_delay=0
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
GresTypes=gpu
ReturnToService=2
"""


class LocalSlurm:
    def __init__(self, nodes, settings=""):
        """`nodes` has each node's cards, or their number. `settings` may name `{folder}`."""
        # Munge wants a short path that all may enter.
        self.folder = Path(tempfile.mkdtemp(prefix="slurm-"))
        self.folder.chmod(0o755)
        self.environment = {"SLURM_CONF": str(self.folder / "slurm.conf"), "PATH": f"{os.environ['PATH']}:/usr/sbin"}
        self.nodes, self._processes, self._settings = {}, [], settings
        for number, (name, cards) in enumerate(nodes.items()):
            if isinstance(cards, int):
                cards = [Card(f"0000:{number + 1}{card}:00.0") for card in range(cards)]
            self.nodes[name] = Node(self.folder / name, cards)
        self.command = self._write_command()

    def _write_command(self):
        """`peakflow` as each node has it."""
        path = self.folder / "bin/peak flow"
        path.parent.mkdir()
        node = f"{self.folder}/$SLURMD_NODENAME"
        variables = next(iter(self.nodes.values())).environment
        lines = [f'export {name}="{text.replace(variables["FAKE_NODE"], node)}"' for name, text in variables.items()]
        lines += [f'export XDG_STATE_HOME="{node}/state" PEAKFLOW_LOCK="{node}/lock" HOME="{Path.home()}"']
        path.write_text(
            "\n".join(
                ["#!/bin/sh", *lines, f'env >"{node}/environment"', f'exec {sys.executable} -P -m peakflow "$@"\n']
            )
        )
        path.chmod(0o755)
        path.with_name("peakflow").symlink_to(path)
        return path

    def __enter__(self):
        folder, host = self.folder, socket.gethostname().partition(".")[0]
        lines = [(CONFIGURATION + self._settings).format(folder=folder, host=host, port=free_port())]
        resources = []
        for name, node in self.nodes.items():
            gpus = len(node.cards)
            place = f"NodeName={name} NodeHostname={host} NodeAddr=127.0.0.1 Port={free_port()}"
            lines.append(f"{place} CPUs=16 RealMemory=64000" + f" Gres=gpu:h100:{gpus}" * bool(gpus))
            for number in range(gpus):
                os.mknod(device := folder / f"{name}-gpu{number}", 0o20600, os.makedev(1, 3))  # as /dev/null
                resources.append(f"NodeName={name} Name=gpu Type=h100 File={device}")
        lines.append("PartitionName=gpu Nodes=ALL Default=YES PriorityTier=1")
        lines.append("PartitionName=urgent Nodes=ALL PriorityTier=2 PreemptMode=OFF")
        (folder / "slurm.conf").write_text("\n".join([*lines, ""]))
        (folder / "gres.conf").write_text("\n".join([*resources, ""]))
        (key := folder / "munge.key").write_bytes(os.urandom(128))
        key.chmod(0o600)
        files = [f"--{name}-file={folder}/munge.{name}" for name in ("key", "pid", "seed", "log")]
        try:
            self._start("munged", "--foreground", "--force", f"--socket={folder}/munge.socket", *files)
            wait_until((folder / "munge.socket").exists, 20)
            self._start("slurmctld", "-D")
            for name in self.nodes:
                self._start("slurmd", "-D", "-N", name)
            wait_until(lambda: self("sinfo", "-h", "-o", "%T", check=False).split() == ["idle"], 60)
        except BaseException:
            self._end()
            raise
        return self

    def _start(self, *command):
        with (self.folder / "daemons.log").open("a") as log:
            self._processes.append(
                subprocess.Popen(command, env=self.environment, stdout=log, stderr=log, stdin=subprocess.DEVNULL)
            )

    def __call__(self, *command, check=True):
        done = subprocess.run(command, env=self.environment, capture_output=True, text=True, cwd=self.folder)
        assert not (check and done.returncode), done.stderr
        return done.stdout.strip()

    def occupy(self, node, gpus, *options, script="sleep 900"):
        """A user's job, once it runs."""
        request = "--parsable", f"--nodelist={node}", f"--gres=gpu:{gpus}", "--mem=100", "--output=/dev/null"
        job = self("sbatch", *request, *options, f"--wrap={script}")
        wait_until(lambda: self("squeue", "-h", "-t", "all", "-j", job, "-o", "%T") != "PENDING")
        return job

    def jobs(self, node, states="PD,R,CG"):
        """peakflow's, each as its id, state and GPUs."""
        return [
            line.split()
            for line in self("squeue", "-h", "-t", states, "-n", f"peakflow-{node}", "-o", "%i %T %b").splitlines()
        ]

    def __exit__(self, *_):
        self("scancel", "--me", "--signal=KILL", "--full", check=False)
        self("scancel", "--me", check=False)
        try:
            wait_until(lambda: not self("squeue", "-h", check=False), 60)
        finally:
            self._end()

    def _end(self):
        for process in reversed(self._processes):
            process.terminate()
        psutil.wait_procs([psutil.Process(process.pid) for process in self._processes], 10)
        for process in self._processes:
            process.kill()
            process.wait()
        shutil.rmtree(self.folder, ignore_errors=True)
