"""Transport beside POT, at equal accuracy.

Run: python benchmarks/transport.py exact|sinkhorn|memory|diagnose
"""

import sys
import warnings
from functools import partial

import numpy as np
import ot
from _timing import best_of, header, peak_gigabytes, row
from scipy.special import softmax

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


def exact():
    (x, y), _ = outputs(10_000)
    solve(x[:2000], y[:2000])
    uniform = np.full(len(x), 1 / len(x))
    peers = {
        "POT `emd2`": lambda: ot.emd2(
            uniform, uniform, ot.dist(x, y, "euclidean"), numItermax=10**9
        ),
        "POT `emd2_lazy`": lambda: ot.lp.emd2_lazy(
            x, y, uniform, uniform, "euclidean", numItermax=10**9, return_matrix=False
        ),
    }
    header("Solver", "Seconds", "Value", "Duality gap")
    for tol in (None, 1e-3):
        seconds, result = best_of(partial(solve, x, y, tol=tol), 3)
        name = "unknot" if tol is None else f"unknot, `tol={tol:g}`"
        row(name, f"{seconds:.2f}", f"{result.cost:.9f}", f"{result.gap:.0e}")
    for name, peer in peers.items():
        seconds, value = best_of(peer, 1)
        row(name, f"{seconds:.1f}", f"{value:.9f}", "")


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


def diagnose():
    for n_classes, n in ((2, 1_000_000), (10, 10_000), (10, 1_000_000)):
        (x, y), labels = outputs(n, n_classes)
        unknot.diagnose(x[:2000], labels[0, :2000], y[:2000])
        seconds, result = best_of(partial(unknot.diagnose, x, labels[0], y, labels[1]), 1)
        print(f"{n_classes} classes, {n:,} rows a side: {seconds:.1f} s, {result.estimator}")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    {"exact": exact, "sinkhorn": sinkhorn, "memory": memory, "diagnose": diagnose}[sys.argv[1]]()
