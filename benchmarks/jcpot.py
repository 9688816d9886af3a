"""JCPOT beside POT's, and on the paper's protocol.

Run: python benchmarks/jcpot.py speed|memory|streaming|protocol
"""

import sys
from functools import partial

import numpy as np
import ot
from _timing import best_of, header, peak_gigabytes, row

from unknot import JCPOT
from unknot.experiments._jcpot import SOURCE_COUNTS
from unknot.experiments._jcpot_tasks import gaussians

REG = 0.1


def fit(task, **settings):
    return JCPOT(**settings).fit(task.X, task.y, task.X_target, task.domains)


def speed():
    """Both run to their own default tolerance. POT's cap of 100 steps is lifted."""
    fit(gaussians(2, 1.0, 0))
    header("Sources", "Target", "POT, s", "unknot, s", "Ratio", "L1 apart", '`reg="auto"`, in fits')
    for n_sources, n, m in ((20, 500, 400), (5, 2400, 3000)):
        task = gaussians(n_sources, 1.0, 0, n, m)
        Xs, ys = (np.split(array, n_sources) for array in (task.X, task.y))
        peer = partial(ot.bregman.jcpot_barycenter, Xs, ys, task.X_target, REG, numItermax=10_000)
        theirs, expected = best_of(peer, 3 if m < 1000 else 1)
        ours, model = best_of(partial(fit, task, reg=REG, cost_scale=None), 3)
        with_search, chosen = best_of(partial(fit, task), 3)
        single, _ = best_of(partial(fit, task, reg=chosen.reg_, cost_scale=None), 3)
        apart = np.abs(model.proportions_ - expected).sum()
        figures = f"{theirs:.2f}", f"{ours:.3f}", f"{theirs / ours:.0f}", f"{apart:.0e}"
        row(f"{n_sources} × {n:,}", f"{m:,}", *figures, f"{with_search / single:.1f}")


def memory():
    task = gaussians(5, 1.0, 0, 20_000, 100_000)
    seconds, model = best_of(partial(fit, task, reg=0.1), 1)
    print(
        f"100,000 × 100,000: {seconds:.0f} s, {model.n_iter_} steps, {peak_gigabytes():.2f} GB, "
        f"converged: {model.converged_}, proportions {model.proportions_.round(3)}"
    )


def streaming():
    """The rate behind the estimate for a billion rows. 48 columns of noise widen the rows."""
    fit(gaussians(2, 1.0, 0), memory=0)
    task, rng = gaussians(5, 1.0, 0, 2_000, 20_000), np.random.default_rng(0)
    X, X_target = (np.c_[x, rng.normal(0, 0.2, (len(x), 48))] for x in (task.X, task.X_target))
    seconds, model = best_of(
        partial(fit, task._replace(X=X, X_target=X_target), reg=0.1, memory=0), 1
    )
    rate = model.n_iter_ * len(X) * len(X_target) / seconds
    print(f"10,000 × 20,000 rows of 50 columns: {model.n_iter_} steps, {rate:.1e} pairs a second")


def protocol(runs=30):
    tasks = [gaussians(count, 1.0, seed) for count in SOURCE_COUNTS for seed in range(runs)]
    scores = np.array([fit(task).score(task.X_target, task.y_target) for task in tasks])
    error = scores.std(ddof=1) / np.sqrt(len(scores))
    print(f"JCPOT-LP over {len(scores)} runs: {scores.mean():.4f} ± {error:.4f} (standard error)")


if __name__ == "__main__":
    parts = {"speed": speed, "memory": memory, "streaming": streaming, "protocol": protocol}
    parts[sys.argv[1]]()
