"""What this Python has installed, and what peakflow's extras and the other packages ask of it."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name


def requirements(extra: str) -> dict[str, str]:
    """What one of peakflow's extras adds, by name."""
    always = set(_required("peakflow"))
    return {one.name: f"{one.name}{one.specifier}" for one in _required("peakflow", extra) if one not in always}


def is_installed(requirement: str) -> bool:
    """A bare name stands for any version."""
    wanted = Requirement(requirement)
    try:
        return wanted.specifier.contains(metadata.version(wanted.name), prereleases=True)
    except metadata.PackageNotFoundError:
        return False


def is_from_conda(name: str) -> bool:
    return any(Path(sys.prefix, "conda-meta").glob(f"{name}-[0-9]*.json"))


def users() -> dict[str, str]:
    """For each package that one other than peakflow needs, the name of that one."""
    found: dict[str, str] = {}
    for user in sorted({one.name for one in metadata.distributions() if one.name} - {"peakflow"}):
        for direct in _required(user):
            # PyTorch, for one, asks for cuBLAS through an extra of another package.
            indirect = (one for extra in direct.extras for one in _required(direct.name, extra))
            found |= {canonicalize_name(one.name): user for one in (direct, *indirect)}
    return found


def _required(package: str, extra: str = "") -> Iterator[Requirement]:
    with suppress(metadata.PackageNotFoundError):
        for text in metadata.requires(package) or ():
            with suppress(InvalidRequirement):
                if not (one := Requirement(text)).marker or one.marker.evaluate({"extra": extra}):
                    yield one
