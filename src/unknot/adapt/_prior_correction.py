"""Class proportions from a classifier's outputs: BetaEM and black-box shift estimation."""

from abc import abstractmethod
from typing import Any

from unknot._storable import storable
from unknot._typing import Floats
from unknot.adapt._base import Adapter
from unknot.data._problem import FiniteProblem, Problem
from unknot.data._sampling import resample
from unknot.label_shift._em import most_likely_mix
from unknot.label_shift._from_outputs import black_box_mix
from unknot.label_shift._identifiability import warn_if_unidentifiable
from unknot.learners._classifiers import (
    Calibrated,
    Model,
    Wrapped,
    cross_fit,
    fit_classifier,
    threshold_of,
)
from unknot.outcomes._calibration import Calibration


class _PriorCorrection(Adapter):
    """Estimates the target's class mix from held-out outputs, then corrects for it."""

    @abstractmethod
    def _estimate(self, problem: FiniteProblem, target: Floats) -> tuple[Floats, Calibration]: ...

    def adapt(self, problem: Problem) -> Model:
        finite = problem.finite()
        warn_if_unidentifiable(finite)
        model = fit_classifier(self.estimator, finite, self._seed())
        target = model.proba(finite.X_target)[resample(finite.target_weights, self._seed())]
        self.proportions_, calibration = self._estimate(finite, target)
        adapted = Calibrated([model], calibration.moved(problem.proportions, self.proportions_))
        if isinstance(model, Wrapped):
            adapted.threshold = threshold_of(model.proba(finite.X), model.decide(finite.X))
        return adapted


@storable("adapt.beta_em")
class BetaEM(_PriorCorrection):
    """Find the class mix by EM on a classifier's posteriors (Saerens et al., 2002).

    The most accurate choice when only the class mix has changed, and harmful otherwise.

    Parameters
    ----------
    estimator : scikit-learn classifier, optional
        By default, logistic regression.
    calibrate : bool
        First fit a temperature and class biases to cross-validated outputs.
    random_state : int or None
        Seeds all randomness.

    Attributes
    ----------
    proportions_ : ndarray
        The target's estimated class mix, in the order of ``classes_``.
    """

    def __init__(
        self, estimator: Any = None, *, calibrate: bool = True, random_state: int | None = 0
    ) -> None:
        self.estimator = estimator
        self.calibrate = calibrate
        self.random_state = random_state

    def _estimate(self, problem: FiniteProblem, target: Floats) -> tuple[Floats, Calibration]:
        calibration = Calibration.identity(problem.n_classes)
        if self.calibrate:
            source = cross_fit(self.estimator, problem, self._seed())
            calibration = Calibration.fit([source], problem.y, problem.weights)
        posteriors = calibration.apply([target])
        return most_likely_mix(posteriors, problem.proportions, problem.y, 0), calibration


@storable("adapt.bbse")
class BBSE(_PriorCorrection):
    """Black-box shift estimation (Lipton, Wang and Smola, 2018): invert the confusion matrix.

    Noisier than `BetaEM`, but the proportions need no calibrated probabilities.

    Parameters
    ----------
    estimator : scikit-learn classifier, optional
        By default, logistic regression.
    random_state : int or None
        Seeds all randomness.

    Attributes
    ----------
    proportions_ : ndarray
        The target's estimated class mix, in the order of ``classes_``.
    """

    def __init__(self, estimator: Any = None, *, random_state: int | None = 0) -> None:
        self.estimator = estimator
        self.random_state = random_state

    def _estimate(self, problem: FiniteProblem, target: Floats) -> tuple[Floats, Calibration]:
        source = cross_fit(self.estimator, problem, self._seed())
        mix = black_box_mix(source, problem.y, target, problem.weights)
        return mix, Calibration.fit([source], problem.y, problem.weights)
