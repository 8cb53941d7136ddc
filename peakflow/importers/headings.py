"""Finds the names that a loop over hosts prints above each one's output."""

import re

from peakflow.importers.words import is_anonymous, is_common, is_like_host

_BARE = "bare"  # the style of a name that stands alone, as `hostname` prints it
_SENTENCE = "after "

_ADDRESS = re.compile(r"(?:[0-9]{1,3}\.){3}[0-9]{1,3}")
_NAME = rf"(?:[A-Za-z][\w.-]*(?:\[[0-9,-]+\])?|{_ADDRESS.pattern})"
_STATED = re.compile(
    rf"(?i)\b(?:host ?(?:name)?|node ?(?:name)?|machine|server) ?[:=] ?(?P<stated>{_NAME})"
    rf"|^(?:\S+ )?\[?[\w.-]+@(?P<prompt>{_NAME})[: ]\S*[$#]"
    rf"|^(?:[$+]+ )?ssh (?:-\S+ )*(?:\w+@)?(?P<ssh>{_NAME})"
    rf"|^(?:Linux (?P<uname>{_NAME}) [0-9]|(?P<ansible>{_NAME}) \| (?:CHANGED|SUCCESS))"
)
_MENTIONED = re.compile(rf"(?i)\b(?:on|for|host|node|machine|server|testing|checking) (?!on |host |node )({_NAME})")
_COMMIT = re.compile(r"[0-9a-f]{7,}")
_LONGEST = 200


def heading(line: str) -> tuple[str, str] | None:
    """The line's style and the name in it. Headings of different styles may nest, such as hosts and tools."""
    if len(line) > _LONGEST:
        return None
    return _stated(line) or _set_off(line) or _in_sentence(line)


def is_weak(style: str) -> bool:
    """Whether such a line may be any program's message, unless there is one above each run."""
    return style == _BARE or style.startswith(_SENTENCE)


def _stated(line: str) -> tuple[str, str] | None:
    if (stated := _STATED.search(line)) and stated.lastgroup and not is_anonymous(name := stated[stated.lastgroup]):
        return stated.lastgroup, name.rstrip(".")
    hosts = [name for name in _MENTIONED.findall(line) if is_like_host(name)]
    return ("mentioned", hosts[0].rstrip(".")) if hosts else None


def _set_off(line: str) -> tuple[str, str] | None:
    """A name alone, or between marks such as `==`."""
    is_bare = re.fullmatch(rf"{_NAME}:?( \([0-9]+\))?", line)  # clush adds the number of hosts.
    if not is_bare and line[:1] not in "=-#*~[<>+_":
        return None
    names = [name for name in _names(line.strip("-_")) if _may_be_host(name)]
    if re.search(r"[0-9]:[0-9]{2}", line):  # A date has words of its own, in any language, such as a zone's.
        names = [name for name in names if is_like_host(name)]
    if len(names) != 1 or _COMMIT.fullmatch(names[0]):
        return None
    return _BARE if is_bare else line[0], re.sub(r"\.(log|txt|out)$", "", names[0])


def _in_sentence(line: str) -> tuple[str, str] | None:
    """Such as `Benchmarking gpu01`, `Testing ash...` or `gpu01` and a date. Its style is what precedes the name."""
    names = [name for name in _names(line) if is_like_host(name)]
    names = names or [name for name in _MENTIONED.findall(line.rstrip(".:")) if line.rstrip(".:").endswith(name)]
    if len(names) != 1 or (name := names[0]) != name.lower() or _COMMIT.fullmatch(name):
        return None
    before, _, after = line.partition(name)
    is_at_an_end = not before or not after.strip(".: ")
    return (_SENTENCE + before, name) if is_at_an_end and _may_be_host(name) and not before.endswith("/") else None


def _may_be_host(name: str) -> bool:
    return not is_common(name) or bool(_ADDRESS.fullmatch(name))


def _names(line: str) -> list[str]:
    return [name.rstrip(".-_") for name in re.findall(rf"(?<![\w.-]){_NAME}", line)]
