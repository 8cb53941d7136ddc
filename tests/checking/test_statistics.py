"""The statistics of `peakflow check`, on arrays."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from peakflow.checking.parts import part_named
from peakflow.checking.statistics.cadence import Cadence
from peakflow.checking.statistics.changes import find_changes
from peakflow.checking.statistics.noise import noise_between_dips, without_spikes
from peakflow.checking.statistics.peers import healthy_level

seeds = st.integers(0, 2**32)
quick = settings(max_examples=30)


def noise(seed, nights=120, size=0.005):
    return np.random.default_rng(seed).normal(0, size, nights)


def changes_of(scores, *profile):
    return find_changes(scores[None], *profile)[0]


@quick
@given(seeds, st.integers(10, 117), st.sampled_from([-0.7, -0.05, 0.05]), st.floats(-20, 20))
def test_a_step_is_dated_and_sized_at_any_scale(seed, night, size, scale):
    scores = noise(seed) + scale
    scores[night:] += size
    (change,) = changes_of(scores)
    assert (change.index, change.is_drift) == (night, False)
    assert change.after - change.before == pytest.approx(size, abs=0.012)


@pytest.mark.parametrize("night", [*range(1497, 1504), 4497])
def test_a_long_series_is_searched_in_pieces_that_leave_no_trace(night):
    scores = noise(night, 4500)
    scores[night:] -= 0.05
    assert [(change.index, change.runs) for change in changes_of(scores)] == [(night, 4500 - night)]


@quick
@given(seeds, st.integers(0, 119), st.integers(1, 2), st.floats(0.05, 3))
def test_one_or_two_bad_nights_are_no_change(seed, night, nights, size):
    scores = noise(seed)
    scores[night : night + nights] -= size
    assert changes_of(scores) == []


@quick
@given(seeds)
def test_a_slope_is_one_drift(seed):
    (change,) = changes_of(noise(seed) - 0.08 * np.clip(np.arange(-40, 80) / 80, 0, 1))
    assert change.is_drift and abs(change.index - 40) < 12
    assert change.after - change.before == pytest.approx(-0.08, abs=0.015)


def test_clock_steps_of_a_steady_gpu_are_too_small_to_matter():
    assert changes_of(np.repeat([0, -0.004, -0.01, 0, -0.008], 20)) == []


def test_a_series_that_flips_must_stay_down_to_have_changed():
    scores = noise(0) - 0.5 * (np.arange(120) % 7 < 2)
    scores[-4:] = -0.5
    assert changes_of(scores, part_named("link").profile) == []
    scores[-30:] = -0.5
    assert [change.index for change in changes_of(scores, part_named("link").profile)] == [90]


def test_a_card_that_turns_slow_and_erratic_has_changed():
    scores = noise(0)
    scores[-12:] -= np.random.default_rng(0).uniform(0.2, 0.6, 12)
    first = changes_of(scores)[0]
    assert abs(first.index - 108) <= 1 and first.after < -0.15


@settings(max_examples=150)
@given(arrays(float, st.integers(1, 60), elements=st.sampled_from([0, 0.001, 0.03, -0.5, 9]) | st.floats(-1, 1)))
def test_any_series_gives_ordered_changes_within_it(scores):
    indices = [change.index for change in changes_of(scores)]
    assert indices == sorted(set(indices)) and all(0 < index < len(scores) for index in indices)


@quick
@given(arrays(float, (1, 5), elements=st.floats(-9, 9)))
def test_the_running_median_is_one(scores):
    assert without_spikes(scores, np.zeros(1))[0, 2] == np.median(scores)


def test_the_healthy_level_is_that_of_the_better_half():
    assert healthy_level(np.array([0, -0.7]), 0.02) == (0, pytest.approx(0.0283, abs=1e-4))
    assert healthy_level(np.array([0, -0.7, 0.01, -0.6]), 0.02) == (0, 0.02)
    level, spread = healthy_level(np.random.default_rng(1).normal(0, 0.05, 4000), 0.02)
    assert (level, spread) == pytest.approx((0, 0.05), abs=0.003)


@quick
@given(seeds, st.integers(2, 7))
def test_slow_nights_are_no_noise_however_often_they_come(seed, period):
    scores = np.random.default_rng(seed).normal(0, 0.01, (20, 60)) - 0.4 * (np.arange(60) % period == 0)
    assert np.median(noise_between_dips(scores)) == pytest.approx(0.01, rel=0.2)
    assert noise_between_dips(scores, keep_dips=True).min() > 0.1


def test_only_a_regular_reporter_is_overdue_and_weekends_are_regular():
    def overdue(days, today, lab_on_time=None):
        cadence = Cadence.of([datetime(2027, 1, 4, tzinfo=UTC) + timedelta(day) for day in days])
        return cadence.is_overdue(timedelta(today - days[-1]), lab_on_time or cadence.on_time / cadence.gaps)

    assert (overdue([0, 1, 2], 3.5), overdue([0, 1, 2], 4.1)) == (False, True)
    assert not overdue([0, 1, 5, 17], 99)
    weekdays = [day for day in range(19) if day % 7 < 5]
    assert (overdue(weekdays, 21.1), overdue(weekdays, 22.1)) == (False, True)
    # In a lab that measures at random, three nights in a row are chance, and thirty are a schedule.
    assert (overdue([0, 1, 2], 30, 0.3), overdue(range(30), 35, 0.3)) == (False, True)
