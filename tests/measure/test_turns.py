"""The rules by which cards share a node, under any order of events."""

import random
import time
from concurrent.futures import ThreadPoolExecutor

from hypothesis import given, settings
from hypothesis import strategies as st

from peakflow.measure.turns import Mode, Step, Turns


@settings(max_examples=40)
@given(st.lists(st.lists(st.sampled_from(Mode), max_size=8), min_size=1, max_size=6), st.integers(1, 6), st.integers())
def test_every_card_finishes_and_none_works_beside_one_that_needs_the_host(plans, most, seed):
    turns, working, seen = Turns(len(plans), most_at_once=most), {}, []

    def work(card):
        seat, chance = turns.seats[card], random.Random(seed + card)
        for number, mode in enumerate(plans[card]):
            seat.take(Step((0, number), mode))
            working[card] = mode
            if mode is Mode.TOGETHER and chance.random() < 0.9:
                assert card in seat.meet(card)
            time.sleep(chance.random() / 2000)
            seen.append(list(working.copy().values()))
            del working[card]
            if chance.random() < 0.2:
                seat.leave()
        seat.leave()

    with ThreadPoolExecutor(len(plans)) as pool:
        try:
            list(pool.map(work, range(len(plans)), timeout=60))
        finally:
            turns.stop()
    assert len(seen) == sum(map(len, plans))
    for modes in seen:
        assert modes == [Mode.ALONE] or set(modes) == {Mode.TOGETHER} or max(modes) <= Mode.SHARED
        assert modes.count(Mode.SHARED) <= most
