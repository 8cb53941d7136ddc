"""Child processes that die with their parent, so that a driver's crash or hang does not reach the parent."""

import ctypes
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import IO, Any, Self, TypeVar

from peakflow.lake.schema import Status
from peakflow.outcomes import PointError

T = TypeVar("T")

_PR_SET_PDEATHSIG, _PR_SET_NAME, _PR_GET_NAME = 1, 15, 16
_COMPILING = b"compiling"
_REAP_SECONDS = 10  # a process stuck inside a driver may never be reaped


class ChildError(PointError):
    """The call raised, or the child died. The child is of no further use."""


class ChildTimeout(ChildError):
    status = Status.TIMEOUT


class ChildStopped(ChildError):
    """Someone asked it to end, as Slurm asks every process of a job. That says nothing of its device."""

    status = Status.INTERRUPTED


def python_command(module: str, *arguments: object) -> tuple[list[str], dict[str, str]]:
    """The command that runs a module, and the environment in which it finds the same code as this process."""
    path = os.pathsep.join(filter(None, sys.path))
    return [sys.executable, "-P", "-m", module, *map(str, arguments)], {"PYTHONPATH": path}


def spawn(module: str, inherited: int, environment: Mapping[str, str], output: IO[bytes]) -> subprocess.Popen[bytes]:
    """Run a module that begins with `adopt()`. It dies with the calling thread, and does not get Ctrl-C."""
    command, same_code = python_command(module, os.getpid(), inherited)
    return subprocess.Popen(
        command,
        env={**environment, **same_code},
        pass_fds=[inherited],
        stdin=subprocess.DEVNULL,
        stdout=output,
        stderr=output,
        start_new_session=True,
    )


def adopt() -> int:
    """Tie a spawned process to its parent's life, and return the file descriptor that it inherited."""
    parent, inherited = map(int, sys.argv[1:])
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:  # it died before the tie was made
        sys.exit(1)
    return inherited


@contextmanager
def compiling() -> Iterator[None]:
    """Let the parent see that this process waits for the host and not for a device. It shows as the process's name."""
    prctl, name = ctypes.CDLL(None).prctl, ctypes.create_string_buffer(16)
    prctl(_PR_GET_NAME, name)
    prctl(_PR_SET_NAME, _COMPILING)
    try:
        yield
    finally:
        prctl(_PR_SET_NAME, name)


def kill(process: subprocess.Popen[bytes], seconds: float = _REAP_SECONDS) -> None:
    """End a spawned process along with any compiler or linker that it started."""
    _signal(process, signal.SIGKILL)
    with suppress(subprocess.TimeoutExpired):
        process.wait(seconds)


def _signal(process: subprocess.Popen[bytes], number: int) -> None:
    if process.returncode is None:
        os.killpg(process.pid, number)


def last_output(output: IO[bytes]) -> str:
    output.seek(max(0, output.seek(0, os.SEEK_END) - 400))
    return " ".join(output.read().decode(errors="replace").split())


class Child:
    """A Python process that runs calls, one at a time, each with a deadline."""

    def __init__(self, overrides: Mapping[str, str], seconds_to_end: float = _REAP_SECONDS) -> None:
        """`overrides` change the environment. An empty one removes its variable."""
        environment = {name: value for name, value in {**os.environ, **overrides}.items() if overrides.get(name) != ""}
        self._seconds_to_end = seconds_to_end
        self._output = tempfile.TemporaryFile()  # noqa: SIM115
        self._pipe, theirs = Pipe()
        with theirs:
            self._process = spawn(__name__, theirs.fileno(), environment, self._output)

    def call(self, function: Callable[..., T], *arguments: Any, seconds: float) -> T:
        self.send(function, *arguments)
        if not self.has_answered(seconds):
            raise ChildTimeout(f"no answer within {seconds:g} s")
        result: T = self.answer()
        return result

    def send(self, function: Callable[..., Any], *arguments: Any) -> None:
        with suppress(OSError):  # `answer` says how it died.
            self._pipe.send((function, arguments))

    def has_answered(self, seconds: float) -> bool:
        return self._pipe.poll(seconds)

    def answer(self) -> Any:
        try:
            result, error = self._pipe.recv()
        except (EOFError, OSError):
            cause = self._cause_of_death()
            raise (ChildStopped if self._process.returncode == -signal.SIGTERM else ChildError)(cause) from None
        if error:
            raise ChildError(error)
        return result

    def is_compiling(self) -> bool:
        with suppress(OSError):
            return Path(f"/proc/{self._process.pid}/comm").read_bytes().strip() == _COMPILING
        return False

    def freeze(self) -> None:
        _signal(self._process, signal.SIGSTOP)

    def thaw(self) -> None:
        _signal(self._process, signal.SIGCONT)

    def _cause_of_death(self) -> str:
        kill(self._process)
        code = self._process.returncode or 0
        how = f"was ended by a signal ({signal.strsignal(-code)})" if code < 0 else f"exited with status {code}"
        return f"the process {how}: {last_output(self._output)}".removesuffix(": ")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        kill(self._process, self._seconds_to_end)
        self._pipe.close()
        self._output.close()


def _serve(pipe: "Connection[Any, Any]") -> None:
    while True:
        try:
            function, arguments = pipe.recv()
            pipe.send((function(*arguments), None))
        except EOFError:
            return
        except Exception as error:
            pipe.send((None, str(error) if isinstance(error, PointError) else f"{type(error).__name__}: {error}"))


if __name__ == "__main__":
    _serve(Connection(adopt()))
