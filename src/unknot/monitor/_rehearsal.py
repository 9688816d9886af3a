"""Rehearse a monitor's estimates on each source of its reference in turn."""

from dataclasses import replace

import numpy as np

from unknot._typing import Ints
from unknot.data._origins import Origins
from unknot.estimate._errors import ErrorEstimation
from unknot.estimate._estimation import Estimation
from unknot.estimate._left_out import LeftOutFolds, scored_sources
from unknot.estimate._misses import Misses
from unknot.evidence._evidence import Evidence
from unknot.evidence._sources import Sources
from unknot.learners._reference import Reference


def rehearsed(
    reference: Reference, origins: Origins, kept: Ints
) -> tuple[Reference, Sources, Misses]:
    """The reference has the ``kept`` rows. The model is as it is, so nothing is refitted."""
    present, domains = np.unique(origins.domains[kept], return_inverse=True)
    times = None if origins.times is None else origins.times[kept]
    groups = None if origins.groups is None else origins.groups[kept]
    reference = replace(reference, domains=domains, groups=groups)
    own, truth = reference.batch, reference.truth
    plan, trials = LeftOutFolds.of(domains, reference.y, times), []
    for turn, rows in plan.rehearsals(seed=0).items():
        evidence = Evidence(reference.among(plan.folds[turn].rest), batch := own.take(rows))
        if own.predicted is None:
            said = Estimation(evidence).metrics["accuracy"]
        else:
            said = ErrorEstimation(evidence).metrics["mae"]
        trials += [(said, reference.outcome.score(batch, truth[rows]))] if said else []

    scored = (number for fold in plan.folds for number in fold.sources)
    batches = {number: own.take(np.flatnonzero(domains == number)) for number in scored}
    names = [0] if origins.names is None else origins.names[present].tolist()
    sources = scored_sources(reference, plan, batches, names, np.bincount(origins.domains)[present])
    return reference, sources, Misses.of(trials, as_ratios=own.predicted is not None)
