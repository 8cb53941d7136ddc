"""Lets imports take turns, so that each sees what the one before it added."""

import os
import random
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from peakflow.errors import PeakflowError, explained
from peakflow.lake.location import Lake
from peakflow.system import folders
from peakflow.system.locks import lock_file

_CLAIMS = "runs/turns"  # Whoever may import may write below runs/.
_RENEW_S = 5.0
_GIVEN_UP_S = 60.0  # A claim that is not renewed for so long is that of an import that was killed.
_POLL_S = 1.0


@contextmanager
def taking_turn(lake: Lake, tell: Callable[[str], object]) -> Iterator[Callable[[], None]]:
    """Gives a function to call before each write, which fails if the turn has been lost."""
    folder = Path(lake.url) if lake.is_local else folders.node_state()
    with ExitStack() as stack:
        with explained(f"cannot lock {folder / 'import.lock'}, which keeps two imports from adding the same"):
            folder.mkdir(parents=True, exist_ok=True)
            stack.enter_context(lock_file(folder / "import.lock"))
            claim = None if lake.is_local else _Claim(lake, _node_id(folder / "import.id"))
        if claim:
            stack.callback(claim.release)
            claim.take(tell)
        yield claim.require if claim else lambda: None


def _node_id(path: Path) -> str:
    """Not the host's name, which containers may share. It stays, so a node need not wait for its own killed import."""
    if not path.exists() or not path.read_bytes():
        path.write_bytes(os.urandom(8))
    return path.read_bytes()[:8].hex()


class _Claim:
    """A lock for stores that have none. A node writes its claim and then looks for others, so of two, one sees both."""

    def __init__(self, lake: Lake, node: str) -> None:
        self._lake, self._name = lake, f"{_CLAIMS}/{node}"
        self._seen: dict[str, tuple[bytes, float]] = {}  # each other claim, and since when it has been so
        self._ended = threading.Event()
        self._renewer = threading.Thread(target=self._keep_renewing, daemon=True)
        self._renewed = 0.0

    def take(self, tell: Callable[[str], object]) -> None:
        has_told = False
        while True:
            if not self._has_rival():
                self._renew()
                if not self._has_rival():
                    break
                self._withdraw(self._name)
            if not has_told:
                tell(f"waiting for another machine's import into {self._lake.url}")
                has_told = True
            time.sleep(random.uniform(0.2, 1) * _POLL_S)  # At random, so that two who met do not meet again.
        self._renewer.start()

    def require(self) -> None:
        if time.time() - self._renewed > _GIVEN_UP_S / 2:
            raise PeakflowError(f"this import was out of touch with {self._lake.url} and lost its turn: run it again")

    def release(self) -> None:
        self._ended.set()
        if self._renewer.is_alive():
            self._renewer.join()
        with suppress(PeakflowError):  # Others will see that it is no longer renewed.
            self._withdraw(self._name)

    def _renew(self) -> None:
        began = time.time()  # The wall clock, which goes on while a machine sleeps.
        self._lake.write(self._name, os.urandom(8))
        self._renewed = began

    def _keep_renewing(self) -> None:
        while not self._ended.wait(_RENEW_S):
            with suppress(PeakflowError):
                self.require()  # A turn that was lost stays lost, since another import may have had one since.
                self._renew()

    def _withdraw(self, name: str) -> None:
        try:
            self._lake.remove(name)
        except PeakflowError:  # The right to delete is not needed to import.
            self._lake.write(name, b"")

    def _has_rival(self) -> bool:
        """Only our own clock is used, since the machines' may differ."""
        found, now = False, time.monotonic()
        for name, file in self._lake.files(_CLAIMS).items():
            if name == self._name or not file.size:
                continue
            content = self._lake.read(name) or b""
            if name not in self._seen or self._seen[name][0] != content:
                self._seen[name] = content, now
            if now - self._seen[name][1] > _GIVEN_UP_S:
                self._withdraw(name)
            else:
                found = True
        return found
