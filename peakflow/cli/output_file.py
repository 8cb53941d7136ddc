"""The file that `--output` names."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from peakflow.errors import UsageError
from peakflow.system.scratch import scratch_path
from peakflow.system.signals import on_stop


@contextmanager
def replacing(output: Path) -> Iterator[Path]:
    """A command that fails leaves no half of a file, and keeps the one that was there."""
    try:
        if output.exists() and not output.is_file():  # Such as a pipe, which must not be replaced.
            yield output
            return
        target = output.resolve()
        draft = scratch_path(target.parent)
        with on_stop(partial(_remove_and_exit, draft)):
            draft.touch()  # fails now, not after the work
            draft.unlink()  # so that a kill during the work leaves nothing
            try:
                yield draft
                with suppress(OSError):  # There may be no earlier file, and some shares have no modes.
                    shutil.copymode(target, draft)
                draft.replace(target)
            finally:
                draft.unlink(missing_ok=True)
    except OSError as error:
        raise UsageError(f"cannot write {output}: {error.strerror}") from error


def _remove_and_exit(draft: Path, signal_number: int) -> None:
    with suppress(OSError):
        draft.unlink()
    os._exit(128 + signal_number)
