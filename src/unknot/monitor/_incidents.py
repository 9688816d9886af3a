"""The alerts of a whole history: what, since when, how sure, the likely cause, and what to do."""

import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from unknot._errors import UnknotWarning
from unknot._interval import Interval, fraction
from unknot._typing import Array, Floats
from unknot.estimate._alerts import Incident, Rule
from unknot.estimate._ranges import Z, wilson
from unknot.monitor._breaks import Break, Symptom
from unknot.monitor._detection import Episode, Fall, runs
from unknot.monitor._figures import Figures
from unknot.monitor._review import Review
from unknot.monitor._segments import FEWEST_IN_SEGMENT
from unknot.outcomes._metrics import METRICS
from unknot.report import ERROR_NAMES, METRIC_NAMES, amount, amounts, percent, span

_MEND = "Fix it where the data is made. If the change is real, retrain and renew the reference."
_BREAKS = {
    Break.MISSING: (
        "is empty in {share} of the rows, against {usual} in the reference",
        "A join or a source upstream has failed.",
        _MEND,
    ),
    Break.STUCK: (
        "has one value in {share} of the rows, which at most {usual} had in the reference",
        "A default has taken the place of the real values.",
        f"{_MEND} If it has one value a period by nature, do not watch it.",
    ),
    Break.RESCALED: ("is about {detail} times what it was", "Its unit has changed.", _MEND),
    Break.UNSEEN: (
        "has values that the reference hardly had in {share} of the rows",
        "Its unit or its coding has changed.",
        _MEND,
    ),
    Break.UNPAIRED: (
        "no longer follows the features in about {share} of the rows",
        "Scores are joined to the wrong rows, or come from another model.",
        "Check that join, and the model's version.",
    ),
    Break.REVERSED: (
        "follows the features the opposite way",
        "The other class's score is logged.",
        "Check which output of the model is logged.",
    ),
}
_STUCK_SCORE = "The model does not run, and a fallback is logged.", "Check the model's service."
_CALENDAR = re.compile(
    r"(?i)(?!.*per[_ .])(.*[_ .])?"
    r"((week)?day|week|month|quarter|year|season|hour|holiday|dow)([_ .]?(of.*|num(ber)?|name))?"
)
_EVENT_PART = 0.1
"""Of a drop's part. A break shows so plainly that a higher bar hardly delays it."""
_FEWEST_VALUES, _NOTABLY_WIDER, _MOST_OF_IT = 3, 1.5, 0.5


