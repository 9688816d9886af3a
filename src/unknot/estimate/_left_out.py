"""Leave each source out in turn, or go forward in time, and score what the model says of it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from unknot._errors import InputError
from unknot._typing import Floats, Ints, totals
from unknot.bounds._gradual import gradual_shift
from unknot.data._sampling import rows_of_each, sample_rows
from unknot.evidence._evidence import Evidence
from unknot.evidence._histograms import le_cam
from unknot.evidence._sources import Source, Sources
from unknot.learners._bins import N_BINS
from unknot.learners._reference import Reference
from unknot.outcomes._batch import Batch
from unknot.outcomes._classes import Classes

FEWEST_ROWS = 30
"""A source with fewer shows too little to rehearse on."""
_FOLDS, _REHEARSALS, _REHEARSED_ROWS = 4, 3, 700
_MOST_COUPLED, _ROWS_OF_PERIOD = 12, 200


class Fold(NamedTuple):
    """Rows to learn from, and the sources that are then scored. The first is the largest."""

    rest: Ints
    sources: list[int]


@dataclass(frozen=True, eq=False)
class LeftOutFolds:
    """``order`` has the sources from the earliest on, if they are periods."""

    domains: Ints
    folds: list[Fold]
    order: Ints | None

    @classmethod
    def of(cls, domains: Ints, strata: Ints, times: Floats | None) -> Self:
        sizes, order = np.bincount(domains), None if times is None else _in_order(domains, times)
        if order is None:
            largest = np.argsort(-sizes, kind="stable")
            parts: list[Ints] = [largest[turn::_FOLDS] for turn in range(min(_FOLDS, len(sizes)))]
            rests = [~np.isin(domains, part) for part in parts]
        else:
            # The latest comes first, since it is the most like what follows.
            parts = np.array_split(order[1:], max(min(_FOLDS, len(order) - 1), 1))[::-1]
            places = np.argsort(order)
            rests = [places[domains] < places[part].min(initial=len(order)) for part in parts]
            parts = [part[np.argsort(-sizes[part], kind="stable")] for part in parts]
        folds = [
            Fold(np.flatnonzero(rest), part.tolist())
            for rest, part in zip(rests, parts, strict=True)
            if len(part) and rest.sum() >= FEWEST_ROWS and len(np.unique(strata[rest])) > 1
        ]
        return cls(domains, folds, order)

    def rehearsals(self, seed: int) -> dict[int, Ints]:
        """For a few of the folds, some rows of one source, which stand in for a target."""
        rng, found = np.random.default_rng(seed), dict[int, Ints]()
        for turn, fold in enumerate(self.folds):
            rows = np.flatnonzero(self.domains == fold.sources[0])
            if len(rows) >= FEWEST_ROWS and len(found) < _REHEARSALS:
                found[turn] = np.sort(rng.permutation(rows)[:_REHEARSED_ROWS])
        return found


def _in_order(domains: Ints, times: Floats) -> Ints | None:
    """None if the sources overlap in time, as sites do."""
    starts, ends = np.transpose([np.quantile(times[r], [0.1, 0.9]) for r in rows_of_each(domains)])
    order = np.lexsort((ends, starts))
    is_ordered = (ends[order][:-1] <= starts[order][1:]).all() and ends.max() > starts.min()
    return order if is_ordered else None


def scored_sources(
    reference: Reference,
    plan: LeftOutFolds,
    left_out: dict[int, Batch],
    names: Sequence[Any],
    sizes: Ints,
) -> Sources:
    """``left_out`` has, for some sources, what a model that did not see them says of their rows."""
    own, domains, truth, outcome = reference.batch, plan.domains, reference.truth, reference.outcome
    weights, each = totals(domains, own.weights) / own.weights.sum(), []
    coupled = sorted(left_out, key=lambda source: -len(left_out[source]))[:_MOST_COUPLED]
    for number, (size, weight) in enumerate(zip(sizes.tolist(), weights.tolist(), strict=True)):
        source, rows = Source(size, weight), np.flatnonzero(domains == number)
        if (batch := left_out.get(number)) is not None and len(batch) >= FEWEST_ROWS / 3:
            score, expected = outcome.score(batch, truth[rows]), reference.expected_score(batch)
            source = replace(source, left_out_score=score, expected_score=expected)
            if number in coupled and len(batch) >= FEWEST_ROWS:
                rest = np.flatnonzero(domains != number)
                tangle = outcome.entanglement(own.take(rest), truth[rest], batch, truth[rows])
                source = replace(source, entanglement=tangle)
        each.append(source)
    pooled, is_timed = outcome.score(own, truth), plan.order is not None
    bound = _gradual_bound(reference, plan) if isinstance(outcome, Classes) else None
    return Sources([*names], each, pooled, outcome.metrics[0], is_timed, bound)


def _gradual_bound(reference: Reference, plan: LeftOutFolds) -> float | None:
    """None where the theorem does not apply, as when a period lacks a class."""
    if plan.order is None or not 1 < len(plan.order) <= _MOST_COUPLED:
        return None
    batch, periods = reference.batch, []
    for number in plan.order:
        rows = np.flatnonzero(plan.domains == number)
        rows = rows[sample_rows(len(rows), _ROWS_OF_PERIOD, seed=0).rows]
        periods.append((batch.outputs[rows], reference.y[rows]))
    with suppress(InputError):
        found = gradual_shift(periods, classes=np.arange(batch.n_classes))
        return float(found.label_entanglement.bound) if found.converged else None
    return None


def with_distances(sources: Sources, evidence: Evidence) -> Sources:
    """Le Cam's distance from the batch in each feature, by how far the model relies on that."""
    own, batch, domains = evidence.reference.batch, evidence.batch, evidence.reference.domains
    if domains is None or not evidence.features:
        return sources
    count, distances = domains.max() + 1, []
    for j in evidence.columns:
        before = totals(domains * N_BINS + own.bins[:, j], own.weights, count * N_BINS)
        before = before.reshape(count, N_BINS) / totals(domains, own.weights)[:, None]
        after = totals(batch.bins[:, j], batch.weights, N_BINS) / batch.weights.sum()
        distances.append(le_cam(before, after))
    found = iter(np.average(distances, axis=0, weights=evidence.importances + 1e-9).tolist())
    each = [replace(s, distance=next(found)) if s.weight else s for s in sources.each]
    return replace(sources, each=each)
