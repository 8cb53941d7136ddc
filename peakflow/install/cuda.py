"""Chooses between CUDA 12 and 13 by the driver and the cards, and installs the back end."""

from collections.abc import Collection, Sequence

from peakflow.devices.telemetry import nvidia
from peakflow.display.terminal import notify
from peakflow.errors import PeakflowError
from peakflow.install import packages
from peakflow.install.pip import pip
from peakflow.install.pycuda_wheel import build_pycuda
from peakflow.system.isolation import Child, ChildError
from peakflow.system.scratch import scratch_folder

EXTRAS = {12: "cuda12", 13: "cuda"}
_OLDEST_FOR_13 = 75  # compute capability


def choose_version(driver_level: int, capabilities: Sequence[int]) -> int:
    """12040 stands for a driver for CUDA 12.4."""
    if driver_level < 12_000:
        raise PeakflowError("CUDA needs NVIDIA's driver 525 or newer. Until then OpenCL measures the cards")
    return 13 if driver_level >= 13_000 and all(one >= _OLDEST_FOR_13 for one in capabilities) else 12


def install_cuda(version: int | None) -> int:
    """Does only what is left to do, so `make run` calls it each time. Returns the version."""
    if packages.is_from_conda("cuda-bindings"):
        raise PeakflowError(
            "conda manages CUDA in this environment, and pip must not replace its packages."
            " In a checkout, run `conda env update --file environment.yml`"
        )
    version = version or _version_for_this_machine()
    missing, surplus = _changes(version)
    _require_unused([name for name in [*missing, *surplus] if packages.is_installed(name)])
    with scratch_folder() as scratch:
        # The build is the step that fails most often, so nothing is changed before it.
        if "pycuda" in missing:
            missing["pycuda"] = str(build_pycuda(scratch))
        if missing:
            notify(f"installing {', '.join(missing)} for CUDA {version}")
            pip("install", *missing.values())
    if surplus:
        pip("uninstall", "--yes", *surplus)
    return version


def _changes(version: int) -> tuple[dict[str, str], list[str]]:
    """What is to be installed, by name, and the other version's libraries, which might be found first."""
    wanted = packages.requirements(EXTRAS[version])
    others = {name for extra in EXTRAS.values() for name in packages.requirements(extra)} - set(wanted)
    missing = {name: one for name, one in sorted(wanted.items()) if not packages.is_installed(one)}
    return missing, sorted(filter(packages.is_installed, others))


def _require_unused(names: Collection[str]) -> None:
    users = packages.users() if names else {}
    if needed := next((name for name in names if name in users), None):
        raise PeakflowError(
            f"this would replace {needed}, which {users[needed]} needs. Install peakflow in an environment of its own"
        )


def _version_for_this_machine() -> int:
    try:
        with Child({}) as child:
            levels = child.call(nvidia.cuda_levels, seconds=60)
    except ChildError as error:
        raise PeakflowError(
            f"NVIDIA's driver does not answer ({error}). To install anyway, give --cuda 12 or 13"
        ) from None
    newest = choose_version(*levels)
    # Nodes often share an environment, and an older one among them may need the CUDA 12 that is there.
    return newest if any(_changes(12)) else 12
