"""The one timing loop: size the launch, sample, check the output, and validate the time."""

import math
import time
from collections.abc import Callable
from itertools import islice
from statistics import median
from typing import NamedTuple

from peakflow.backends.device import Device, Launch
from peakflow.benchmarks.framework.definition import Trial
from peakflow.devices import limits
from peakflow.lake.schema import Row
from peakflow.outcomes import Disturbed, Implausible, Impossible, Unsupported
from peakflow.system import host
from peakflow.units import RATES, reading

SAMPLE_SECONDS = 0.003  # a CPU's are longer, since waking its threads takes a while
CPU_SAMPLE_SECONDS = 0.010
# Samples of that length. A host can be a third slower for ten of them, most often the first, so fewer read too low.
BUDGET_IN_SAMPLES = 40
FEWEST_SAMPLES = 5
FEWEST_SLOW_SAMPLES, SLOW_SECONDS = 3, 0.1
TIGHT_PCT = 0.15  # the median's standard error at which sampling stops
TOGETHER_SECONDS, TOGETHER_MARGIN_SECONDS = 0.15, 0.03
LIMIT_SLACK, LIMIT_TRIES, LIMIT_REST_SECONDS = 1.02, 3, 0.3
CLOCK_CHECK_SECONDS = (0.012, 0.1, 0.5, 1.0)
MOST_LAG_SECONDS, CLOCK_SLACK_SECONDS = 0.0005, 0.0002
SOAK_SAMPLE_SECONDS, SOAK_TRACE_SECONDS = 0.1, 1.0


class Sample(NamedTuple):
    seconds: float  # by the point's timer
    host_seconds: float


def noise_pct(values: list[float]) -> float:
    """The standard deviation as the median absolute deviation estimates it, in percent of the median."""
    middle = median(values)
    return 148.26 * median(abs(value - middle) for value in values) / middle if middle > 0 else 0.0


