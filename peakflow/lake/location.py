"""Where a lake is, and the few file operations that it needs, on a folder or an fsspec URL."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from peakflow.errors import PeakflowError, UsageError
from peakflow.lake import used
from peakflow.lake.shell import INIT_FILE, init_script
from peakflow.lake.urls import refuse_secrets
from peakflow.system import folders, sharing
from peakflow.system.durable import write_whole


class File(NamedTuple):
    size: int
    version: object = None  # It changes when the file is written again.


@dataclass(frozen=True)
class Lake:
    url: str

    @classmethod
    def named(cls, name: str | os.PathLike[str] | None) -> Lake:
        """The lake of that name, else the one in `PEAKFLOW_LAKE`, else the user's own."""
        text = os.fspath(name or os.environ.get("PEAKFLOW_LAKE") or folders.default_lake())
        if not text.startswith("file:///"):  # which is a folder's path, and may hold anything
            refuse_secrets(text)
        text = text.removeprefix("file://")
        if "://" in text:
            return cls(text if text.endswith("://") else text.rstrip("/"))
        # Links stay unresolved: the spool must keep the path as given, since a link's target may change.
        path = str(folders.typed_path(text).absolute())
        if re.search(r"[\\\x00-\x1f\x7f-\x9f\ud800-\udfff]", path):
            raise UsageError(f"a lake's path must be UTF-8, without backslashes or control characters: {path!r}")
        return cls(path)

    @property
    def is_local(self) -> bool:
        return "://" not in self.url

    @property
    def is_s3(self) -> bool:
        return self.url.startswith(("s3://", "s3a://"))

    @property
    def is_default(self) -> bool:
        return self.url == str(folders.default_lake())

    @property
    def runs(self) -> str:
        return f"{self.url}/runs"

    def filesystem(self) -> Any:
        if self.is_s3:
            return self._s3().filesystem()
        import fsspec  # Slow to import, and a folder does without it.

        try:
            return fsspec.core.url_to_fs(self.url, use_listings_cache=False)[0]
        except (ImportError, ValueError) as error:
            raise UsageError(f"cannot open the lake {self.url}: {error}") from error

    def exists(self) -> bool:
        """A lake that is found once counts as used from then on."""
        with self._explaining("read"):
            if self.is_s3:
                is_there = bool(self._s3().has_files(self.runs))
            else:
                is_there = Path(self.runs).is_dir() if self.is_local else bool(self.filesystem().isdir(self.runs))
        if is_there:
            used.remember(self.url)
        return is_there

    def create(self) -> bool:
        """For a user who asks for it. Returns whether the lake is new."""
        if self.exists():
            return False
        with self._explaining("create"):
            if self.is_local:
                sharing.add_folders(folder := Path(self.url))
                sharing.add_folder(Path(self.runs), folder.stat())
            else:
                self.write("runs/.keep", b"")  # An object store has no empty folders.
        used.remember(self.url)
        self.write_init_file()
        return True

    def create_if_new(self) -> bool:
        """Like `create`, but a lake that was used before is more likely unmounted than gone, and is an error."""
        if self.exists():
            return False
        if used.was_used(self.url):
            raise PeakflowError(self.why_missing())
        return self.create()

    def why_missing(self) -> str:
        missing, create = f"there is no lake at {self.url} (it has no runs/ folder)", "peakflow create --lake"
        if used.was_used(self.url):
            anew = f"If it is gone for good, `{create} {shlex.quote(self.url)}` makes an empty one"
            return f"{missing}, but there was one: is it mounted? {anew}"
        return f"{missing}: check --lake or PEAKFLOW_LAKE, or make it with `{create} {shlex.quote(self.url)}`"

    def write_init_file(self) -> None:
        if self.read(INIT_FILE) != (script := init_script(self.url).encode()):
            self.write(INIT_FILE, script)

    def require_for_writing(self) -> None:
        """Only the default lake is created unasked, so that an unmounted share never becomes a local folder."""
        if self.is_default:
            self.create_if_new()
        elif not self.exists():
            raise PeakflowError(self.why_missing())

    def refuse_own_file(self, output: Path) -> None:
        own = (Path(self.url, name).resolve() for name in ("runs", "packs", "notes", INIT_FILE))
        if self.is_local and any(map(output.resolve().is_relative_to, own)):
            raise UsageError(f"--output {output} is among the lake's own files, which only peakflow may write")

    def read(self, name: str) -> bytes | None:
        url = f"{self.url}/{name}"
        with self._explaining("read"), suppress(FileNotFoundError):
            return Path(url).read_bytes() if self.is_local else bytes(self.filesystem().cat_file(url))
        return None

    def write(self, name: str, content: bytes) -> None:
        """Make the file appear whole or not at all. In a folder, whoever may read runs/ may read it."""
        url = f"{self.url}/{name}"
        with self._explaining("write to"):
            if self.is_local:
                self.add_folder(name.rpartition("/")[0])
                write_whole(Path(url), content, partial(sharing.share_like, model=Path(self.runs).stat()))
            elif self.is_s3:
                self._s3().write(url, content)
            else:
                filesystem, draft = self.filesystem(), f"{url}.{os.urandom(4).hex()}.tmp"
                filesystem.makedirs(url.rpartition("/")[0], exist_ok=True)
                filesystem.pipe_file(draft, content)
                filesystem.mv(draft, url)

    def add_folder(self, name: str) -> None:
        """In a local lake. Whoever may write to runs/ may write there."""
        folder, model = Path(self.url), Path(self.runs).stat()
        for part in Path(name).parts:
            sharing.add_folder(folder := folder / part, model)

    def remove(self, name: str) -> None:
        with self._explaining("write to"), suppress(FileNotFoundError):
            if self.is_local:
                Path(self.url, name).unlink()
            else:
                self.filesystem().rm_file(f"{self.url}/{name}")

    def files(self, folder: str) -> dict[str, File]:
        """What lies in a folder of the lake and in its subfolders, by name from the lake's root."""
        with self._explaining("read"):
            if self.is_local:
                return _walk(self.url, folder)
            found = self.filesystem().find(f"{self.url}/{folder}", detail=True)  # One listing, not one per month.
            root = self.filesystem()._strip_protocol(self.url)
        return {
            path.removeprefix(root).lstrip("/"): File(
                details["size"], str([details.get(key) for key in ("ETag", "mtime", "created")])
            )
            for path, details in found.items()
        }

    def download(self, targets: dict[str, Path]) -> None:
        with self._explaining("read"):
            if self.is_s3:
                self._s3().download(self.url, targets)
            else:
                for name, target in targets.items():
                    self.filesystem().get_file(f"{self.url}/{name}", str(target))

    def _s3(self) -> ModuleType:
        try:
            return import_module("peakflow.lake.s3")
        except ImportError as error:
            raise UsageError(f"the lake {self.url} needs s3fs: install peakflow with its `s3` extra") from error

    @contextmanager
    def _explaining(self, action: str) -> Iterator[None]:
        try:
            yield
        except (PeakflowError, MemoryError):
            raise
        except Exception as error:  # Each fsspec driver has exceptions of its own.
            if self.is_s3:  # Neither quoted nor chained: the server's or a library's message may repeat a key.
                raise PeakflowError(f"cannot {action} the lake {self.url}: {self._s3().why(error, self.url)}") from None
            raise PeakflowError(f"cannot {action} the lake {self.url}: {error}") from error


def _walk(root: str, folder: str, deeper: bool = True) -> dict[str, File]:
    found = {}
    with suppress(FileNotFoundError, NotADirectoryError), ExitStack() as stack:
        # By descriptor, which saves looking up the whole path for each of many thousand files.
        stack.callback(os.close, descriptor := os.open(f"{root}/{folder}", os.O_RDONLY | os.O_DIRECTORY))
        for entry in stack.enter_context(os.scandir(descriptor)):
            name = f"{folder}/{entry.name}"
            if not entry.is_dir():
                try:
                    status = entry.stat()
                    found[name] = File(status.st_size, status.st_ctime_ns)
                except FileNotFoundError:  # A draft that was renamed meanwhile, or a dead link.
                    found[name] = File(0)
            elif deeper:
                found |= _walk(root, name, deeper=False)
    return found
