"""Each kernel's rate, as a share of the limit that bounds it on this machine.

Run: python benchmarks/kernel_rates.py
"""

from functools import partial

import numba
import numpy as np
from _timing import best_of, header, row

from unknot._threads import over_rows
from unknot.transport._cost import Cost
from unknot.transport.entropic._gibbs import Gibbs
from unknot.transport.exact._pricing import cheapest
from unknot.transport.exact._screen import Screen
from unknot.transport.kernels._lanes import WIDTH, exp2, load, store
from unknot.transport.kernels._product import aligned

N = 8_000


def rate(count, work):
    work()
    return count / best_of(work, 3)[0] / 1e9


@numba.njit(nogil=True)
def exponentials(values, out, repeats):
    for _ in range(repeats):
        for at in range(0, len(values), WIDTH):
            store(out, at, exp2(load(values, at)))


def in_cache(rows):
    """The kernels' polynomial with nothing around it. It is several times as fast as NumPy's."""
    values = aligned((2048,))
    values[:] = -1
    exponentials(values, aligned((2048,)), rows.stop - rows.start)


def limits():
    square, large = np.ones((3000, 3000), np.float32), np.ones((N, N), np.float32)
    double = square.astype(float)
    return {
        "float32 products": rate(2 * 3000**3, lambda: square @ square),
        "float64 products": rate(2 * 3000**3, lambda: double @ double),
        "exponentials": rate(2048 * 500_000, partial(over_rows, in_cache, 500_000, 2048)),
        "memory": rate(large.nbytes, partial(over_rows, lambda rows: large[rows].max(), N, N)),
    }


def cost(d, metric="sqeuclidean"):
    return Cost(*np.random.default_rng(0).normal(size=(2, N, d)), metric)


def screening(d):
    """As in the last round, when next to no arc is missing."""
    return partial(Screen(cost(d, "euclidean")).candidates, np.zeros(N), np.zeros(N), 12, 0.0, 2)


def step(d, **settings):
    return partial(Gibbs(cost(d), d / 5, **settings).step, np.zeros(N), np.zeros(N))


def main():
    header("Limit", "Billions of operations, exponentials or bytes a second")
    for name, limit in (measured := limits()).items():
        row(name, f"{limit:.3g}")
    kernels = [
        ("Screening, 256 columns", screening(256), "float32 products", 2 * 256),
        ("Screening, 10 columns", screening(10), "float32 products", 2 * 10),
        (
            "Pricing in float64, 10 columns",
            partial(cheapest, cost(10), np.zeros(N), 1),
            "float64 products",
            3 * 10,
        ),
        ("Streamed step, 50 columns", step(50, memory=0, tol=1e-4), "float32 products", 2 * 50),
        ("Streamed step, 2 columns", step(2, memory=0, tol=1e-4), "exponentials", 1),
        ("The same with float64 costs", step(2, memory=0), "exponentials", 1),
        ("Step on a stored kernel", step(2), "memory", 4),
    ]
    print()
    header("Kernel", "Billion pairs a second", "Limit", "Share")
    for name, work, limit, per_pair in kernels:
        pairs = rate(N * N, work)
        row(name, f"{pairs:.2f}", limit, f"{pairs * per_pair / measured[limit]:.0%}")


if __name__ == "__main__":
    main()
