"""What `peakflow health` answers, and how it reads."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum

from peakflow.display.labels import counted, printable
from peakflow.display.naming import grouped
from peakflow.display.numbers import format_value
from peakflow.display.tables import Format, format_rows
from peakflow.lake.schema import Row, Status

_LONGEST_REASON = 240
# By column, the points that may stand for it. The lowest value is shown.
_FIGURES = {
    "cores": ("compute.fp32",),
    "tensor": ("matrix.fp16",),
    "memory": ("memory.read",),
    "link": ("transfer.h2d", "transfer.d2h"),
    "burn": ("burn",),
}
_UNITS = {"cores": "gflops", "tensor": "gflops", "memory": "gb_s", "link": "gb_s", "burn": "gflops"}
COLUMNS = (
    "machine", "card", "device", "device_id", "pci_address", "serial", "verdict", "part", "reason", "action",
    "memory_tested_pct", *(f"{name}_{unit}" for name, unit in _UNITS.items()),
)  # fmt: skip


class Answer(StrEnum):
    """The gravest first."""

    BAD = "bad"
    UNKNOWN = "could not tell"
    HEALTHY = "healthy"

    @property
    def exit_status(self) -> int:
        return {Answer.HEALTHY: 0, Answer.BAD: 1, Answer.UNKNOWN: 3}[self]


@dataclass(frozen=True)
class Problem:
    answer: Answer
    reason: str
    device_id: str | None = None  # None stands for the node.
    part: str | None = None
    action: str = ""


@dataclass(frozen=True)
class Verdict:
    machine: str
    problems: list[Problem]
    rows: list[Row] = field(default_factory=list)  # the last measurement of each point
    numbers: dict[str, int] = field(default_factory=dict)  # of the cards, by id
    remarks: list[str] = field(default_factory=list)

    @property
    def answer(self) -> Answer:
        return self._sorted()[0].answer if self.problems else Answer.HEALTHY

    def _sorted(self) -> list[Problem]:
        return sorted(self.problems, key=lambda problem: list(Answer).index(problem.answer))

    def _cards(self) -> dict[str, list[Row]]:
        cards = grouped(self.rows, lambda row: str(row["device_id"]))
        return dict(sorted(cards.items(), key=lambda card: card[1][0]["pci_address"] or "~"))

    def _sentence(self, problem: Problem) -> str:
        if not problem.device_id:
            return problem.reason
        number, address = self.numbers.get(problem.device_id), self._cards()[problem.device_id][0]["pci_address"]
        card = "card" + f" {number}" * (number is not None) + f" ({address})" * bool(address)
        return f"{card}{f', {problem.part}' if problem.part else ''}: {problem.reason}"

    def headline(self) -> str:
        """One line with no quotes, for a scheduler's reason."""
        if not self.problems:
            return f"{self.answer}: {counted(len(self._cards()), 'card')} passed"
        first, *others = (one for one in self._sorted() if one.answer is self.answer)
        text = printable(" ".join(self._sentence(first).replace('"', "'").split()))
        text = text if len(text) <= _LONGEST_REASON else text[: _LONGEST_REASON - 3] + "..."
        return f"{self.answer}: {text}" + f" (and {len(others)} more)" * bool(others)

    def records(self) -> list[Row]:
        """One for each card, and one for each problem of the whole node."""
        blank = dict.fromkeys(COLUMNS) | {"machine": self.machine}
        records = [blank | _problem_columns([one]) for one in self._sorted() if not one.device_id]
        for id, rows in self._cards().items():
            record = blank | {name: rows[0].get(name) for name in ("device", "device_id", "pci_address", "serial")}
            record |= {"card": self.numbers.get(id)} | _problem_columns(
                [p for p in self._sorted() if p.device_id == id]
            )
            for row in rows:
                if row.get("tested_bytes") and row["status"] in (Status.OK, Status.WRONG):
                    record["memory_tested_pct"] = round(100 * row["tested_bytes"] / row["memory_bytes"], 1)
            records.append(record | {f"{name}_{_UNITS[name]}": _lowest(rows, name).get("value") for name in _FIGURES})
        return records

    def lines(self) -> Iterator[str]:
        yield self.headline()
        if cards := self._cards():
            names = [name for name in _FIGURES if any(_lowest(rows, name) for rows in cards.values())]
            table = [
                [record["card"], record["device"], record["verdict"], _percent(record["memory_tested_pct"])]
                + [_figure(_lowest(cards[record["device_id"]], name)) for name in names]
                for record in self.records()
                if record["device_id"]
            ]
            yield ""
            yield from format_rows(["card", "model", "verdict", "memory tested", *names], table, Format.TABLE)
        if len(self.problems) > 1 or any(problem.action for problem in self.problems):
            yield ""
            for problem in self._sorted():
                yield printable(f"{problem.answer}: {self._sentence(problem)}")
                yield from [f"  next: {problem.action}"] * bool(problem.action)


def _problem_columns(problems: list[Problem]) -> Row:
    if not problems:
        return {"verdict": Answer.HEALTHY.value}
    first, reason = problems[0], "; ".join(problem.reason for problem in problems)
    return {"verdict": first.answer.value, "part": first.part, "reason": reason, "action": first.action or None}


def _lowest(rows: list[Row], name: str) -> Row:
    measured = (row for row in rows if row["benchmark"] in _FIGURES[name] and row.get("value"))
    return min(measured, key=lambda row: row["value"], default={})


def _percent(share: float | None) -> str:
    return "" if share is None else f"{share:.1f}%"


def _figure(row: Row) -> str:
    if not row:
        return ""
    share = f" ({row['value'] / row['hardware_limit']:.0%})" if row.get("hardware_limit") else ""
    return f"{format_value(row['value'])} {row['unit']}{share}"
