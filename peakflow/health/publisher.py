"""Takes the rows of `peakflow health` to the lake in a process of its own, which nobody needs to wait for."""

import os
import signal
import subprocess
import sys
from contextlib import ExitStack, suppress
from functools import partial
from multiprocessing.connection import Connection, Pipe
from queue import SimpleQueue
from typing import Any

from peakflow.devices.discovery import Inventory
from peakflow.errors import PeakflowError
from peakflow.lake.location import Lake
from peakflow.lake.schema import Row
from peakflow.system import folders
from peakflow.system.isolation import python_command
from peakflow.system.scratch import scratch_folder
from peakflow.system.threads import in_background

_LAKE_SECONDS = 5
_LIFE_SECONDS = 60  # after its last rows, or one would be left behind by each check while the lake hangs


class Publisher:
    def __init__(self, lake: Lake, is_named: bool, seconds: float) -> None:
        """Unless the machine `is_named` by the user, its rows get the name that it has in the lake.

        All rows come within `seconds`.
        """
        self._pipe, theirs = Pipe()
        self._unanswered = 0
        with theirs:
            command, environment = python_command(__name__, theirs.fileno(), lake.url, is_named, int(seconds))
            nowhere = subprocess.DEVNULL
            self._process = subprocess.Popen(
                command,
                env=os.environ | environment,
                pass_fds=[theirs.fileno()],
                stdin=nowhere,
                stdout=nowhere,
                stderr=nowhere,
                start_new_session=True,  # Slurm ends an epilog's process group.
            )

    def send(self, inventory: Inventory, rows: list[Row]) -> None:
        if rows:
            self._unanswered += 1
            with suppress(OSError):
                self._pipe.send((inventory, rows))

    def answers(self, seconds: float) -> list[str]:
        """What became of the rows, as far as it is known within so long."""
        answers = []
        with suppress(EOFError, OSError):
            while self._unanswered and self._pipe.poll(max(seconds, 0) / self._unanswered):
                answers.append(self._pipe.recv())
                self._unanswered -= 1
        return answers + ["the rows go to the lake in the background, or wait in the spool"] * bool(self._unanswered)


def _serve(pipe: "Connection[Any, Any]", lake: Lake, is_named: bool) -> None:
    # Its own thread, since a write that fills the pipe would hold up the check.
    received: SimpleQueue[tuple[Inventory, list[Row]] | None] = SimpleQueue()
    in_background(lambda: _receive(pipe, received))

    from peakflow.lake.machine_name import machine_name
    from peakflow.lake.publish import prepare_lake, publish_spools
    from peakflow.lake.spool import Spool
    from peakflow.measure.known_devices import former_ids, kept_ids

    def under_known_names(inventory: Inventory, rows: list[Row]) -> list[Row]:
        prepare_lake(lake)
        own, machine = inventory.machine, inventory.machine if is_named else machine_name(lake)

        def moved(id: str) -> str:
            return machine + id.removeprefix(own) if id.startswith(f"{own}/") else id

        ids = kept_ids(lake, machine, {moved(id): (moved(old), at) for id, (old, at) in former_ids(inventory).items()})
        return [row | {"machine": machine, "device_id": ids.get(id := moved(row["device_id"]), id)} for row in rows]

    spooled: SimpleQueue[str | None] = SimpleQueue()

    def publish() -> None:  # In a thread, so that a lake which hangs keeps no rows out of the spool.
        while run_id := spooled.get():
            # Packing would need the machine's lock, and take it from the next check.
            own = [str(one) for one in publish_spools(packing=None) if one.run_id == run_id]
            _answer(pipe, own[0] if own else f"run {run_id} is published")

    publishing = in_background(publish)
    while run := received.get():
        rows = run[1]
        with suppress(Exception):  # The publication will name the cause.
            rows = in_background(partial(under_known_names, *run)).result(_LAKE_SECONDS)
        try:
            with Spool.begin(lake, rows[0]["run_id"], rows):
                pass
        except PeakflowError as error:
            _answer(pipe, f"the rows are not kept: {error}")
        else:
            spooled.put(rows[0]["run_id"])
    spooled.put(None)
    publishing.result()


def _receive(pipe: "Connection[Any, Any]", received: SimpleQueue[tuple[Inventory, list[Row]] | None]) -> None:
    with suppress(EOFError, OSError):
        while True:
            received.put(pipe.recv())
    received.put(None)


def _answer(pipe: "Connection[Any, Any]", text: str) -> None:
    with suppress(OSError):  # The check may have ended.
        pipe.send(text)


def _has_state_folder() -> bool:
    with suppress(OSError):
        folders.node_state().mkdir(parents=True, exist_ok=True)
        return os.access(folders.node_state(), os.W_OK)
    return False


if __name__ == "__main__":
    signal.alarm(int(sys.argv[4]) + _LIFE_SECONDS)
    with ExitStack() as stack:
        if not _has_state_folder():
            os.environ["XDG_STATE_HOME"] = str(stack.enter_context(scratch_folder()))
        _serve(Connection(int(sys.argv[1])), Lake(sys.argv[2]), sys.argv[3] == "True")
