"""Guess a batch's labels, and say what else they might plausibly be.

Three accounts can explain outputs that have moved:

- a new population, in which each score still means what it meant;
- a new class mix, in which each class still scores as it did;
- drifted scores, behind which the class mix is what it was.

The guess blends them by the evidence, and the alternatives reach toward each that is credible.
"""

from dataclasses import dataclass

import numpy as np

from unknot._typing import Floats, normalised
from unknot.estimate.monitoring._baseline import Baseline
from unknot.estimate.monitoring._batch import Batch
from unknot.estimate.monitoring._comparison import Comparison
from unknot.shift._shift import LEVEL
from unknot.shift.class_mix._histograms import effective_rows
from unknot.shift.population._density_ratio import COVERED, density_ratio

# Chosen on real streams and tasks. The first was checked by leaving out each family of data.
_HALF_DRIFT = 0.065
"""The misfit, per unit of separation between the classes, that makes drift as likely as not."""
_DECAY = 0.15
"""The share of a drifted score's evidence that is lost in a row outside the baseline."""
_LEAST_DOUBT, _MOST_DOUBT = 0.15, 1.5
"""By how much the ranges let the log odds be exaggerated: after any shift, and after drift."""
_SCALING_STEPS, _EM_STEPS = 50, 20


@dataclass(frozen=True, eq=False)
class Guess:
    """The chance of each class in each row of a batch.

    Attributes
    ----------
    alternatives : list of ndarray
        Other chances that the evidence allows. Ranges reach to each of them.
    noise : float
        A metric's variance over that from the batch's labels alone: the baseline is a sample too.
    mix_covariance : ndarray
        Of the logarithms of the class shares, as far as the guess rests on estimating them.
    factors : ndarray or float
        They reweight the baseline's rows to resemble the batch.
    outside : float or None
        The share of the rows whose features lie outside the baseline. None without features.
    unexplained : float
        0 if the features explain at least half of the outputs' move, and 1 if none of it.
    """

    posteriors: Floats
    alternatives: list[Floats]
    noise: float
    mix_covariance: Floats
    factors: Floats | float = 1.0
    outside: float | None = None
    unexplained: float = 0.0


def guess_labels(
    baseline: Baseline, batch: Batch, comparison: Comparison, importances: Floats
) -> Guess:
    """``importances`` says how far the model relies on each watched feature, and sums to 1."""
    fit, source_mix = comparison.fit, baseline.proportions
    factors, outside = reweighted(baseline, batch, comparison)
    calibrated = baseline.posteriors(batch, factors)
    shares = batch.weights / batch.weights.sum()
    mean_outside = None if outside is None else float(shares @ outside)

    odds = (fit.misfit / max(comparison.outputs.separation, 1e-3) / _HALF_DRIFT) ** 2
    suspicion = drift = odds / (1 + odds)
    decay: Floats = np.zeros((len(batch), 1))
    doubt = baseline.surprise or 0.0
    unexplained = _unexplained(baseline, batch, comparison, factors)
    # A score drifts when the model extrapolates, or for a reason that the features do not show.
    # Late labels have already measured what extrapolating costs.
    if outside is not None and baseline.surprise is None:
        odds *= max(2 * float(shares @ outside), unexplained) ** 2
        drift = odds / (1 + odds)
        decay, doubt = _DECAY * drift * outside[:, None], _extrapolated(comparison, importances)

    belief, reach = _belief_in_mix(comparison, shares @ calibrated)
    remixed = _remixed(calibrated, shares, source_mix, fit.mix, _EM_STEPS if belief else 0)
    posteriors = _toward(calibrated, remixed, belief)
    alternatives = [_toward(posteriors, remixed, reach * (1 - suspicion))]
    # The guess stops short of that mix, so the range goes as far beyond it.
    if belief and reach == 1:
        alternatives.append(normalised(remixed**2 / (posteriors + 1e-12)))
    if not (belief and comparison.features):  # Features would have shown another account.
        alternatives.append(calibrated)
        doubt += _LEAST_DOUBT * (comparison.shift.kind != "none")
    if suspicion:
        drifted = with_mix(calibrated, shares, source_mix)
        posteriors = _toward(_toward(posteriors, drifted, drift), source_mix, decay)
        alternatives.append(_toward(posteriors, drifted, suspicion))
        doubt += _MOST_DOUBT * suspicion * (suspicion + drift) / 2
    if doubt:
        alternatives += _miscalibrated(posteriors, batch.positive, doubt)

    outputs = comparison.outputs
    n_source = 1 / np.sum(source_mix**2 / outputs.class_rows)
    by_cell = np.sum(outputs.target**2 / (outputs.source * n_source + 1))
    noise = 1 + outputs.target_rows * max(
        by_cell, 1 / effective_rows(baseline.batch.weights * factors)
    )
    errors = np.sqrt(fit.covariance.diagonal())
    scale = reach * (1 - suspicion) / (np.maximum(fit.mix, errors) + 1e-12)
    covariance = fit.covariance * np.outer(scale, scale)
    return Guess(
        posteriors, alternatives, float(noise), covariance, factors, mean_outside, unexplained
    )


