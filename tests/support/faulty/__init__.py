"""A benchmark whose kernel misbehaves on request. It is in the catalogue only inside `registered`."""

from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import numpy as np

from peakflow.benchmarks import catalogue
from peakflow.benchmarks.framework.axes import choice, count
from peakflow.benchmarks.framework.definition import REGISTRY, Trial, benchmark
from peakflow.outcomes import Unsupported, WrongResult

KERNEL = Path(__file__).with_name("faults.cl")
FAULTS = {
    "none": "0",
    "wrong": "out[0] += 1",
    "hang": "while (out[0]) out[1] += 1",
    "crash": "out[(u64)repeats << 44] = 1",
    "syntax": "not a kernel",
}


def prepare(device, fault, number):
    if fault == "unsupported":
        raise Unsupported("no device can do this")
    kernel, out = device.kernel(KERNEL, "count", {"FAULT": FAULTS[fault]}), device.allocate(8)

    def check(repeats):
        if device.get(out, np.uint32)[0] != repeats:
            raise WrongResult("the count is off")

    return Trial(
        run=lambda repeats: kernel(1, 1, np.uint32(repeats), out),
        work=1,
        poison=lambda: device.upload(out, np.zeros(8, np.uint8)),
        check=check,
        max_repeats=4,
    )


@contextmanager
def registered():
    catalogue()  # or the real benchmarks would register inside, and be lost at the end
    with patch.dict(REGISTRY):
        axes = [choice("fault", [*FAULTS, "unsupported"], "none"), count("number", 1)]
        benchmark("test.count", "us", axes, kernels=[KERNEL], timer="host")(prepare)
        yield


def write_sweep(folder, *faults):
    """A sweep file with a point for each fault, in order."""
    tables = (f'[[benchmark]]\nname = "test.count"\nfault = "{f}"\nnumber = {n}\n' for n, f in enumerate(faults, 1))
    path = folder / f"{'-'.join(faults)}.toml"
    path.write_text("\n".join(tables))
    return str(path)
