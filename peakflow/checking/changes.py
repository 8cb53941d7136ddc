"""The steps that are no trouble: gains, losses that are over, and those that the verdicts do not bear out."""

from collections.abc import Iterator, Sequence

from peakflow.checking import causes
from peakflow.checking.events import Event
from peakflow.checking.explaining import Explainer
from peakflow.checking.findings import Finding, Kind, State, measures
from peakflow.checking.history import DAY, moment
from peakflow.checking.present import Present
from peakflow.checking.statistics.losses import Shape
from peakflow.checking.verdicts import Verdict
from peakflow.checking.wording import slower
from peakflow.display.labels import counted
from peakflow.display.naming import grouped

_NEW_METHOD = "it may be the method's doing; compare the card with a peer under the same method"


def change_findings(present: Present, verdicts: Sequence[Verdict], explainer: Explainer) -> Iterator[Finding]:
    history, levels = present.history, present.levels
    parts, benchmarks, series = map(history.column, ("card_part", "benchmark", "series"))
    is_dropped = history.column("is_dropped")
    slow = {at for verdict in verdicts if verdict.shape > Shape.UNCONFIRMED for at in verdict.members.tolist()}

    def state_of(event: Event) -> State:
        if not event.fell:
            return State.IMPROVED
        if levels[event.position] > event.change.before + event.step / 2:
            return State.RECOVERED
        return State.PAST if is_dropped[event.position] else State.UNCONFIRMED

    events = [*(event for at in sorted(present.events) for event in present.events[at]), *present.method_falls]
    events = [event for event in events if event.position not in slow and present.is_judged[event.position]]
    occasions = grouped(events, lambda event: (parts[event.position], state_of(event), event.at // DAY)).values()
    typical = [sorted(alike, key=lambda event: (event.step, event.position))[len(alike) // 2] for alike in occasions]
    contexts = history.contexts(span for event in typical for span in (event.before, event.after))
    for event, alike, row in zip(typical, occasions, history.rows([event.position for event in typical]), strict=True):
        explanation = explainer.step(event, row, contexts[event.before], contexts[event.after])
        figures = measures(event.change.before, event.change.after, row["sign"])
        state, is_wide = state_of(event), len({benchmarks[one.position] for one in alike}) > 1
        claim = slower(row, is_wide, figures["change_pct"], is_over=state is State.RECOVERED)
        action = "" if state is not State.UNCONFIRMED else "measure again"
        is_methods = contexts[event.before]["method"][0] != contexts[event.after]["method"][0]
        yield Finding(
            kind=Kind.CHANGE,
            **history.naming(row),
            **figures,
            claim=claim + (" for a time" if state is State.RECOVERED else " than before"),
            all_series=tuple(sorted({series[one.position] for one in alike})),
            since=moment(event.at),
            seen_at=moment(present.last[event.position]),
            cause=causes.in_words(explanation.causes, "")["cause"],
            action=_NEW_METHOD if action and is_methods else action,
            shared_cause=explanation.shared,
            evidence=", ".join(filter(None, [counted(event.change.runs, "run"), *explanation.evidence])),
            runs=event.change.runs,
            is_drift=event.change.is_drift,
            is_whole_part=is_wide,
            state=state,
        )
