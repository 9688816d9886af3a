"""Put each remedy to the policy, and say why one was applied and the others were not."""

from collections.abc import Callable
from typing import NamedTuple, TypedDict

import numpy as np

from unknot._interval import Interval
from unknot._labels import describe
from unknot.estimate import _policy
from unknot.estimate._estimation import Estimation
from unknot.estimate._ranges import guessed_gain
from unknot.evidence._moved_column import ColumnFault
from unknot.evidence._shift import Cause, Mending
from unknot.remedies._adapted import Predictor
from unknot.remedies._case import Case
from unknot.remedies._class_mix import NEW_MIX
from unknot.remedies._proposals import REMEDIES, Candidate, propose

NO_GAIN = Interval(0.0, 0.0, 0.0)


class RemedyRow(TypedDict):
    name: str
    predicted_gain: float | None
    """In accuracy, between ``low`` and ``high``. None if the remedy was not tried."""
    low: float | None
    high: float | None
    applied: bool
    reason: str


class TrackRecord(NamedTuple):
    """What a remedy truly gained on each source that was left out: in all, and per changed row."""

    gains: list[float]
    rates: list[float]


class Choice(NamedTuple):
    rows: list[RemedyRow]
    applied: Candidate | None = None
    gain: Interval = NO_GAIN
    rivals: tuple[Predictor, ...] = ()


def choose(
    case: Case,
    estimation: Estimation,
    expect: Cause | None,
    record_of: Callable[[str], TrackRecord],
) -> Choice:
    evidence = case.evidence
    if evidence.unchecked:
        return _none("The labelled rows lack a class that the model finds.")
    if evidence.kind == "none":
        return _none("Nothing has shifted that it would mend.")
    if evidence.kind == "label":
        return _for_class_mix(case, estimation)

    candidates, declined = propose(case, [r for r in REMEDIES if expect in (None, r.cause)])
    otherwise = f"You expect the cause to be {expect}."
    rows = {r.name: row(r.name, declined.get(r.name, otherwise)) for r in REMEDIES}
    if not candidates:
        return Choice([*rows.values()])
    each = [numbers_for(candidate, estimation) for candidate in candidates]
    records, policy = (
        {c.remedy.name: record_of(c.remedy.name) for c in candidates},
        _policy.shipped(),
    )
    rated = (
        policy.gains(own, record.rates) for own, record in zip(each, records.values(), strict=True)
    )
    found = _policy.Gains(*np.transpose([*rated]))
    gains = [Interval(*ends) for ends in np.transpose(found[:3]).tolist()]
    # A user who knows that the measurement changed has ruled out the risk that the policy fears.
    best = int(np.argmax(found.value if expect == "measurement" else found.merit))
    applied = candidates[best] if found.merit[best] > 0 or expect == "measurement" else None

    for candidate, own, gain, merit in zip(candidates, each, gains, found.merit, strict=True):
        name, is_applied = candidate.remedy.name, candidate is applied
        reason = candidate.remedy.description if is_applied else _why_not(own, gain, merit)
        if records[name].gains and abs(record := np.mean(records[name].gains)) >= 0.005:
            verb = "gained" if record > 0 else "lost"
            reason += f" On sources that were left out, it {verb} {100 * abs(record):.1f} points."
        rows[name] = row(name, reason, gain, is_applied)
    rivals = tuple(c.proposal.model for c in candidates if c is not applied)
    return Choice([*rows.values()], applied, gains[best] if applied else NO_GAIN, rivals)


def _why_not(numbers: dict[str, float], gain: Interval, merit: float) -> str:
    if merit > 0:
        return "Another remedy is expected to do better."
    if gain.value <= _policy.LEAST_GAIN:
        return "No gain is expected."
    objections = (reason for reason, holds in _policy.objections(numbers).items() if holds)
    return next(objections, "The risk of a loss outweighs its gain.")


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
    faults: list[ColumnFault], mended: dict[str, Mending], gain: Interval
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
