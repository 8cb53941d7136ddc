"""A vendor's least figure for a model."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Expectation:
    """Each card's best value among the matching series must be as good as `value`."""

    device: str  # a part of the model's name or a glob, in any case
    benchmark: str
    params: Mapping[str, str]  # Axes that it leaves out may have any value.
    value: float
    unit: str
    place: str  # such as "vendor.csv line 3", for messages
