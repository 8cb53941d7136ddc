"""Several cards made of the CPU's PoCL device, and a benchmark that shows who worked beside whom."""

import os
import signal
import time
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from unittest.mock import patch

from peakflow.benchmarks import catalogue
from peakflow.benchmarks.framework.axes import TOGETHER, choice, count
from peakflow.benchmarks.framework.definition import REGISTRY, Trial, benchmark
from peakflow.devices.discovery import Inventory
from peakflow.measure import rotation
from peakflow.outcomes import Disturbed, WrongResult

FAULTS = ("none", "hang", "crash", "slow", "wrong", "disturbed", "crash_once", "crash_in_check")


def node(cpu, cards):
    gpu = replace(cpu, kind="gpu", shares_host_memory=False)
    devices = [replace(gpu, device_id=f"GPU-{n}", index=n, pci_address=f"0000:0{n}:00.0") for n in range(cards)]
    return Inventory("node", devices, [], [])


def prepare(folder, device, number, meets, fault, size):
    """Waits until `meets` cards have reached this point. Card 0 has the fault. Each sample is logged as it ends."""
    card = device.info.index
    with Path(folder, f"at-{number}-{card}").open("a") as tries:
        tries.write("x")
    end = time.monotonic() + 60
    while len(list(folder.glob(f"at-{number}-*"))) < meets:
        if time.monotonic() > end:
            raise WrongResult("the other cards never came")
        time.sleep(0.01)
    is_first_try = Path(folder, f"at-{number}-{card}").read_text() == "x"
    if card == 0 and (fault == "crash" or (fault == "crash_once" and is_first_try)):
        os.kill(os.getpid(), signal.SIGKILL)
    while card == 0 and (fault == "hang" or (fault == "slow" and not (folder / "go").exists())):
        time.sleep(0.01)

    def stopwatch():
        start = time.monotonic()
        time.sleep(0.02)
        with Path(folder, "log").open("a") as log:
            log.write(f"{number} {card} {start} {time.monotonic()}\n")
        return time.monotonic() - start

    def nothing(*_):
        pass

    def check(_):
        if card == 0 and is_first_try and fault == "crash_in_check":
            os.kill(os.getpid(), signal.SIGKILL)
        if card == 0 and is_first_try and fault in ("wrong", "disturbed"):
            raise (WrongResult if fault == "wrong" else Disturbed)("once")

    return Trial(nothing, 1, nothing, check, stopwatch=stopwatch, stopwatch_timer="device", max_samples=5)


@contextmanager
def registered(folder):
    """`test.cores` stays on its device, and `test.link` does not. `test.host` is sampled in rotation."""
    catalogue()
    with patch.dict(REGISTRY), patch.object(rotation, "BENCHMARKS", {"test.host"}):
        axes = [count("number", 1), count("meets", 1), choice("fault", FAULTS, "none"), count("size", 1)]
        for part in ("cores", "link", "host"):
            benchmark(f"test.{part}", "us", axes, part=part, version="1")(partial(prepare, folder))
            built_in = replace(REGISTRY[f"test.{part}"], digest=None)
            REGISTRY[built_in.name] = replace(built_in, axes=built_in.axes | {TOGETHER.name: TOGETHER})
        yield


def samples(folder):
    """Each as (number, card, start, end)."""
    lines = (line.split() for line in Path(folder, "log").read_text().splitlines())
    return [(int(number), int(card), float(start), float(end)) for number, card, start, end in lines]