def with_mix(posteriors: Floats, shares: Floats, mix: Floats) -> Floats:
    """The nearest posteriors whose mean is ``mix``: entropic transport onto the classes.

    The scaling stops early where the rows are too sure to be moved, which is the cautious answer.
    """
    ratios = np.ones(len(mix))
    for _ in range(_SCALING_STEPS):
        means = ratios * ((shares / (posteriors @ ratios)) @ posteriors)
        if np.abs(means - mix).sum() < 1e-4:
            break
        ratios *= (mix + 1e-9) / (means + 1e-9)
    return normalised(posteriors * ratios)


def reweighted(
    baseline: Baseline, batch: Batch, comparison: Comparison
) -> tuple[Floats | float, Floats | None]:
    """Factors that make the baseline's rows resemble the batch, and how far outside each row is."""
    if not comparison.features:
        return 1.0, None
    if comparison.p_value > LEVEL:
        return 1.0, np.zeros(len(batch))
    own, columns = baseline.batch, comparison.columns
    return density_ratio(own.bins[:, columns], own.weights, batch.bins[:, columns], batch.weights)


def _remixed(
    posteriors: Floats, shares: Floats, source_mix: Floats, mix: Floats, steps: int
) -> Floats:
    """The posteriors under a new class mix, which EM first refines: it sees more than bins do."""
    floor = 1e-6 * source_mix + 1e-12
    ratios = (mix + floor) / (source_mix + floor)
    for _ in range(steps):
        likeliest = ratios * ((shares / (posteriors @ ratios)) @ posteriors)
        ratios = np.where(source_mix > 0, (likeliest + floor) / (source_mix + floor), 1)
    return normalised(posteriors * ratios)


def _unexplained(
    baseline: Baseline, batch: Batch, comparison: Comparison, factors: Floats | float
) -> float:
    if not comparison.features or not (before := comparison.outputs.distance(LEVEL)):
        return 0.0
    after = baseline.histograms(batch, factors=factors).distance(LEVEL)
    return float(np.clip(2 * after / before - 1, 0, 1))


def _belief_in_mix(comparison: Comparison, calibrated_mix: Floats) -> tuple[float, float]:
    """The weight of the fitted class mix in the guess, and how far the ranges reach toward it."""
    fit, outputs = comparison.fit, comparison.outputs
    # Any small drift in a weak model's scores passes for a vast change in the class mix.
    change = np.abs(fit.mix - outputs.source_mix).sum() / 2
    plausible = float(np.clip(2 - change / max(outputs.separation, 1e-3), 0, 1))
    if fit.mix_p_value > LEVEL:
        return 0.0, plausible * outputs.separation
    if comparison.p_value <= LEVEL:
        return 0.0, plausible
    if comparison.features:
        return plausible, plausible
    # Outputs alone cannot rule out the population's account, so stop one standard error short.
    gap = np.linalg.norm(fit.mix - calibrated_mix) / np.sqrt(np.trace(fit.covariance) + 1e-300)
    return plausible * float(1 - 1 / max(gap, 1)), plausible


def _extrapolated(comparison: Comparison, importances: Floats) -> float:
    """The share of what the model relies on that now has values which the baseline hardly has."""
    beyond = [np.maximum(h.target - COVERED * h.source, 0).sum() for h in comparison.features]
    return float(importances[comparison.columns] @ beyond * (comparison.p_value <= LEVEL))


def _miscalibrated(posteriors: Floats, positive: int | None, doubt: float) -> list[Floats]:
    """Chances that are too sure, too shy, or tilted. Shift makes models too sure more often."""
    others = [normalised(posteriors**power) for power in (1 / (1 + doubt), 1 + doubt / 3)]
    if positive is not None:
        tilt = np.exp(doubt * np.array([1 / 3, -1 / 3]))
        others += [normalised(posteriors * tilt), normalised(posteriors / tilt)]
    return others


def _toward(start: Floats, end: Floats, share: Floats | float) -> Floats:
    return start + share * (end - start)
