"""Pick rows to label for a regressor."""

import numpy as np

from unknot._typing import Floats
from unknot.estimate.few_labels._picking import Picked, pick_rows

_BANDS = 8


def pick_evenly(
    predicted: Floats, n: int, random_state: int | None, features: Floats, after: Picked | None
) -> Picked:
    """Every row has one chance, since a shift may put the large errors anywhere. The draw is
    spread over bands of the predictions, and within those over the features."""
    bands = np.argsort(np.argsort(predicted, kind="stable")) * _BANDS // len(predicted)
    alike = np.full((len(predicted), _BANDS), 1 / _BANDS)
    return pick_rows(alike, bands, n, random_state, features, after)
