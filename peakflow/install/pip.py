"""Runs pip for this Python."""

import subprocess
import sys
from importlib.metadata import requires

from packaging.requirements import Requirement

from peakflow.errors import PeakflowError


def pip(command: str, *arguments: object, environment: dict[str, str] | None = None) -> None:
    line = [sys.executable, "-m", "pip", command, "--quiet", "--disable-pip-version-check", *map(str, arguments)]
    done = subprocess.run(line, env=environment, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode:
        raise PeakflowError("\n".join([f"pip {command} failed:", *done.stderr.strip().splitlines()[-15:]]))


def requirements(extra: str) -> dict[str, str]:
    """What one of peakflow's extras adds, by name."""
    listed = map(Requirement, requires("peakflow") or ())
    own = (
        one
        for one in listed
        if one.marker and one.marker.evaluate({"extra": extra}) and not one.marker.evaluate({"extra": ""})
    )
    return {one.name: f"{one.name}{one.specifier}" for one in own}
