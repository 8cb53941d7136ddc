"""How a fake card works: each benchmark at a small size, with the card's faults, and at a rate that is made up."""

import os
import pickle
import signal
from dataclasses import replace
from functools import partial
from itertools import count

import numpy as np

from peakflow.benchmarks import catalogue
from peakflow.devices import limits
from peakflow.measure import child, loop

SMALL = 2**16


def install(cards, folder):
    measure = child.Bench.measure

    def measure_small(bench, job):
        info = bench.device.stands_for
        card = next((card for card in cards if card.address == info.pci_address), None)
        return measure(bench, replace(job, prepare=partial(_prepare, job.prepare, card, folder)))

    child.Bench.measure, child.Loop, child.WAKE_SECONDS = measure_small, MadeUpLoop, 0


def _prepare(prepare, card, folder, device, **params):
    info, benchmarks = device.stands_for, catalogue()
    name = next(name for name, one in benchmarks.items() if pickle.dumps(one.prepare) == pickle.dumps(prepare))
    family, _, kind = name.partition(".")
    limit, share = {
        "compute": (limits.arithmetic(info, kind), 0.99),
        "matrix": (limits.arithmetic(info, name), 0.88),
        "memory": (limits.memory_bus(info, params.get("size", 0)), 0.93),
        "transfer": (limits.host_link(info), 0.85),
    }.get(family, (None, 1))
    if family in ("compute", "matrix"):
        prepare, params = benchmarks["compute.fp32"].prepare, {"width": 16}
    elif name == "burn":
        params = {"precision": "fp32", "size": 64}
    else:
        params |= {"size": SMALL}
    device.kernel = partial(_faulty_kernel, device, card and card.faults.get(name))
    device.rate = (limit or 1000) * share * (_next_rate(card, name, folder) if card else 1)
    if card and card.faults.get(name) in ("hang", "crash"):
        signal.pause() if card.faults[name] == "hang" else os.abort()
    return replace(prepare(device, **params), limit=limit)


def _next_rate(card, name, folder):
    rates = np.atleast_1d(card.rates.get(name, card.rates.get(name.partition(".")[0], 1)))
    with (folder / f"tries-{card.address}-{name}").open("a") as tries:
        tries.write("x")
        return float(rates[min(tries.tell(), len(rates)) - 1])


def _faulty_kernel(device, fault, file, name, defines):
    kernel = type(device).kernel(device, file, name, defines)
    return planted(device, kernel, name, fault)


def planted(device, kernel, name, fault, at=1003):
    """The kernel, or one that once changes the byte `at` of what it compares."""
    wanted = {"wrong_byte": ("compare_pattern", 1), "errs_once": ("compare_product", 50)}.get(fault)
    if not wanted or name != wanted[0]:
        return kernel
    launches = count(1)

    def launch(groups, group_size, data, *rest):
        if next(launches) == wanted[1]:
            byte = np.zeros(1, np.uint8)
            device.download(byte, data, at)
            device.finish()
            device.upload(data, byte ^ 1, at)
            device.finish()
        kernel(groups, group_size, data, *rest)

    return launch


class MadeUpLoop(loop.Loop):
    def sample(self):
        self._poison()
        self.samples = [self._sample()]

    def values(self, first=0):
        return [self.device.rate]

    def verify(self, clock_lag=None):
        self.trial.check(self.repeats)
