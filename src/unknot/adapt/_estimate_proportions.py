"""The target's class mix, with intervals."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from unknot._checks import check_choice
from unknot._errors import (
    AssumptionWarning,
    DataWarning,
    InputError,
    RareClassWarning,
    ScaleWarning,
)
from unknot._threads import suited_to
from unknot._typing import Floats, Ints
from unknot.adapt._analysis import Analysis
from unknot.adapt._jcpot import JCPOT
from unknot.adapt._kernel_matching import BetaKMM, MDACausal
from unknot.adapt._otda import OTDA
from unknot.data._arguments import separate
from unknot.data._columns import column_units
from unknot.data._problem import FiniteProblem, Problem, encode_problem
from unknot.estimate._proportion_intervals import replayed_margin
from unknot.estimate._proportions import (
    FEATURE_SHIFT,
    ON_OUTPUTS,
    Proportions,
    output_margin,
    proportions_within,
    recording_warnings,
    warn_of_assumption,
)
from unknot.estimate._ranges import guessed_proportions
from unknot.label_shift._from_outputs import em_mix
from unknot.label_shift._identifiability import warn_if_unidentifiable
from unknot.learners._classifiers import cross_fit, fit_classifier
from unknot.learners._source_fit import SourceFit
from unknot.monitor import Monitor

_ON_FEATURES = {"jcpot": JCPOT, "otda": OTDA, "kmm": BetaKMM, "mda": MDACausal}
PROPORTION_METHODS = ("auto", *_ON_FEATURES, *ON_OUTPUTS)
"""What `estimate_proportions` takes as ``method``."""

_FEATURE_REPLAYS = 20
_MAX_ROWS, _REPLAYED_ROWS = 20_000, 2_000


def estimate_proportions(
    X: ArrayLike,
    y: ArrayLike,
    X_target: Any = None,
    sample_domain: ArrayLike | None = None,
    method: str = "auto",
    *,
    random_state: int = 0,
    sample_weight: ArrayLike | None = None,
) -> Proportions:
    """Estimate the share of each class in the unlabelled target.

    Parameters
    ----------
    X, y, X_target, sample_domain, sample_weight
        As in `AutoAdapter.fit`.
    method : {"auto", "jcpot", "otda", "kmm", "mda", "em", "em_plain", "bbse"}
        "auto" tests whether only the class mix has changed. If so it uses calibrated EM; if not,
        the mean of `AutoAdapter`'s guesses of the labels, with a wider interval. The others run
        that estimator on standardised features.
    random_state : int
        Seeds the samples and the folds.
    """
    check_choice("method", method, PROPORTION_METHODS)
    rows = separate(X, y, X_target, sample_domain, sample_weight)
    if rows.X_target is None:
        raise InputError("There is no target: pass X_target, or negative sample_domain values.")

    def estimate() -> Proportions:
        problem = encode_problem(rows)
        if method == "auto":
            return _by_analysis(problem, random_state)
        # Only the sample's own class mix is known to an estimator that takes no weights.
        sample = problem.at_most(_MAX_ROWS, _MAX_ROWS, random_state).finite()
        sample = replace(sample, weights=np.ones(len(sample.y)))
        result = _by_name(sample, method, random_state)
        return replace(result, source_values=problem.proportions)

    return recording_warnings(estimate)


def _by_analysis(problem: Problem, seed: int) -> Proportions:
    with suited_to(problem.X.dense.size):
        fit = SourceFit.of(problem, None, seed)[0]
        found = Analysis.of(fit, problem, None, seed)
    if found.shift.kind == "feature":
        warnings.warn(FEATURE_SHIFT + "The intervals are widened.", AssumptionWarning, stacklevel=2)
    batch, guess = found.after
    shares = guessed_proportions(batch.weights, guess)
    return Proportions.of(problem.classes, shares, "auto", problem.proportions, found.shift)


def _by_name(problem: FiniteProblem, method: str, seed: int) -> Proportions:
    source, n_target = cross_fit(None, problem, seed), len(problem.X_target)
    target = fit_classifier(None, problem, seed).proba(problem.X_target)
    monitor = Monitor(classes=np.arange(problem.n_classes))
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        shift = monitor.fit(source, problem.y, problem.X).check(target, problem.X_target).shift
    if shift.kind == "feature":
        warn_of_assumption()
    # Replays draw from calibrated EM's mix, so that a method's pull toward the source shows.
    likeliest = em_mix(source, problem.y, target)
    if method in ON_OUTPUTS:
        warn_if_unidentifiable(problem, source)
        values = ON_OUTPUTS[method](source, problem.y, target)
        margin = output_margin(ON_OUTPUTS[method], source, problem.y, likeliest, n_target, seed)
    else:
        units = column_units(problem.X, problem.X_target)
        problem = replace(problem, X=problem.X / units, X_target=problem.X_target / units)
        adapter = _ON_FEATURES[method](random_state=seed)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", RareClassWarning)
            warnings.simplefilter("ignore", ScaleWarning)
            values = adapter.fit(
                problem.X, problem.y, problem.X_target, problem.domains
            ).proportions_
        fixed = {"reg": adapter.reg_, "cost_scale": None} if hasattr(adapter, "reg_") else {}
        small = problem.sample(2 * _REPLAYED_ROWS, np.random.default_rng(seed))[0]
        replay = partial(_replay_adapter, partial(_ON_FEATURES[method], **fixed), small)
        size = min(n_target, _REPLAYED_ROWS)
        margin = replayed_margin(
            replay, small.y, likeliest, size, _FEATURE_REPLAYS, seed, apart=True
        )
    if method == "otda":  # It assumes an unchanged mix, so its interval has to reach past EM's.
        margin = np.abs(values - likeliest) + output_margin(
            em_mix, source, problem.y, likeliest, n_target, seed
        )
    return proportions_within(problem.classes, values, margin, method, problem.proportions, None)


def _replay_adapter(
    make: Callable[[], Any], problem: FiniteProblem, source: Ints, target: Ints
) -> Floats:
    X, y, domains = problem.X, problem.y, problem.domains
    return make().fit(X[source], y[source], X[target], domains[source]).proportions_
