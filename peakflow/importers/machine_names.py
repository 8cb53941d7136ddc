"""Guesses a machine's name from the path of a file that names none, so that two machines never share one."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from functools import lru_cache
from pathlib import PurePath

from peakflow.importers.words import is_anonymous, is_common, is_like_host

RANK = " rank "  # joins a guessed name and the number of a launcher's task

# Those further up say more about where a share is mounted.
_HIGHEST_FOLDER, _NEAREST_FOLDERS = 4, 2
_HOMES = ("home", "Users")  # The folders in these are named after people.
_COPY = re.compile(r"(?i)^copy of |( ?\([0-9]+\)|[ _.-]+(copy|old|bak|backup|orig)( [0-9]+)?|\.(log|txt|out)){1,4}$")


class MachineNames:
    """It is the file's name, unless a folder tells the file from others of that name."""

    def __init__(self, paths: Iterable[str], earlier: Iterable[tuple[str, str]]) -> None:
        """`earlier` are the files that the lake has, each with the name that was guessed for it."""
        self._rivals: dict[Hashable, set[str]] = defaultdict(set)
        self._earlier: dict[tuple[str, ...], str] = {}
        self._users: dict[tuple[str, str], set[tuple[str, ...]]] = defaultdict(set)
        paths, earlier = list(paths), list(earlier)
        self._side_by_side = _side_by_side([*paths, *(path for path, _ in earlier)])
        for path, name in earlier:
            place = self._place(path)
            self._earlier[place] = self._earlier[place[:2]] = name
            self._users[place[0], name].add(place[:2])
            self._add(place[:2])  # Another user may have mounted the same folder elsewhere.
        for path in paths:
            self._add(self._place(path))

    def of(self, path: str) -> str:
        stem, *folders = place = self._place(path)
        telling = [folder for folder, kind in _kinds(place) if len(self._rivals[kind]) > 1]
        name = self._earlier.get(place if folders[1:] and folders[1] in telling else place[:2])
        if name and len(self._users[stem, name]) == 1:
            return name  # Its series go on.
        if is_anonymous(stem):
            hosts = [folder for folder in PurePath(path).parent.parts[-2:] if is_like_host(folder)][-1:]
            return "/".join(folder for folder in reversed(folders) if folder in (*telling, *hosts)) or stem
        may_be_machine = is_like_host(stem) or is_common(stem) or not all(map(is_like_host, telling))
        return "/".join([*reversed(telling), stem] if may_be_machine or not telling else reversed(telling))

    def _place(self, path: str) -> tuple[str, ...]:
        return unclear if (unclear := _unclear_place(path)[:2]) in self._side_by_side else _place(path)

    def _add(self, place: tuple[str, ...]) -> None:
        for folder, kind in _kinds(place):
            self._rivals[kind].add(folder)


@lru_cache(maxsize=4096)
def _place(path: str) -> tuple[str, ...]:
    """The file's name, then the folders that may be named after a machine, the nearest first.

    A file that has a name of its own is most likely named after its machine, so only a host's name then counts.
    """
    stem, folders = PurePath(path).stem, reversed(PurePath(path).parent.parts[1:][-_HIGHEST_FOLDER:])
    may_name = (lambda folder: not is_common(folder)) if is_common(stem) else is_like_host
    return stem, *[folder for folder in folders if may_name(folder)][:_NEAREST_FOLDERS]


@lru_cache(maxsize=4096)
def _unclear_place(path: str) -> tuple[str, ...]:
    """For `ash/burnin.log`, where either word may be the machine: the file's name, the folder, and all above it."""
    stem, parts = PurePath(path).stem, PurePath(path).parent.parts
    if is_common(stem):
        return ()
    for index in reversed(range(1, len(parts))[-_HIGHEST_FOLDER:]):
        if not is_common(parts[index]):
            is_clear = is_like_host(parts[index]) or parts[index - 1] in _HOMES
            return () if is_clear else (stem, parts[index], *parts[:index])
    return ()


def _side_by_side(paths: Iterable[str]) -> set[tuple[str, ...]]:
    """The unclear places whose file has a namesake in a neighbouring folder. One that lies elsewhere may be a copy."""
    neighbours = defaultdict(set)
    for place in filter(None, map(_unclear_place, paths)):
        neighbours[place[0], *place[2:]].add(place[:2])
    return {place for places in neighbours.values() if len(places) > 1 for place in places}


def name_with_folder(path: str) -> str:
    """The name that the file gets if it has a namesake in a neighbouring folder. Empty if its name is clear."""
    return "/".join(reversed(_unclear_place(path)[:2]))


def _kinds(place: tuple[str, ...]) -> Iterator[tuple[str, Hashable]]:
    """Folders of one kind stand for different machines. Above `node1.log`, numbered ones must be numbered alike."""
    stem, *folders = place
    for depth, folder in enumerate(folders):
        is_numbered = is_like_host(stem) and is_like_host(folder)
        yield folder, (stem, *folders[:depth], re.sub(r"[0-9]+", "", folder) if is_numbered else "")


def namesakes(names: Iterable[tuple[str, str]]) -> Iterator[str]:
    """Of files with the names that they got, says which share one though their folders might be different machines."""
    files: dict[str, dict[str, str]] = defaultdict(dict)
    for path, name in names:
        if not is_common(folder := PurePath(path).parent.name):
            files[name].setdefault(folder, path)
    for name, by_folder in files.items():
        if len(by_folder) > 1:
            first, second, *_ = by_folder.values()
            yield f"{first} and {second} count as one machine, {name!r}: if they are two, give each its --machine"


def place_of(path: str) -> tuple[str, ...]:
    """What stays the same when the file's folder is moved or copied."""
    return _place(path)[:2]


@lru_cache(maxsize=4096)
def original(name: str) -> str:
    """Without what a copy adds to a file's name, as in `gpu01 (2)`, or in `gpu01.log` for a rotated `gpu01.log.1`."""
    return _COPY.sub("", name)
