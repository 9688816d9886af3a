"""Put each remedy to the policy, and say why one was applied and the others were not."""

from typing import NamedTuple, TypedDict

from unknot._interval import Interval
from unknot._labels import describe
from unknot.estimate import _policy
from unknot.estimate._estimation import Estimation
from unknot.estimate._ranges import guessed_gain
from unknot.evidence._moved_column import ColumnFault
from unknot.evidence._shift import Cause
from unknot.remedies._adapted import Predictor
from unknot.remedies._case import Case, Remedy
from unknot.remedies._class_mix import NEW_MIX
from unknot.remedies._proposals import REMEDIES, Candidate, propose

_NO_GAIN = Interval(0.0, 0.0, 0.0)


class RemedyRow(TypedDict):
    name: str
    predicted_gain: float | None
    """In accuracy, between ``low`` and ``high``. None if the remedy was not tried."""
    low: float | None
    high: float | None
    applied: bool
    reason: str


class Choice(NamedTuple):
    rows: list[RemedyRow]
    applied: Candidate | None = None
    gain: Interval = _NO_GAIN
    rivals: tuple[Predictor, ...] = ()


def choose(case: Case, estimation: Estimation, expect: Cause | None) -> Choice:
    evidence = case.evidence
    if evidence.unchecked:
        return _none("The labelled rows lack a class that the model finds.")
    if evidence.kind == "none":
        return _none("Nothing has shifted that it would mend.")
    if evidence.kind == "label":
        return _for_class_mix(case, estimation)

    policy, wanted = _policy.shipped(), [r for r in REMEDIES if expect in (None, r.cause)]
    candidates, declined = propose(case, wanted)
    gains = {c.remedy.name: policy.gain(numbers_for(c, estimation)) for c in candidates}
    merits = {name: policy.merit(gain.value, gain.low) for name, gain in gains.items()}
    best = max(candidates, key=lambda c: merits[c.remedy.name], default=None)
    # A user who knows that the measurement changed has ruled out the risk that the policy fears.
    if best and merits[best.remedy.name] <= 0 and expect != "measurement":
        best = None

    def row_of(remedy: Remedy) -> RemedyRow:
        if (gain := gains.get(name := remedy.name)) is None:
            return row(name, declined.get(name, f"You expect the cause to be {expect}."))
        if best and best.remedy is remedy:
            return row(name, remedy.description, gain, applied=True)
        if merits[name] > 0:
            return row(name, "Another remedy is expected to do better.", gain)
        risk = (
            "The risk of a loss outweighs its gain." if gain.value > 0 else "No gain is expected."
        )
        return row(name, risk, gain)

    rivals = tuple(c.proposal.model for c in candidates if c is not best)
    gain = gains[best.remedy.name] if best else _NO_GAIN
    return Choice([row_of(remedy) for remedy in REMEDIES], best, gain, rivals)


def numbers_for(candidate: Candidate, estimation: Estimation) -> dict[str, float]:
    return estimation.numbers | candidate.signs | {f"is {candidate.remedy.name}": 1.0}


def _for_class_mix(case: Case, estimation: Estimation) -> Choice:
    """Each class looks as it did, so Bayes' rule holds, and its gain is a matter of statistics."""
    proposal, batch = NEW_MIX.propose(case), case.batch
    decisions = case.fit.model.decide_from(proposal.outputs)
    gain = guessed_gain(decisions, batch, estimation.guesser.guess(batch, each=case.guesses))
    rows = [
        row(remedy.name, remedy.description, gain, applied=True)
        if remedy is NEW_MIX
        else row(remedy.name, "Only the class mix has changed.")
        for remedy in REMEDIES
    ]
    return Choice(rows, Candidate(NEW_MIX, proposal, decisions, {}), gain)


def _none(reason: str) -> Choice:
    return Choice([row(remedy.name, reason) for remedy in REMEDIES])


def repair_rows(
    faults: list[ColumnFault], mended: dict[str, str], gain: Interval
) -> list[RemedyRow]:
    done = (
        f"{what.capitalize()} in the rows that show a fault: {describe(names, 4)}."
        for what in ("repaired", "left out")
        if (names := [name for name in mended if mended[name] == what])
    )
    rows = [row("repair", " ".join(done), gain, applied=True)] if mended else []
    if left := [f.name for f in faults if f.name not in mended and not f.is_certain]:
        reason = (
            f"{describe(left, 4)} may really have changed. If not, confirm the fault with repair=."
        )
        rows.append(row("repair of a suspected fault", reason))
    return rows


def row(name: str, reason: str, gain: Interval | None = None, applied: bool = False) -> RemedyRow:
    value, low, high = (gain.value, gain.low, gain.high) if gain else (None, None, None)
    return RemedyRow(
        name=name, predicted_gain=value, low=low, high=high, applied=applied, reason=reason
    )
