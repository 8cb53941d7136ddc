"""What it costs to start a kernel that does next to nothing."""

from dataclasses import replace

import numpy as np

from peakflow.benchmarks import Device, Trial, WrongResult, benchmark

VERSION = "2.116ce975"


class Launches:
    """A kernel that counts its launches, against the host's own count."""

    def __init__(self, device: Device) -> None:
        self.device, self.counter, self.made = device, device.put(np.zeros(1, np.uint32)), 0
        self.launch = device.kernel("launch.cl", "count_launch", {}).bind(1, 1, self.counter)
        self.trial = Trial(self.round_trips, work=1, poison=self.poison, check=self.check)

    def round_trips(self, repeats: int) -> None:
        self.made += repeats
        launch, finish = self.launch, self.device.finish
        for _ in range(repeats):
            launch()
            finish()

    def back_to_back(self, repeats: int) -> None:
        self.made += repeats
        for _ in range(repeats):
            self.launch()

    def poison(self) -> None:
        start = np.random.default_rng().integers(0, 2**31, 1, np.uint32)
        self.made = int(start[0])
        self.device.upload(self.counter, start.view(np.uint8))
        self.device.finish()

    def check(self, _: int) -> None:
        if lost := self.made - int(self.device.get(self.counter, np.uint32)[0]):
            raise WrongResult(f"the kernel's count of its launches is off by {-lost:,}")


@benchmark("launch.roundtrip", "us", version=VERSION, kernels=["launch.cl"], timer="host")
def roundtrip(device: Device) -> Trial:
    """Time from launching one item until the host knows that it has ended."""
    return Launches(device).trial


@benchmark("launch.dispatch", "us", version=VERSION, kernels=["launch.cl"])
def dispatch(device: Device) -> Trial:
    """Time from a kernel being queued on an idle device until it starts, by the driver's own events."""
    launches = Launches(device)
    return replace(
        launches.trial,
        run=launches.back_to_back,
        stopwatch=lambda: device.dispatch_delay(lambda: launches.back_to_back(1)),
        stopwatch_timer="device",
    )