@dataclass(frozen=True, eq=False)
class Incidents:
    """The rules share ``false_alarms``. A rule's part goes half to all the rows and half to the
    segments, or evenly to the scores and the ``columns``."""

    review: Review
    rules: Sequence[Rule]
    false_alarms: float
    columns: Sequence[str]

    def found(self) -> list[Incident]:
        """The oldest first."""
        if not len(self.review.history) or not self.rules:
            return []
        rate = self.false_alarms / sum(1 if rule.sign else _EVENT_PART for rule in self.rules)
        broken = (rule for rule in self.rules if rule.metric == "broken")
        found = [one for rule in broken for one in self._breaks(rule, _EVENT_PART * rate)]
        for rule in (rule for rule in self.rules if rule.metric == "new_class"):
            found += self._new_classes(rule, _EVENT_PART * rate)
        breaks = list(found)
        for rule in (rule for rule in self.rules if rule.sign):
            tested = np.flatnonzero(self.review.sizes[1:] >= FEWEST_IN_SEGMENT) + 1
            found += self._falls(rule, 0, rate / 2 if len(tested) else rate, breaks)
            for segment in tested.tolist():
                found += self._falls(rule, segment, rate / 2 / len(tested), breaks)
        return sorted(found, key=lambda one: one.span.start)

    def _incident(self, rule: Rule, run: Episode, rate: float, **fields: Any) -> Incident:
        names = self.review.history.names
        return Incident(
            rule=rule.text,
            metric=rule.metric,
            since=names[run.since],
            fired=names[run.fired],
            cleared=names[run.cleared] if run.cleared < len(names) else None,
            chance=float(self.false_alarms * np.exp(-run.evidence - np.log(rate))),
            span=range(run.fired, run.cleared),
            **fields,
        )

    def _breaks(self, rule: Rule, rate: float) -> Iterator[Incident]:
        signs, rate = self.review.history.signs[:, :-1], rate / (1 + len(self.columns))
        found: list[Incident] = []
        # The scores come last, since a broken column often disturbs them too.
        for at in np.flatnonzero(signs[..., 0].max(axis=0) > 0)[::-1].tolist():
            column = [None, *self.columns][at]
            for run in runs(_unless_by_nature(signs[:, at], column), -np.log(rate)):
                sign = Symptom(*signs[run.peak, at].tolist())
                starts = [one.span.start for one in found if one.span.stop >= run.cleared]
                if column is None and any(abs(start - run.fired) <= 1 for start in starts):
                    continue
                what, cause, advice = _BREAKS[Break(int(sign.kind))]
                if sign.kind == Break.STUCK and column is None:
                    cause, advice = _STUCK_SCORE
                shown = {"share": percent(sign.share), "usual": percent(sign.usual)}
                what = what.format(**shown, detail=f"{float(f'{sign.detail:.2g}'):g}")
                one = self._incident(
                    rule,
                    run,
                    rate,
                    **vars(fraction(sign.share)),
                    limit=sign.usual,
                    whole_range=True,
                    column=column,
                    basis="rows",
                    finding=f"{'The score' if column is None else repr(column)} {what}",
                    cause=cause,
                    advice=advice,
                )
                found.append(one)
        return reversed(found)

    def _new_classes(self, rule: Rule, rate: float) -> Iterator[Incident]:
        evidence, kinds, shares, *_ = self.review.history.signs[:, -1].T.astype(float)
        # Either sum may fire on a sound period, so each has half of the rate.
        by_labels, rate = evidence * (kinds == Break.NEW_LABEL), rate / 2
        for run, has_labels in _merged(by_labels, evidence, -np.log(rate)):
            share, verb = shares[run.peak], "are" if has_labels else "seem to be"
            yield self._incident(
                rule,
                run,
                rate,
                **vars(fraction(share)),
                limit=0.0,
                whole_range=has_labels,
                basis="labels" if has_labels else "estimate",
                finding=f"About {percent(share)} of the rows {verb}"
                " of a class that the reference lacks",
                cause="A new kind of row has appeared, or a label is spelt in a new way."
                if has_labels
                else "A new kind of row has appeared.",
                advice="If it is real, retrain with it, and renew the reference."
                if has_labels
                else "Look at the rows with the highest novelty, and label some.",
            )

    def _falls(
        self, rule: Rule, segment: int, rate: float, breaks: list[Incident]
    ) -> Iterator[Incident]:
        review, is_share = self.review, rule.metric in METRICS
        at = segment, review.metrics.index(rule.metric)
        usual = Figures(*(field[at] for field in review.usual))
        before, shown = float(usual.measured), percent if is_share else amount
        size = rule.limit * (before if rule.is_relative else 1)
        fall = Fall.against(usual, size, 1 if rule.sign == "drops" else -1, is_share, rate)
        if not segment:
            _warn_if_blunt(rule, fall, before)
        if np.isnan(fall.limit):
            return
        own = Figures(*(field[:, *at] for field in review.figures))
        is_measured = review.best.is_measured[:, *at]
        by_labels = fall.of_labels(own)
        by_either = np.where(
            is_measured, by_labels, fall.of_estimates(own, review.best.gap[:, *at])
        )
        for run, has_labels in _merged(by_labels, by_either, -np.log(rate)):
            is_over = run.cleared < len(is_measured) or not has_labels
            periods = np.arange(run.since, run.peak + 1 if is_over else run.cleared)
            if has_labels:
                periods = periods[~np.isnan(own.measured[periods])]
                figure = _pooled(own, periods, is_share)
            else:
                figure = Interval(*(float(end[run.peak, *at]) for end in review.best[:3]))
            told = f"{percent(figure.value)} ({span(figure)})" if is_share else amounts(figure)
            count = review.rows[periods, segment, 1].sum()
            harms = (before - review.best[0][periods, *at]) * (1 if rule.sign == "drops" else -1)
            harms = np.nan_to_num(harms).clip(0) * review.rows[periods, segment, 0] + 1e-300
            cause, advice = self._explained(harms, periods, at, has_labels, breaks)
            yield self._incident(
                rule,
                run,
                rate,
                **vars(figure),
                limit=fall.limit,
                whole_range=has_labels,
                segment=review.names[segment] if segment else None,
                basis="labels" if has_labels else "estimate",
                finding=f"{(METRIC_NAMES | ERROR_NAMES)[rule.metric]} is {told} "
                + (f"by {count:,} labels" if has_labels else "by estimate")
                + f", against {shown(before)} in the reference",
                cause=cause,
                advice=advice,
            )

    def _explained(
        self,
        harms: Floats,
        periods: Array,
        at: tuple[int, int],
        is_sure: bool,
        breaks: list[Incident],
    ) -> tuple[str, str]:
        """Each period counts by its part in the fall, so that sound ones do not dilute a cause."""
        review, (segment, metric) = self.review, at
        for other in breaks:
            if np.average(np.isin(periods, other.span), weights=harms) >= _MOST_OF_IT:
                return f"{other.finding}.", other.advice
        causes = [review.history.causes[period] for period in periods]
        is_known = np.average(np.array(causes) != "", weights=harms) >= _MOST_OF_IT
        cause = [*filter(None, causes)][-1] if is_known else ""
        advice = "If that is here to stay, retrain on recent rows."
        if not cause:
            cause = "The rows look as they did, so like rows now have other outcomes."
            advice = "Check how the outcomes are recorded. If they are right, retrain."
        if not is_sure:
            advice = "Confirm it with labels, on rows that pick chooses."
        if not segment and review.segments:
            parts, weights = review.shares(periods)[:, metric], review.usual.weight[:, metric]
            parts, weights = np.nan_to_num(parts / parts[0]), np.nan_to_num(weights / weights[0])
            if (parts - weights)[top := (parts - weights).argmax()] > _MOST_OF_IT / 2:
                cause += f" {review.names[top]} makes {percent(min(parts[top], 1))} of the change."
        return cause, advice


