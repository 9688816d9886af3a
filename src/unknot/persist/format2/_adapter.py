"""Format 2's default adapter, in today's types."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from unknot._storable import storable
from unknot._typing import Floats, normalised
from unknot.adapt._choice import row
from unknot.adapt._guessing import Guessing
from unknot.data._matrix import Matrix
from unknot.learners._blend import Blend
from unknot.learners._kernel_ridge import KernelRidge
from unknot.outcomes._calibration import Calibration
from unknot.remedies._adapted import Adapted, Mean, core_of
from unknot.remedies._repair import Rescaling
from unknot.remedies._standardising import Realignment

Fields = dict[str, Any]


@storable("persist.2.realigned")
@dataclass
class Distilled:
    """A realigned model, which format 2 distilled into one kernel model."""

    realignment: Realignment
    kernel: KernelRidge
    floor: float

    def proba(self, X: Matrix, rows: Any) -> Floats:
        return normalised(np.maximum(self.kernel.scores(self.realignment.points(X)), self.floor))


def repair(fields: Fields, _: Fields) -> Fields:
    fields["rescalings"] |= dict.fromkeys(fields.pop("dropped"), Rescaling(np.nan, 0.0))
    return fields


def adapted(fields: Fields, _: Fields) -> Fields:
    core = core_of(fields["model"])
    columns = core.own_columns if isinstance(core, Blend) else None
    return fields | {"repair": replace(fields["repair"], columns=columns)}


def accuracy_estimate(fields: Fields, _: object = None) -> Fields:
    return {name: value for name, value in fields.items() if name != "signals"}


def auto(fields: Fields, _: Fields) -> Fields:
    """The rival guesses become one. New ranges allow as much around it as the stored one did."""
    if guesses := fields.pop("_guesses", None):
        n_classes, total = len(fields["classes_"]), sum(guesses["weights"].values())
        models = [guesses["accounts"][name] for name in guesses["weights"]]
        weights = [(1 - guesses["doubt"]) * w / total for w in guesses["weights"].values()]
        chance = Adapted(models[0], calibration=Calibration(np.zeros(1), np.zeros(n_classes), 1.0))
        pooled = Mean([*models, chance], [*weights, guesses["doubt"]])
        fields["_guessing"] = Guessing.at_face_value(
            pooled, n_classes, guesses["n_source"], allowance_of(fields)
        )
    return with_remedies(fields)


def allowance_of(fields: Fields) -> float:
    return fields["estimated_accuracy_"].width / 2 * (fields["shift_"].kind != "none")


def with_remedies(fields: Fields) -> Fields:
    if (candidates := fields.pop("candidates_", None)) is not None:
        rows = (row(c["name"], c["description"], applied=c["weight"] > 0) for c in candidates)
        fields["remedies_"] = [*rows]
    return fields
