"""Transport beside POT, at equal accuracy.

Run: python benchmarks/transport.py exact|unequal|softmax|sinkhorn|memory|diagnose

The first two read digits from UNKNOT_SHARED.
"""

import sys
import warnings
from functools import partial

import numpy as np
import ot
from _timing import best_of, header, peak_gigabytes, row
from scipy.special import softmax
from scipy.stats import gmean

import unknot
from unknot.transport import solve

TOL = 1e-6


def outputs(n, n_classes=10):
    """A classifier's softmax rows and labels on a source, and on a target where it is less sure."""
    rng = np.random.default_rng(0)
    labels = rng.integers(n_classes, size=(2, n))
    noise = rng.normal(0, 1.5, (2, n, n_classes))
    logits = np.reshape([5, 3], (2, 1, 1)) * np.eye(n_classes)[labels] + noise
    return softmax(logits, axis=-1), labels


def pot_exact(x, y, metric):
    return ot.emd2([], [], ot.dist(x, y, metric), numItermax=10**9)


def beside_pot(name, x, y, metric):
    """Prints a row, and returns the ratio. POT's time includes its cost matrix."""
    ours, result = best_of(partial(solve, x, y, metric=metric), 2)
    theirs, cost = best_of(partial(pot_exact, x, y, metric), 1)
    assert result.converged
    figures = (
        f"{theirs:.1f}",
        f"{ours:.2f}",
        f"{theirs / ours:.1f}",
        f"{abs(result.cost / cost - 1):.0e}",
    )
    row(name, metric, f"{len(x):,} × {len(y):,}", *figures)
    return theirs / ours


def exact_header():
    solve(*outputs(3000)[0])
    header("Points", "Cost", "Size", "POT, s", "unknot, s", "Ratio", "Costs differ by")


def exact(m):
    from _tasks import real

    rng = np.random.default_rng(0)
    clouds = {"MNIST to USPS pixels": (real.mnist(slice(6000))[0], real.usps(slice(6000))[0])}
    for d in (64, 2):
        clouds[f"Gaussians, {d} columns"] = (
            rng.normal(size=(6000, d)),
            rng.normal(0.5, size=(6000, d)),
        )
    exact_header()
    ratios = [
        beside_pot(name, x, y[:m], metric)
        for name, (x, y) in clouds.items()
        for metric in ("euclidean", "sqeuclidean")
    ]
    row("Geometric mean", "", "", "", "", f"{gmean(ratios):.1f}", "")


def exact_softmax():
    exact_header()
    beside_pot("Softmax rows, 10 classes", *outputs(10_000)[0], "euclidean")


def pot_sinkhorn(x, y, reg, dtype, max_iter):
    """POT stops on the L2 error of a marginal. This threshold is `TOL` in L1 for an even error."""
    costs = ot.dist(x.astype(dtype), y.astype(dtype))
    uniform = np.full(len(x), 1 / len(x), dtype)
    plan = ot.sinkhorn(uniform, uniform, costs, reg, "sinkhorn", max_iter, TOL / np.sqrt(len(x)))
    return plan, float(np.vdot(plan, costs))


def marginal_error(plan):
    errors = (np.abs(plan.sum(axis, dtype=float) - 1 / len(plan)).sum() for axis in (0, 1))
    return max(errors)


def sinkhorn():
    """POT's plain variant is its fastest: the others add exponentials and are slower still."""
    (x, y), _ = outputs(5_000)
    solve(x[:1000], y[:1000], metric="sqeuclidean", reg=0.01)
    header("reg", "Solver", "Seconds", "Cost", "Marginal error (L1)")
    for reg in (0.5, 0.01):
        ours = partial(solve, x, y, metric="sqeuclidean", reg=reg, tol=TOL)
        seconds, result = best_of(ours, 5)
        row(
            reg,
            "unknot",
            f"{seconds:.3f}",
            f"{result.cost:.6f}",
            f"{marginal_error(result.plan):.0e}",
        )
        seconds, _ = best_of(lambda work=ours: work().plan, 5)
        row(reg, "unknot, with the dense plan", f"{seconds:.3f}", "", "")
        for dtype in (np.float32, np.float64):
            # In float32 POT may never meet its threshold, so each run gets the fewest steps, of
            # these, that bring it within twice `TOL`.
            for max_iter in range(5, 20) if reg > 0.1 else (700, 740, 1200):
                work = partial(pot_sinkhorn, x, y, reg, dtype, max_iter)
                seconds, (plan, cost) = best_of(work, 5 if reg > 0.1 else 1)
                if (error := marginal_error(plan)) <= 2 * TOL:
                    break
            name = f"POT, {dtype.__name__}, {max_iter} steps"
            row(reg, name, f"{seconds:.2f}", f"{cost:.6f}", f"{error:.0e}")


def memory():
    (x, y), _ = outputs(50_000)
    seconds, result = best_of(partial(solve, x, y), 1)
    print(f"50,000 × 50,000: {seconds:.0f} s, {peak_gigabytes():.2f} GB, gap {result.gap:.0e}")


def time_diagnose(n_classes, n):
    (x, y), labels = outputs(n, n_classes)
    unknot.diagnose(x[:3000], labels[0, :3000], y[:3000])
    work = partial(unknot.diagnose, x, labels[0], y, labels[1])
    seconds, result = best_of(work, 2 if n <= 10_000 else 1)
    return seconds, result.estimator


def diagnose():
    for n_classes, rows in ((10, 10_000), (2, 1_000_000), (10, 1_000_000)):
        seconds, estimator = time_diagnose(n_classes, rows)
        print(f"{n_classes} classes, {rows:,} rows a side: {seconds:.1f} s, {estimator}")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parts = {
        "exact": partial(exact, 6000),
        "unequal": partial(exact, 5900),
        "softmax": exact_softmax,
        "sinkhorn": sinkhorn,
        "memory": memory,
        "diagnose": diagnose,
    }
    for part in sys.argv[1:]:
        parts[part]()
