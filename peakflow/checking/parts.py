"""The parts of a card, and how much a healthy one varies. Losses are differences of logarithms, so 0.7 is half."""

from dataclasses import dataclass, replace
from math import inf

from peakflow.checking.statistics.noise import STEADY, NoiseProfile


@dataclass(frozen=True)
class Part:
    """The spreads are those of four H100s and two H200s, each in another host."""

    subject: str  # as a sentence names it
    action: str  # what to do about a loss whose cause is unknown
    profile: NoiseProfile = STEADY  # of one series
    shared_noise: float = 0.001  # from run to run, of all its series together
    spread: float = 0.02  # from card to card, which a handful of cards cannot show
    least_lag: float = 0.05  # behind peers
    least_dip: float = 0.04  # of a run that counts towards `erratic`
    plain_loss: float = 0.09  # Ten runs this far below an earlier level are trouble at any noise.
    is_standard: bool = False  # Whether it is alike in all designs, so that the limit can judge one benchmark alone.

    @property
    def has_bad_nights(self) -> bool:
        """Whether a healthy one is much slower in some runs, so that these are noise and no fault."""
        return self.least_dip == inf


_RETURN = "drain the card, reset it and measure again; if it is still slow, return it"
NARROW_DOWN = "run nccl-tests on halves of these GPUs to find the node, cable or switch at fault"
_LINK = Part(
    "the link",
    "reseat the card, and check its slot, its riser and its NUMA node",
    NoiseProfile(0.035, 0.04, 0.03),
    shared_noise=0.023,
    spread=0.08,
    least_lag=0.25,
    least_dip=0.12,
    plain_loss=0.3,
    is_standard=True,
)
PARTS = {
    "cores": Part("the cores", _RETURN),
    "memory": Part("memory", _RETURN, spread=0.022),
    # They run into the power cap, so they depend on the heat that earlier points have left.
    "tensor": Part("the tensor cores", _RETURN, NoiseProfile(0.03, 0.03, 0.028), 0.004, spread=0.025, least_dip=0.07),
    "link": _LINK,
    # Other jobs share the switches. These figures are the link's, since no fabric has been measured.
    "fabric": replace(_LINK, subject="the fabric", action=NARROW_DOWN, is_standard=False),
    "host": Part(
        "the host",
        "look at the host's load, memory and power settings; the card is not at fault",
        NoiseProfile(0.18, 0.04, 0.12),
        shared_noise=0.03,
        spread=0.2,
        least_lag=0.9,
        least_dip=inf,
        plain_loss=0.6,
    ),
}


def part_named(name: str) -> Part:
    """Any other name is a benchmark that is a part of its own."""
    return PARTS.get(name) or Part(
        name, "measure again, and run the built-in sweep to see which part is slow", plain_loss=0.6
    )


def is_collective(benchmark: str | None) -> bool:
    """Whether many GPUs give its results together, so that no one card can be blamed."""
    return (benchmark or "").startswith("nccl.")
