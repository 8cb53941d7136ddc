"""How much healthy GPUs differ, from card to card and from run to run.

The figures were measured in 30 runs on four H100s and two H200s, each in another virtual machine. They are standard
deviations, in percent.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa


class Spread(NamedTuple):
    card: float
    run: float
    dips: float = 0  # the share of runs that are much slower
    deepest_dip: float = 0


# What all series of a part share.
_OF_PARTS = {
    "cores": Spread(0.05, 0.11),
    "tensor": Spread(0.9, 0.3),
    "memory": Spread(0.8, 0.03),
    "link": Spread(5.5, 2.3),
    "host": Spread(9.0, 3.1),
}
# What each series has on top of that, by part and kind.
_OF_SERIES = {
    ("cores", "compute"): Spread(0.12, 0.18),
    ("cores", "memory"): Spread(1.0, 0.17),
    ("cores", "gemm"): Spread(0.9, 0.9),
    ("tensor", "matrix"): Spread(0.9, 0.8, 0.05, 6.5),
    ("tensor", "gemm"): Spread(2.2, 0.4, 0.12, 11.5),
    ("memory", "memory"): Spread(1.3, 0.08),
    ("memory", "transfer"): Spread(0.45, 0.06),
    ("memory", "vector_add"): Spread(0.1, 0.07),
    ("link", "transfer"): Spread(2.9, 2.2),
    ("link", "vector_add"): Spread(2.2, 3.5),
    ("host", "pageable"): Spread(17.6, 4.5, 0.08, 65),
    ("host", "transfer"): Spread(7.5, 2.2),
    ("host", "gemm"): Spread(17.1, 8.0),
    ("host", "launch"): Spread(8.3, 2.5, 0.05, 15),
    ("host", "vector_add"): Spread(6.7, 3.0),
}


class Variation:
    """Draws the logarithms by which the series of a node's cards differ from their nominal values."""

    def __init__(self, plan: pa.Table, random: np.random.Generator) -> None:
        self._random = random
        rows = plan.select(["device_id", "part", "benchmark", "params"]).to_pylist()
        self._shared = Spread(*np.array([_OF_PARTS[row["part"]] for row in rows]).T)
        self._own = Spread(*np.array([_OF_SERIES[row["part"], _kind(row)] for row in rows]).T)
        self._part = np.unique([row["device_id"] + row["part"] for row in rows], return_inverse=True)[1]
        self._level = self._draw(self._shared.card, self._own.card)

    def run(self) -> np.ndarray:
        size, own = len(self._part), self._own
        dips = (self._random.random(size) < own.dips) * self._random.uniform(0.2, 1, size) * own.deepest_dip / 100
        return self._level + self._draw(self._shared.run, own.run) - dips

    def _draw(self, shared: np.ndarray, own: np.ndarray) -> np.ndarray:
        of_parts = self._random.standard_normal(self._part.max() + 1)[self._part]
        return (shared * of_parts + own * self._random.standard_normal(len(own))) / 100


def _kind(row: dict) -> str:
    family, params = row["benchmark"].partition(".")[0], dict(row["params"])
    is_slow_copy = (
        params.get("memory") == "pageable" or params.get("access") == "mapped" or "duplex" in row["benchmark"]
    )
    return "pageable" if family == "transfer" and is_slow_copy else family
