"""Runs pip for this Python."""

import subprocess
import sys
from importlib.util import find_spec

from peakflow.errors import PeakflowError

_MOST_LINES = 25


def pip(command: str, *arguments: object, environment: dict[str, str] | None = None) -> None:
    if not find_spec("pip"):
        raise PeakflowError(f"this Python has no pip. To add it, run `{sys.executable} -m ensurepip`")
    line = [sys.executable, "-m", "pip", command, "--quiet", "--disable-pip-version-check", "--no-input"]
    line += map(str, arguments)
    done = subprocess.run(line, env=environment, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode:
        raise PeakflowError("\n".join([f"pip {command} failed:", *done.stderr.strip().splitlines()[-_MOST_LINES:]]))
