"""Finds the names that a loop over hosts prints above each one's output."""

import re

from peakflow.importers.words import is_anonymous, is_common, is_like_host

BARE = "bare"  # the style of a name that stands alone, as `hostname` prints it

_NAME = r"[A-Za-z][\w.-]*(?:\[[0-9,-]+\])?"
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
    if (stated := _STATED.search(line)) and stated.lastgroup and not is_anonymous(name := stated[stated.lastgroup]):
        return stated.lastgroup, name.rstrip(".")
    if hosts := [name for name in _MENTIONED.findall(line) if is_like_host(name)]:
        return "mentioned", hosts[0].rstrip(".")
    is_bare = re.fullmatch(rf"{_NAME}:?", line)
    if is_bare or line[:1] in "=-#*~[<>+_":
        names = [name for name in re.findall(rf"(?<![\w.-]){_NAME}", line.strip("-_")) if not is_common(name)]
        if re.search(r"[0-9]:[0-9]{2}", line):  # A date has words of its own, in any language, such as a zone's.
            names = [name for name in names if is_like_host(name)]
        if len(names) == 1 and not _COMMIT.fullmatch(names[0]):
            return BARE if is_bare else line[0], names[0].rstrip(".-_")
    return None