class Loop:
    def __init__(self, device: Device, trial: Trial, unit: str, timer: str, is_host_bound: bool = False) -> None:
        self.device, self.trial, self.unit, self.timer = device, trial, unit, timer
        self.repeats = 1
        self.samples: list[Sample] = []
        self.sample_seconds = CPU_SAMPLE_SECONDS if device.info.is_cpu else SAMPLE_SECONDS
        self.is_host_bound = is_host_bound and not device.info.is_cpu  # whose copies take longer to settle
        if trial.stopwatch and trial.stopwatch_timer != timer:
            raise Unsupported(f"only the {trial.stopwatch_timer} clock can time this")

    def _time(self, enqueue: Launch) -> Sample:
        start = time.perf_counter()
        if self.timer == "device":
            seconds = self.device.elapsed(enqueue)
            sample = Sample(seconds, time.perf_counter() - start)
            self.device.finish()
            return sample
        enqueue()
        self.device.finish()
        seconds = time.perf_counter() - start
        return Sample(seconds, seconds)

    def _run(self, repeats: int) -> Sample:
        return self._time(lambda: self.trial.run(repeats))

    def _poison(self) -> None:
        self.trial.poison()
        self.device.finish()

    def _sample(self) -> Sample:
        with host.one_thread():  # A copy is slower if other cores' caches hold its memory, by a fifth on one host.
            if self.trial.in_place:
                self._poison()
            if self.trial.stopwatch:
                start = time.perf_counter()
                return Sample(self.trial.stopwatch(), time.perf_counter() - start)
        return self._run(self.repeats)

    def warm_up(self, seconds: float, soak: bool) -> None:
        """Find the repeats that fill a sample, and run under that load for at least so long."""
        self.device.finish()
        first = self._sample()  # pays for compilation at first launch, and for first touches of memory
        end = time.perf_counter() + seconds
        target = SOAK_SAMPLE_SECONDS if soak else self.sample_seconds
        if not (self.trial.in_place or self.trial.stopwatch or self._least_seconds() > target):
            self._size(target, first.host_seconds)
        while time.perf_counter() < end:
            self._sample()

    def _least_seconds(self) -> float:
        """The time that a sample would take at the hardware's limit, or 0 if that is unknown."""
        limit = self.trial.limit
        return reading(self.trial.work * self.repeats, 1, self.unit) / limit if limit and self.unit in RATES else 0

    def _size(self, target: float, first: float) -> None:
        # By the host's clock, since the device's is not yet trusted.
        while self.repeats < self.trial.max_repeats:
            took = self._sample().host_seconds
            is_confirmed = self.is_host_bound and self.repeats == 1 and took / 2 < first < 2 * took
            if 0.75 * target < took < SLOW_SECONDS and not is_confirmed:  # a hiccup must not leave the launch too short
                took = min(took, self._sample().host_seconds)
            if took > 0.75 * target:
                break
            self.repeats = min(math.ceil(self.repeats * min(target / took, 200)), self.trial.max_repeats)

    def sample(self) -> None:
        # When a heavy load ends, a GPU's clock overshoots its nominal highest for a moment.
        for tries in range(LIMIT_TRIES):
            if tries:
                self.warm_up(LIMIT_REST_SECONDS, soak=False)
            self.begin_sampling()
            start = time.perf_counter()
            while not self._is_enough(time.perf_counter() - start):
                self.samples.append(self._sample())
            if not self.is_above_limit():
                return

    def begin_sampling(self) -> None:
        if not self.trial.in_place:
            self._poison()
        self.samples = []

    def sample_once_more(self) -> None:
        """After other points have run."""
        if self.repeats > 1:
            self._run(1)  # brings its data back into the caches
        self.samples.append(self._sample())

    def has_enough(self) -> bool:
        return self._is_enough(sum(sample.host_seconds for sample in self.samples))

    def is_above_limit(self) -> bool:
        values, limit = self.values(), self.trial.limit
        return bool(values and limit and median(values) > LIMIT_SLACK * limit)

    def _is_enough(self, spent: float) -> bool:
        if (count := len(self.samples)) >= self.trial.max_samples:
            return True
        is_spent = spent > BUDGET_IN_SAMPLES * self.sample_seconds
        if count < FEWEST_SAMPLES:
            return count >= FEWEST_SLOW_SAMPLES and (
                self.samples[-1].host_seconds > SLOW_SECONDS or (is_spent and self.is_host_bound)
            )
        if is_spent:
            return True
        is_brief = spent < 0.75 * FEWEST_SAMPLES * self.sample_seconds  # a few microseconds agree by chance
        return not is_brief and 1.25 * noise_pct([s.seconds for s in self.samples]) / count**0.5 < TIGHT_PCT

    def get_ready(self) -> float:
        """For `sample_together`. Returns the seconds that a sample takes."""
        seconds = self._sample().host_seconds
        self._poison()
        return seconds

    def sample_together(self, start: float, slowest: float, cards: int) -> None:
        """Work from `start` on, and keep the samples that lie well inside the time in which all cards work."""
        first = start + TOGETHER_MARGIN_SECONDS
        last = first + max(TOGETHER_SECONDS, (FEWEST_SAMPLES + 1) * cards * slowest)  # They may share one link.
        if time.monotonic() > first:
            raise Disturbed("this card started too late to work together with the others")
        while (began := time.monotonic()) < last + TOGETHER_MARGIN_SECONDS or not self.samples:
            sample = self._sample()
            if began >= first and (time.monotonic() <= last or not self.samples):
                self.samples.append(sample)

    def soak(self, seconds: float, read_sensors: Callable[[], Row]) -> list[Row]:
        """Sample without a pause for so long, and return rate and sensors over time."""
        self._poison()
        trace, start = [], time.perf_counter()
        while time.perf_counter() - start < seconds:
            first, end = len(self.samples), time.perf_counter() + SOAK_TRACE_SECONDS
            while time.perf_counter() < end:
                self.samples.append(self._soak_sample())
            values = self.values(first)
            value = median(values) if values else None
            trace.append({"elapsed_s": time.perf_counter() - start, "value": value, **read_sensors()})
        return trace

    def _soak_sample(self) -> Sample:
        """Brief samples are taken in batches, of which the median is kept: an hour would give millions."""
        end = time.perf_counter() + SOAK_SAMPLE_SECONDS / 2
        batch = [self._sample()]
        while time.perf_counter() < end:
            batch.append(self._sample())
        return sorted(batch)[len(batch) // 2]

    def values(self, first: int = 0) -> list[float]:
        work = self.trial.work * self.repeats
        return [reading(work, sample.seconds, self.unit) for sample in self.samples[first:] if sample.seconds > 0]

    def verify(self, clock_lag: float | None = None) -> float | None:
        """Raise unless the work was done and its time can be believed.

        `clock_lag` is what a sample takes longer by the host's clock than by the device's, if an earlier point has
        shown that. It is returned for the next.
        """
        self.trial.check(self.repeats)
        if any(sample.seconds <= 0 for sample in self.samples):
            raise Implausible("the device's clock gave a time of zero or less; try --timer host")
        if (ceiling := limits.ceiling(self.device.info, self.unit)) and (value := median(self.values())) > ceiling:
            raise Impossible(
                f"{value:,.0f} {self.unit} is more than any such device can do: did the compiler drop work?"
            )
        # Load on the host can hide a fast clock in the median, but the device never takes longer than the host waits.
        if sum(one.seconds > 1.03 * one.host_seconds + CLOCK_SLACK_SECONDS for one in self.samples) > 1:
            raise Implausible("the device's clock gives more time than the host waited; try --timer host")
        if self.timer == "device" and not self._clocks_agree(clock_lag):
            self._verify_clock()
            clock_lag = min(median(one.host_seconds - one.seconds for one in self.samples), MOST_LAG_SECONDS)
        self._verify_growth()
        if self.is_above_limit():
            value, limit = median(self.values()), self.trial.limit
            raise Implausible(f"{value:,.1f} {self.unit} is above the hardware's limit of {limit:,.1f}")
        return clock_lag

    def _clocks_agree(self, lag: float | None) -> bool:
        """The samples themselves can show it, which spares most points a long run."""
        return lag is not None and 0.98 < median((one.seconds + lag) / one.host_seconds for one in self.samples) < 1.02

    def _verify_clock(self) -> None:
        ratio = median(sample.seconds / sample.host_seconds for sample in self.samples)
        host_seconds = median(sample.host_seconds for sample in self.samples)
        # The host also waits for the launch and its own waking. A long run hides those, but not a wrong clock.
        for seconds in CLOCK_CHECK_SECONDS:
            if (runs := math.ceil(seconds / host_seconds)) > 1:
                sample = self._time(lambda: [self.trial.run(self.repeats) for _ in range(runs)])
                ratio = sample.seconds / sample.host_seconds
            if 0.97 < ratio < 1.01:
                return
        raise Implausible(f"the device's clock gives {ratio:.3g} times the host's time; try --timer host")

    def _verify_growth(self) -> None:
        if self.repeats < 8:
            return
        full = median(sample.seconds for sample in self.samples)
        shorter = (True for _ in range(5) if self._run(self.repeats // 8).seconds <= 0.7 * full)
        if len(list(islice(shorter, 2))) < 2:
            raise Implausible("an eighth of the work takes as long as all of it, so the time is not the work's")

    def phases_us(self) -> dict[str, float]:
        """The median time of each step, run alone and waited for."""
        times: dict[str, list[float]] = {name: [] for name in self.trial.phases}
        for _ in range(1 if self.samples[-1].host_seconds > SLOW_SECONDS / 5 else 3):
            for name, step in self.trial.phases.items():
                times[name].append(self._time(step).seconds)
        return {name: 1e6 * median(seconds) for name, seconds in times.items()}