def _merged(by_labels: Floats, by_either: Floats, bar: float) -> list[tuple[Episode, bool]]:
    """Estimates may raise an alert, but only labels can clear one that labels raised."""
    merged = [(run, True) for run in runs(by_labels, bar)]
    for run in runs(by_either, bar):
        met = [
            (at, own)
            for at, (own, _) in enumerate(merged)
            if own.fired < run.cleared and run.fired < own.cleared
        ]
        if not met:
            merged.append((run, False))
            continue
        (first, own), (last, _) = met[0], met[-1]
        merged[first] = (
            own._replace(since=min(own.since, run.since), fired=min(own.fired, run.fired)),
            True,
        )
        own = merged[last][0]
        merged[last] = own._replace(cleared=max(own.cleared, run.cleared)), True
    return merged


def _pooled(figures: Figures, periods: Array, is_share: bool) -> Interval:
    information = figures.information[periods]
    weights = information if is_share else figures.weight[periods]
    value = float(np.average(figures.measured[periods], weights=weights))
    if is_share:
        step = 1 / information.sum()
        return fraction(value, *wilson(value, value * (1 - value) * step, step))
    reach = float(Z * np.sqrt(np.sum(weights**2 / information)) / weights.sum())
    return Interval(value, value - reach, value + reach)


def _unless_by_nature(signs: Floats, column: str | None) -> Floats:
    """A night has one month, and one day's weather. Such a column is seldom sound in any period,
    and has a calendar's name, or moves from one value to another."""
    evidence, kinds, *_, values = signs.T
    is_odd = (kinds != Break.NONE) & (kinds != Break.MISSING)
    is_usual = 2 * np.cumsum(is_odd) > np.arange(len(signs))
    if column is None or not _CALENDAR.fullmatch(column):
        moves = len({*values[kinds == Break.STUCK]}) >= _FEWEST_VALUES
        is_usual &= moves and np.mean(kinds == Break.STUCK) > 0.5
    return np.where(is_odd & is_usual, -np.inf, evidence.astype(float))


def _warn_if_blunt(rule: Rule, fall: Fall, before: float) -> None:
    problem = None
    if np.isnan(fall.limit) or (fall.is_share and fall.limit <= 0):
        problem = f"can never fire: the reference's {rule.metric} is too low, or too uncertain"
    elif (reach := abs(before - fall.limit)) > _NOTABLY_WIDER * fall.size:
        problem = (
            f"needs a change of {reach:.2g}, since the reference has too few rows to show less"
        )
    if problem:
        warnings.warn(f"The alert {rule.text!r} {problem}.", UnknotWarning, stacklevel=2)
