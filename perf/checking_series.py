"""Made-up nightly series, and how a detector's answers on them are scored."""

import numpy as np

NIGHTS = 365
HIT_WITHIN = 3


def nightly(random: np.random.Generator, count: int, noise: float, nights: int = NIGHTS) -> np.ndarray:
    """Times with lognormal noise, of which 2% are 10% to 50% slower."""
    times = random.lognormal(0, noise, (count, nights))
    return times * np.where(random.random(times.shape) < 0.02, random.uniform(1.1, 1.5, times.shape), 1)


def with_steps(random: np.random.Generator, count: int, noise: float) -> tuple[np.ndarray, list[int | None]]:
    """Every other series slows by 3%, 5% or 10% on one night. Returns the series and those nights."""
    times, nights = nightly(random, count, noise), [None] * count
    for row in range(0, count, 2):
        nights[row] = int(random.integers(30, NIGHTS - 30))
        times[row, nights[row] :] *= (1.03, 1.05, 1.10)[row // 2 % 3]
    return times, nights


def flipping(random: np.random.Generator, count: int, share: float, stay: float) -> np.ndarray:
    """Times of a transfer at 55 GB/s that runs at 33 on this share of nights, for `stay` nights on average."""
    slow = np.zeros((count, NIGHTS), bool)
    for night in range(1, NIGHTS):
        slow[:, night] = random.random(count) < np.where(slow[:, night - 1], 1 - 1 / stay, share / (1 - share) / stay)
    return random.lognormal(0, 0.005, slow.shape) / np.where(slow, 33, 55)


def hits(found: list[list[int]], nights: list[int | None]) -> int:
    pairs = zip(found, nights, strict=True)
    return sum(night is not None and any(abs(at - night) <= HIT_WITHIN for at in own) for own, night in pairs)


def score(found: list[list[int]], nights: list[int | None]) -> tuple[float, float, float]:
    """Precision, recall, and false alarms per clean series."""
    clean = [own for own, night in zip(found, nights, strict=True) if night is None]
    right = hits(found, nights)
    return right / max(1, sum(map(len, found))), right / (len(nights) - len(clean)), sum(map(len, clean)) / len(clean)
