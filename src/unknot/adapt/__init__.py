"""scikit-learn estimators that adapt to a target, and label-free estimates about it."""

from unknot._interval import Interval
from unknot.adapt._auto import AutoAdapter
from unknot.adapt._base import Adapter
from unknot.adapt._estimate_accuracy import estimate_accuracy
from unknot.adapt._estimate_proportions import (
    PROPORTION_METHODS,
    estimate_proportions,
)
from unknot.adapt._jcpot import JCPOT
from unknot.adapt._kernel_matching import BetaKMM, MDACausal
from unknot.adapt._named import ADAPTERS, make_adapter
from unknot.adapt._otda import OTDA
from unknot.adapt._pipeline import make_pipeline
from unknot.adapt._prior_correction import BBSE, BetaEM
from unknot.adapt._regression import RegressionAdapter
from unknot.adapt._selection import SourceKFold, label_free_scorer
from unknot.data._arguments import Target
from unknot.data._problem import Problem
from unknot.estimate._accuracy_estimate import AccuracyEstimate
from unknot.estimate._output_estimates import accuracy_from_outputs, proportions_from_outputs
from unknot.estimate._proportions import Proportions
from unknot.evidence._shift import ColumnShift, Shift, Trait
from unknot.evidence._sources import Source, Sources
from unknot.label_shift._hypothesis_class_bound import (
    HypothesisClassBound,
    hypothesis_class_bound,
)
from unknot.label_shift._largest_shares import largest_shares
from unknot.label_shift._target_shift_bound import TargetShiftBound, target_shift_bound
from unknot.remedies._word_changes import Words

__all__ = [
    "ADAPTERS",
    "BBSE",
    "JCPOT",
    "OTDA",
    "PROPORTION_METHODS",
    "AccuracyEstimate",
    "Adapter",
    "AutoAdapter",
    "BetaEM",
    "BetaKMM",
    "ColumnShift",
    "HypothesisClassBound",
    "Interval",
    "MDACausal",
    "Problem",
    "Proportions",
    "RegressionAdapter",
    "Shift",
    "Source",
    "SourceKFold",
    "Sources",
    "Target",
    "TargetShiftBound",
    "Trait",
    "Words",
    "accuracy_from_outputs",
    "estimate_accuracy",
    "estimate_proportions",
    "hypothesis_class_bound",
    "label_free_scorer",
    "largest_shares",
    "make_adapter",
    "make_pipeline",
    "proportions_from_outputs",
    "target_shift_bound",
]
