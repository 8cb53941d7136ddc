"""Starting, watching and ending the processes of a test."""

import os
import socket
import subprocess
import sys
import time
from contextlib import suppress

import psutil

from peakflow.lake.spool import spool_paths
from tests.support import ROOT


def wait_until(condition, seconds=120):
    end = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < end, "waited in vain"
        time.sleep(0.02)
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def descendants(pid):
    """Each process under `pid`, with its command line. One that ends meanwhile is left out."""
    found = {}
    for child in psutil.Process(pid).children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            found[child] = " ".join(child.cmdline())
    return found


def children_running(pid, module):
    return [child for child, line in descendants(pid).items() if module in line]


def contents(paths):
    """The bytes of files that running processes own. One that is removed meanwhile is left out."""
    found = {}
    for path in paths:
        with suppress(FileNotFoundError):
            found[path] = path.read_bytes()
    return found


def has_a_point(spools):
    return any(content.count(b"\n") > 1 for content in contents(spools).values())


class RunCommand:
    """`peakflow run` on the CPU, with the faulty benchmark in its catalogue."""

    def __init__(self, log, *arguments, **environment):
        self._log = log
        with log.open("w") as errors:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "tests.support.faulty", "run", "--device", "cpu", *arguments],
                env=os.environ | {"PYTHONPATH": str(ROOT)} | environment,
                cwd=log.parent,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
            )

    @property
    def errors(self):
        return self._log.read_text()

    def children(self, module=""):
        return children_running(self.process.pid, module)

    def wait_until(self, condition):
        wait_until(lambda: condition() or self.process.poll() is not None)
        assert self.process.poll() is None, self.errors

    def wait_for_first_point(self):
        self.wait_until(lambda: has_a_point(spool_paths()))

    def finish(self, given=None):
        self.output, _ = self.process.communicate(given, timeout=120)
        assert "Traceback" not in self.errors, self.errors
        return self.process.returncode

    def stop(self, number):
        """Send a signal, and see that no child outlives the command."""
        children = self.children()
        self.process.send_signal(number)
        status = self.finish()
        wait_until(lambda: not any(map(is_alive, children)), 20)
        return status
