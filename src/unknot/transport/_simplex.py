"""POT's network simplex, behind one signature for dense and sparse costs."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from unknot._typing import Floats, Ints

_OPTIMAL = 1


class Basis(NamedTuple):
    """The arcs that carry mass, and dual potentials that are tight on them."""

    rows: Ints
    columns: Ints
    mass: Floats
    f: Floats
    g: Floats


def network_simplex(a: Floats, b: Floats, costs: Any) -> Basis:
    """Solve exactly on the given arcs. The weights are positive and sum to 1."""
    import ot

    # POT's tolerances are absolute, and it takes costs to be positive.
    is_sparse = sparse.issparse(costs)
    values = costs.data if is_sparse else costs
    least = values.min()
    unit = (values.max() - least) or 1.0
    values = (values - least) / unit
    scaled = sparse.coo_array((values, costs.coords), costs.shape) if is_sparse else values
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", category=UserWarning, module=r"ot\.")
        plan, log = ot.emd(a, b, scaled, numItermax=2**62, log=True, check_marginals=False)
    if log["result_code"] != _OPTIMAL:
        raise RuntimeError(f"The network simplex failed: {log['warning']}")
    plan = sparse.coo_array(plan)
    rows, columns = (index.astype(np.int64) for index in plan.coords)
    return Basis(rows, columns, plan.data, log["u"] * unit + least, log["v"] * unit)
