"""Cards that are split into MIG instances. With an instance in sight, NVIDIA's drivers list nothing else."""

import os
from collections.abc import Mapping

from peakflow.backends.info import Board

VISIBLE = "CUDA_VISIBLE_DEVICES"


def whole_cards_given(boards: Mapping[str, Board]) -> list[str]:
    """The UUIDs of the cards that MIG on another would hide, and that surely are the job's."""
    cards = {board.uuid: board for board in boards.values() if board.uuid}
    if not any(board.mig for board in cards.values()):
        return []
    names = _names()
    # CUDA does not count cards in NVML's order, so numbers tell which are meant only if none is left out.
    has_all = names == ["all"] or set(names) >= {str(number) for number in range(len(cards))}
    uuids = tuple(name for name in names if name.startswith("GPU-"))
    return [uuid for uuid, board in cards.items() if not board.mig and (has_all or uuid.startswith(uuids))]


def is_instance_named() -> bool:
    return any(name.startswith("MIG-") for name in _names())


def _names() -> list[str]:
    return [name.strip() for name in os.environ.get(VISIBLE, "all").split(",")]
