"""The class mix after Scott, Blanchard and Handy (2013): how much of each class could be there."""

import numpy as np
from numpy.typing import ArrayLike

from unknot._errors import InputError
from unknot._labels import describe
from unknot._typing import Floats
from unknot.bounds._outputs import read_pair


def largest_shares(
    source_outputs: ArrayLike,
    source_labels: ArrayLike,
    target_outputs: ArrayLike,
    classes: ArrayLike | None = None,
    confidence: float = 0.95,
) -> Floats:
    """The largest share of each class that the target could contain.

    That is the least ratio of the target's mass to the class's mass, over sets of rows. The sets
    here are those above a threshold on the class's output, and both masses get a margin for
    sampling. If only the class mix has changed, each share is at least the true one, and tends to
    it where some outputs are given to that class alone. Divide by their sum to estimate the mix.

    Parameters
    ----------
    source_outputs, target_outputs : array_like of shape (rows, classes)
        Class probabilities, on rows that the model was not trained on.
    source_labels : array_like
        A label for each source row.
    classes : array_like, optional
        The class of each column; by default the sorted labels.
    confidence : float
        The least chance that a given share is no lower than the true one.

    Returns
    -------
    ndarray
        A share for each class.
    """
    if not 0 < confidence < 1:
        raise InputError(f"confidence must lie between 0 and 1, not {confidence!r}.")
    found, (source, target), (y, _) = read_pair(
        source_outputs, source_labels, target_outputs, None, classes
    )
    if len(absent := np.delete(found, y)):
        raise InputError(f"No source row has the class {describe(absent.tolist())}.")
    risk = (1 - confidence) / 2
    return np.array([_share(source[y == c, c], target[:, c], risk) for c in range(len(found))])


def _share(members: Floats, mixture: Floats, risk: float) -> float:
    def mass_above(scores: Floats, margins: int) -> Floats:
        # By the Dvoretzky-Kiefer-Wolfowitz inequality, one margin serves every threshold.
        margin = np.sqrt(-np.log(risk) / (2 * len(scores)))
        return 1 - np.searchsorted(np.sort(scores), members) / len(scores) + margins * margin

    most, least = mass_above(mixture, +1), mass_above(members, -1)
    return float(np.min(most[least > 0] / least[least > 0], initial=1.0))
