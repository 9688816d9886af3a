"""Pooled entanglement against the value that the true probabilities give.

A calibrated model, 5,000 rows a side, and a planted change in the target's labels.
Run: python benchmarks/entanglement.py
"""

import numpy as np
from scipy.special import softmax

import unknot

ROWS, DRAWS = 5000, 20
CHANGES = {
    "None": lambda p: p,
    "One class's log-odds + 0.5": lambda p: softmax(np.log(p) + np.eye(p.shape[1])[0] / 2, axis=1),
    "The same, + 2": lambda p: softmax(np.log(p) + 2 * np.eye(p.shape[1])[0], axis=1),
    "Log-odds halved": lambda p: softmax(np.log(p) / 2, axis=1),
    "A fifth of labels random": lambda p: 0.8 * p + 0.2 / p.shape[1],
    "Two classes swapped": lambda p: p[:, [1, 0, *range(2, p.shape[1])]],
}


def draw(rng, p):
    return (p.cumsum(axis=1)[:, :-1] < rng.random((len(p), 1))).sum(axis=1)


def measure(n_classes, change):
    figures = []
    for seed in range(DRAWS):
        rng = np.random.default_rng(1000 + seed)
        P, Q = softmax(2 * rng.normal(size=(2, ROWS, n_classes)), axis=2)
        arguments = P, draw(rng, P), Q, draw(rng, change(Q))
        d, truth = unknot.diagnose(*arguments), np.abs(change(Q) - Q).sum(axis=1).mean() / 2**0.5
        low, high = d.intervals["label_entanglement"]
        figures.append(
            (truth, d.label_entanglement, low <= truth <= high, d.oracle_bound / d.target_risk)
        )
    truth, found, covered, ratio = np.transpose(figures)
    by_rows = unknot.diagnose(*arguments, pool=False).label_entanglement
    return (
        f"{truth.mean():.3f} | {found.mean():.3f} | {np.abs(found - truth).max():.3f} | "
        f"{covered.sum():.0f} | {ratio.mean():.2f} | {by_rows:.3f}"
    )


if __name__ == "__main__":
    print(
        "| Classes | Change | True | Pooled | Worst error | Intervals that hold | Bound ÷ risk "
        "| Single rows |\n|---|---|---:|---:|---:|---:|---:|---:|"
    )
    for n_classes in (2, 10):
        for name, change in CHANGES.items():
            print(f"| {n_classes} | {name} | {measure(n_classes, change)} |", flush=True)
