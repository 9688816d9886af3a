"""Least squares over the probability simplex."""

import numpy as np
from scipy.optimize import nnls

from unknot._typing import Floats


def closest_mixture(columns: Floats, wanted: Floats, prefer: Floats) -> Floats:
    """The weights on the simplex whose mix of ``columns`` is nearest to ``wanted``.

    Where several are equally near, a faint pull picks the one nearest to ``prefer``.
    """
    size = columns.shape[1]
    offsets = columns - wanted[:, None]
    offsets = offsets / (np.abs(offsets).max() or 1.0)
    pull = 1e-5 * (np.eye(size) - prefer[:, None])
    # On the simplex the residual is homogeneous in the weights, so any row that fixes their
    # scale gives the exact answer once they are normalised.
    system = np.vstack([offsets, pull, np.ones(size)])
    weights, _ = nnls(system, np.append(np.zeros(len(system) - 1), 1.0), maxiter=50 * size + 100)
    return weights / weights.sum()
