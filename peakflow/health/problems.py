"""Decides from one measurement of a node, or two, what is wrong with each card and how sure that is."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from peakflow.checking.findings import UNKNOWN_CAUSE, Finding, Kind
from peakflow.checking.parts import part_named
from peakflow.checking.signs import RETURN
from peakflow.checking.wording import figures
from peakflow.devices.discovery import Inventory
from peakflow.errors import first_line
from peakflow.health.verdict import Answer, Problem
from peakflow.lake.schema import DISCOVERY_BENCHMARK, TROUBLE, Row, Status

BURN = "burn"
_MAY_BE_OURS = re.compile(r"^implausible|out of memory|MemoryError|ALLOCATION_FAILURE|host memory, and|no free memory")
_NOT_THE_CARDS_DOING = (Status.BUSY, Status.DISTURBED, Status.INTERRUPTED)


@dataclass(frozen=True)
class Round:
    rows: list[Row]
    findings: list[Finding]

    def suspects(self) -> set[str]:
        """The cards to measure again, since a slow or failed point may be chance."""
        failing = {row["device_id"] for row in self.rows if _has_failed(row) and row["benchmark"] != BURN}
        doubtful = {one.device_id for one in self.findings if not _is_proof(one)} | failing
        return doubtful - {one.device_id for one in self.findings if _is_proof(one)}


def _has_failed(row: Row) -> bool:
    return row["status"] in TROUBLE and row["status"] not in _NOT_THE_CARDS_DOING


def _is_proof(finding: Finding) -> bool:
    """A burn is thousands of measurements already, and would take too long again."""
    is_seen = finding.kind is Kind.HARDWARE or finding.status == Status.WRONG
    return is_seen or finding.benchmark in (BURN, DISCOVERY_BENCHMARK)


def _subject(finding: Finding) -> tuple[object, ...]:
    return finding.device_id, finding.kind.family, finding.part, finding.status


def problems(inventory: Inventory, first: Round, second: Round | None, has_neighbours: bool) -> list[Problem]:
    """The second round has the first one's rows too, but for the points that were measured again."""
    found = [*_of_the_node(inventory), *_of_findings(inventory, first, second, has_neighbours)]
    for problem in _gaps(inventory, (second or first).rows):
        if all(problem.device_id != other.device_id for other in found):
            found.append(problem)
    return found


def _gaps(inventory: Inventory, rows: list[Row]) -> Iterator[Problem]:
    """What was not tested, so that no card passes without it."""
    for row in rows:
        if row["status"] in TROUBLE or (row["benchmark"], row["status"]) == (BURN, Status.UNSUPPORTED):
            point = f"{row['benchmark']} {row['status']}: " * (row["status"] not in _NOT_THE_CARDS_DOING)
            yield Problem(Answer.UNKNOWN, point + first_line(row["reason"]), row["device_id"])
    counted = {row["device_id"] for row in rows if row.get("counters_added") is not None}
    for device in inventory.devices:
        if device.board.uuid and device.device_id not in counted:
            yield Problem(Answer.UNKNOWN, "its error counters could not be read", device.device_id)


def _of_the_node(inventory: Inventory) -> Iterator[Problem]:
    for gpu in inventory.dead:
        yield Problem(Answer.BAD if gpu.is_broken else Answer.UNKNOWN, gpu.reason, gpu.device_id)
    if inventory.shortfall:
        is_ours = sum(not gpu.is_broken for gpu in inventory.dead) >= inventory.lacking
        is_ours |= any(device.board.mig for device in inventory.devices)  # CUDA shows one instance of a card
        yield Problem(Answer.UNKNOWN if is_ours else Answer.BAD, inventory.shortfall)


def _of_findings(inventory: Inventory, first: Round, second: Round | None, has_neighbours: bool) -> Iterator[Problem]:
    before, after = ({_subject(one): one for one in round.findings} for round in (first, second or first))
    suspects = first.suspects()
    unfinished = {
        (row["device_id"], row["benchmark"]) for row in (second or first).rows if row["status"] in _NOT_THE_CARDS_DOING
    }
    for subject, finding in sorted((before | after).items(), key=lambda pair: _gravity(pair[1])):
        is_twice = bool(second) and subject in before and subject in after
        is_open_question = not second or (finding.device_id, finding.benchmark) in unfinished
        if finding.benchmark == DISCOVERY_BENCHMARK or not (_is_proof(finding) or finding.device_id in suspects):
            continue
        if finding.kind is Kind.FAILURE and _MAY_BE_OURS.search(finding.cause):
            continue  # If it happened again, its row gives "could not tell".
        if finding.part == "link" and finding.kind.family == "slow" and has_neighbours and is_twice:
            is_downgraded = _is_downgraded(inventory, finding, first.rows)
            yield _problem(finding, is_downgraded, "" if is_downgraded else "other cards' jobs may be using the link")
        elif _is_proof(finding) or is_twice or (finding.status == Status.TIMEOUT and is_open_question):
            yield _problem(finding, is_sure=True)
        elif subject in after or is_open_question or finding.status == Status.TIMEOUT:
            yield _problem(finding, is_sure=False, doubt="this was seen only once")


def _gravity(finding: Finding) -> tuple[object, ...]:
    return finding.action != RETURN, finding.status != Status.WRONG, not _is_proof(finding), finding.pci_address or ""


def _is_downgraded(inventory: Inventory, finding: Finding, rows: list[Row]) -> bool:
    most = next(one.board.max_pcie_generation for one in inventory.devices if one.device_id == finding.device_id)
    own = (row for row in rows if (row["device_id"], row["benchmark"]) == (finding.device_id, finding.benchmark))
    return any((row.get("pcie_generation") or most or 0) < (most or 0) for row in own)


def _problem(finding: Finding, is_sure: bool, doubt: str = "") -> Problem:
    details = [finding.claim]
    action = finding.action
    if finding.kind.family == "slow":
        details = [f"{finding.claim}, {figures(finding)}", finding.cause * (finding.cause != UNKNOWN_CAUSE)]
        action = finding.action if finding.is_trouble else part_named(finding.part or "").action
    elif finding.kind is Kind.FAILURE:
        details = [f"{finding.claim}: {finding.cause.removeprefix(f'{finding.status}: ')}"]
    reason = "; ".join(filter(None, [*details, doubt]))
    return Problem(Answer.BAD if is_sure else Answer.UNKNOWN, reason, finding.device_id, finding.part, action * is_sure)
