"""The one result, where what is predicted is a number."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from unknot._typing import Floats
from unknot.estimate.few_labels._measured_errors import measured_errors, measured_fall
from unknot.results._assessment import Assessment
from unknot.results._facts import Grouping, overrules
from unknot.results._regression_facts import RegressionFacts
from unknot.results._regression_verdict import RegressionVerdict
from unknot.results._steps import Commands


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class RegressionAssessment(RegressionFacts, Assessment):
    """An `Assessment` whose metrics are "mae", "rmse" and "bias", in the outcome's unit, and "r2".

    The fields for classes are None or empty.

    Attributes
    ----------
    features : list of Effect
        ``(name, effect)`` pairs: how much each feature's shift adds to the absolute error.
    source_only_error : Interval or None
        From `RegressionAdapter.assess`: the absolute error of the unadapted model.
    profile : Profile
        How the predictions are spread, and the errors along them.
    """

    template: ClassVar[str] = "regression.html"

    def verdict(
        self, by: Grouping | None = None, commands: Commands | None = None
    ) -> RegressionVerdict:
        return RegressionVerdict(self, by, commands)

    def counted(self, y: Floats, after: Floats, before: Floats) -> Self:
        """Score an adapter's two models on rows that it did not learn from, taken as a random
        sample. ``y`` has NaN in the others."""
        known = ~np.isnan(y)
        y, after, before, weights = y[known], after[known], before[known], np.ones(known.sum())
        share = len(y) / (self.n_rows - self.n_trained)
        measured = measured_errors(after, y, weights, share)
        own, guessed = measured["mae"], self.estimated["mae"]
        return replace(
            self,
            n_labelled=self.n_trained + len(y),
            metrics=measured if own and guessed and overrules(own, guessed) else self.estimated,
            measured=measured,
            source_only_measured=measured_errors(before, y, weights, share)["mae"],
            measured_gain=measured_fall(before - y, after - y, weights, share),
            profile=self.profile.measuring(after, y, weights),
        )
