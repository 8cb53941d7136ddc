"""A sweep, and the points that it comes to on a device."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from peakflow.backends.info import DeviceInfo
from peakflow.benchmarks import matching
from peakflow.benchmarks.framework.axes import Params, spell
from peakflow.benchmarks.framework.definition import Benchmark
from peakflow.errors import UsageError


@dataclass(frozen=True)
class Point:
    benchmark: Benchmark
    params: Params

    def completed(self, device: DeviceInfo | None) -> "Point":
        """With every default filled in. Without a device, those that depend on one are left out."""
        defaults = {}
        for name, axis in self.benchmark.axes.items():
            default = (device and axis.default(device)) if callable(axis.default) else axis.default
            if default is not None:
                defaults[name] = default
        return replace(self, params=self.benchmark.resolve(defaults | self.params))

    def is_allowed(self) -> bool:
        try:
            return bool(self.benchmark.where(self.params))
        except Exception as error:
            raise UsageError(f"the `where` of {self.benchmark.name} raised {error!r}") from None

    def spelled(self) -> dict[str, str]:
        return {name: spell(value) for name, value in sorted(self.params.items())}


@dataclass(frozen=True)
class Sweep:
    name: str
    requests: list[Point]  # with only the axes that the file gives

    def only(self, patterns: Sequence[str]) -> "Sweep":
        names = list(dict.fromkeys(request.benchmark.name for request in self.requests))
        chosen = matching(names, patterns, f"of the sweep {self.name} ")
        return replace(self, requests=[request for request in self.requests if request.benchmark.name in chosen])

    def points(self, device: DeviceInfo) -> list[Point]:
        """Each point once, however many ways the file spells it."""
        points = [
            replace(request, params=params)
            for request in self.requests
            for params in request.benchmark.expand(device, request.completed(device).params)
        ]
        names = {point.benchmark.name for point in points}
        points = [point for point in points if point.is_allowed()]
        if emptied := names - {point.benchmark.name for point in points}:
            raise UsageError(f"the `where` of {min(emptied)} rejects every one of its points on the {device.name}")
        return list({(point.benchmark.name, *point.spelled().items()): point for point in points}.values())
