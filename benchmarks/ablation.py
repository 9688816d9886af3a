"""What each part of `AutoAdapter` earns: the same tasks with one part removed or changed.

Run: python benchmarks/ablation.py SET...
This reaches into private modules. A task's costly steps are computed once, for all its variants.
"""

import sys
import warnings
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import replace
from unittest.mock import patch

import numpy as np
from _tasks import SETS
from _timing import header, row
from unknot.shift import _analysis, _evidence
from unknot.shift._evidence import Evidence
from unknot.shift._sample import Sample
from unknot.shift.measurement import _realignment, _remedy
from unknot.shift.measurement._faults import Faults
from unknot.shift.population import _remedy as _population

import unknot
from unknot.adapt import _auto
from unknot.estimate import _judging
from unknot.label_shift import _correction
from unknot.learners._blend import Blend
from unknot.learners._reference import Reference
from unknot.remedies._rescaling import Repair


def constant(owner, name, value):
    return lambda: patch.object(owner, name, value)


def evidence(**signs):
    def patched():
        find = Evidence.of
        return patch.object(Evidence, "of", lambda *given: replace(find(*given), **signs))

    return patched


def drift(change):
    def patched():
        fit = _remedy.fit_to_drift
        return patch.object(_remedy, "fit_to_drift", lambda *given: fit(*change(*given)))

    return patched


def unremembered(name, value):
    """A constant of the realignment, whose fit must then be repeated."""

    def fit(*given):
        with patch.object(_realignment, name, value):
            return _realignment.fit_to_drift(*given)

    return constant(_remedy, "fit_to_drift", fit)


VARIANTS = {
    "**As it is**": ExitStack,
    "No search for broken columns": constant(
        _analysis, "find_faults", lambda _: Faults({}, Repair(), {})
    ),
    "No map of rescaled columns": constant(Evidence, "columns_were_rescaled", False),
    "A weakly identified mix is not shrunk": constant(_correction, "_USUAL_CHANGE", np.inf),
    "Never realign": constant(Evidence, "has_drifted", False),
    "Realign every table of readings": evidence(is_wide=True, is_slice=False),
    "Realign from a remoteness of 1.5": constant(_evidence, "_REMOTE", 1.5),
    "Realign from a remoteness of 3": constant(_evidence, "_REMOTE", 3),
    "Realign however few columns moved": evidence(moved=1.0),
    "Realign a slice of the population": evidence(is_slice=False),
    "Realign though smooth models are weak": constant(_analysis, "_ENOUGH_SKILL", 0),
    "No exception for wide tables": evidence(is_wide=False),
    "Trust the realigned rows alone": drift(lambda *given: (*given[:-1], 1.0)),
    "Realign at the source's class mix": drift(
        lambda sample, _, *rest: (sample, sample.problem.proportions, *rest)
    ),
    "Realign without the target's clusters": unremembered("_CLUSTER_ROUNDS", 0),
    "Realign without the target's neighbours": unremembered("_SPREADING", 0),
    "Realign with fixed shares for the unmoved votes": unremembered("_REFEREE", 0),
    "Realign without borrowed spread": unremembered("_BORROWED", 0),
    "Estimate from the blend alone": constant(_population, "_KERNEL_SHARE", 0),
    "Estimate without doubt for remote rows": constant(_evidence, "_MOST_DOUBT", 0),
    "Estimate without the mapped rows": constant(Evidence, "map_fits", False),
    "Ranges without a lost lead": constant(_judging, "_LOST_LIFT", 0),
    "Ranges without a population's allowance": constant(_population, "_ALLOWANCE", 0),
}


def remembered(stack, owner, name, key=lambda *given: tuple(map(_identity, given))):
    work, results = getattr(owner, name), {}

    def once(*given, **options):
        if (known := (key(*given), *options.values())) not in results:
            results[known] = given, work(*given, **options)  # Kept, so that no id is reused.
        return results[known][1]

    stack.enter_context(patch.object(owner, name, once))


def _identity(value):
    if isinstance(value, np.ndarray):
        return value.tobytes()
    return value if isinstance(value, int | float) else id(value)


def _members_and_rows(blend, X, _):
    return id(blend.linear), *blend.weights, hash(X.dense.tobytes())


def _data(problem, *_):
    return hash(problem.X.dense.tobytes())


def _sample(reference, problem, size, _):
    return id(reference.rows), size, hash(problem.X_target.dense.tobytes())


def measure(task):
    """Each variant's accuracy and estimate, and the accuracy of the blend without each member."""
    found = {}
    with ExitStack() as stack:
        remembered(stack, _auto, "encode_problem", lambda *_: None)
        remembered(stack, Reference, "fit", _data)
        remembered(stack, Sample, "of", _sample)
        remembered(stack, Sample, "without", lambda sample, _: id(sample))
        remembered(stack, Blend, "votes", _members_and_rows)
        remembered(stack, Evidence, "of")
        remembered(stack, _remedy, "fit_to_drift")
        remembered(stack, _analysis, "find_faults")
        stack.enter_context(patch.object(_analysis, "rank_columns", lambda *_: {}))
        X = None
        for name, change in VARIANTS.items():
            with change():
                model = unknot.AutoAdapter().fit(task.X, task.y, task.X_target)
            X = X or model._columns.encode(task.X_target)
            estimate = model.estimated_accuracy_
            found[name] = (
                score(model, model._model, X, task),
                estimate.value,
                estimate.low,
                estimate.high,
            )

        blend = model._unadapted
        members = {
            f"Without the {name} member": blend.only(*(set(blend.weights) - {name}))
            for name in ("trees", "linear", "kernel")
        }
        fixed = {name: 2 if name == "trees" else 1 for name in blend.weights}
        members["Weights of 2:1:1, whatever the skill"] = replace(blend, weights=fixed)
        before = score(model, blend, X, task)
        return (
            found,
            before,
            {name: score(model, each, X, task) - before for name, each in members.items()},
        )


def score(adapter, model, X, task):
    return np.mean(adapter.classes_[model.proba(X, None).argmax(axis=1)] == task.y_target)


def main(names):
    variants, members = defaultdict(list), defaultdict(list)
    for name in names:
        results, before, changes = zip(*map(measure, SETS[name]()), strict=True)
        for variant in VARIANTS:
            truth, value, low, high = 100 * np.array([each[variant] for each in results]).T
            gain, covers = truth - 100 * np.array(before), (low <= truth) & (truth <= high)
            error, width = np.abs(value - truth).mean(), np.mean(high - low)
            variants[variant] += [
                f"{gain.mean():+.2f}, {gain.min():+.1f}",
                f"{error:.1f}, {covers.mean():.0%}, {width:.0f}",
            ]
        for member in changes[0]:
            points = 100 * np.array([each[member] for each in changes])
            members[member].append(f"{points.mean():+.2f}, {points.min():+.1f}")
        print(name, "is done", file=sys.stderr)

    print("Gain from adapting: mean, worst. Estimate: mean error, coverage, width.\n")
    header("Variant", *(f"{name}: {figure}" for name in names for figure in ("gain", "estimate")))
    for variant, cells in variants.items():
        row(variant, *cells)
    print("\nChange in the unadapted model's accuracy: mean, worst.\n")
    header("Blend", *names)
    for member, cells in members.items():
        row(member, *cells)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(sys.argv[1:] or ["everyday", "resplit", "research"])
