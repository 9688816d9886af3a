"""Rehearse a monitor's estimates on each source of its reference in turn."""

from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np

from unknot._typing import Array, Ints
from unknot.data._arguments import of_each_row
from unknot.data._origins import Origins
from unknot.estimate._errors import ErrorEstimation
from unknot.estimate._estimation import Estimation
from unknot.estimate._left_out import Plan, scored_sources
from unknot.estimate._misses import Misses
from unknot.evidence._evidence import Evidence
from unknot.evidence._sources import Sources
from unknot.learners._reference import Reference


class Rehearsed(NamedTuple):
    reference: Reference
    sources: Sources
    misses: Misses

    @classmethod
    def of(cls, reference: Reference, origins: Origins, kept: Ints) -> Self:
        """The reference has the ``kept`` rows. The model is as it is, so nothing is refitted."""
        present, domains = np.unique(origins.domains[kept], return_inverse=True)
        times = None if origins.times is None else origins.times[kept]
        groups = None if origins.groups is None else origins.groups[kept]
        reference = replace(reference, domains=domains, groups=groups)
        own, truth = reference.batch, reference.truth
        plan, trials = Plan.of(domains, reference.y, times), []
        for turn, rows in plan.rehearsals(seed=0).items():
            rest = plan.folds[turn].rest
            others = Reference.of(own.take(rest), reference.y[rest], reference.watched)
            others = replace(others, groups=None if groups is None else groups[rest])
            evidence = Evidence(others, batch := own.take(rows))
            if own.predicted is None:
                said = Estimation(evidence).metrics["accuracy"]
            else:
                said = ErrorEstimation(evidence).metrics["mae"]
            trials += [(said, reference.outcome.score(batch, truth[rows]))] if said else []

        scored = (number for fold in plan.folds for number in fold.sources)
        batches = {number: own.take(np.flatnonzero(domains == number)) for number in scored}
        names = [0] if origins.names is None else origins.names[present].tolist()
        sizes = np.bincount(origins.domains)[present]
        sources = scored_sources(reference, plan, batches, names, sizes)
        return cls(reference, sources, Misses.of(trials, as_ratios=own.predicted is not None))


def origins_of(n_rows: int, **given: Any) -> Origins | None:
    """From ``sample_domain``, ``sample_time`` and ``groups``. None if none was given."""
    values: list[Array | None] = [of_each_row(x, name, n_rows) for name, x in given.items()]
    return Origins.of(n_rows, *values) if any(x is not None for x in values) else None
