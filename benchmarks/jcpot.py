"""JCPOT beside POT's, and on the paper's protocol.

Run: python benchmarks/jcpot.py speed|streamed COLUMNS|reference|protocol
"""

import sys
import warnings
from functools import partial

import numpy as np
import ot
from _timing import best_of, header, peak_gigabytes, row

from unknot import JCPOT
from unknot.experiments._jcpot import SOURCE_COUNTS
from unknot.experiments._jcpot_tasks import gaussians

REG, LARGE = 0.1, 100_000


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


def wide(n_columns, n, m):
    """Five sources of ``n`` rows in all. Columns of noise widen the paper's two."""
    task, rng = gaussians(5, 1.0, 0, n // 5, m), np.random.default_rng(0)
    X, X_target = (
        np.c_[x, rng.normal(0, 0.2, (len(x), n_columns - 2))] for x in (task.X, task.X_target)
    )
    fit(
        task._replace(
            X=X[::50], y=task.y[::50], domains=task.domains[::50], X_target=X_target[:1000]
        ),
        reg=REG,
        memory=0,
    )
    return task._replace(X=X, X_target=X_target)


def streamed(n_columns):
    ours, model = best_of(partial(fit, wide(int(n_columns), LARGE, LARGE), reg=REG), 1)
    print(
        f"{model.n_iter_} steps in {ours:.0f} s and {peak_gigabytes():.2f} GB, converged: "
        f"{model.converged_}, proportions {model.proportions_.round(7)}"
    )


class Quadrature:
    """A target on the plane, in float64 and with no kernel of ours.

    A Gaussian kernel is an integral over midpoints, which a grid gives to many digits.
    """

    def __init__(self, sources, X, reg):
        reach = max(np.abs(X).max(), np.abs(sources.X).max()) + 3 * reg**0.5
        grid = np.arange(-reach, reach, reg**0.5 / 4)
        self.edges = sources.edges
        self.x, self.y = (np.exp(-2 * (p.T[..., None] - grid) ** 2 / reg) for p in (sources.X, X))

    def step(self, logits):
        def spread(weights, start, end):
            return np.sum(end[0] @ (start[0].T * weights @ start[1]) * end[1], axis=1)

        log_mass, norms = np.empty(len(logits)), []
        for part in map(slice, self.edges[:-1], self.edges[1:]):
            sums = spread(np.exp(logits[part]), self.x[:, part], self.y)
            log_mass[part] = logits[part] + np.log(
                spread(1 / sums / len(sums), self.y, self.x[:, part])
            )
            norms.append(np.log(sums).mean())
        return log_mass, np.array(norms)


def reference():
    """The proportions that ``streamed 2`` should give."""
    from unknot.label_shift._jcpot_solver import StackedSources, solve_jcpot

    task = wide(2, LARGE, LARGE)
    with warnings.catch_warnings(action="ignore"):
        reg = fit(task, reg=REG, max_iter=1).reg_
    sources = StackedSources(task.X, task.y, np.arange(6) * LARGE // 5, np.ones(LARGE), 2)
    target = Quadrature(sources, task.X_target, reg)
    solution = solve_jcpot(sources, target, np.full(5, 0.2), 1e-4, 100)
    print(f"{solution.n_iter} steps, proportions {solution.proportions.round(7)}")


def protocol(runs=30):
    tasks = [gaussians(count, 1.0, seed) for count in SOURCE_COUNTS for seed in range(runs)]
    scores = np.array([fit(task).score(task.X_target, task.y_target) for task in tasks])
    error = scores.std(ddof=1) / np.sqrt(len(scores))
    print(f"JCPOT-LP over {len(scores)} runs: {scores.mean():.4f} ± {error:.4f} (standard error)")


if __name__ == "__main__":
    parts = speed, streamed, reference, protocol
    {part.__name__: part for part in parts}[sys.argv[1]](*sys.argv[2:])
