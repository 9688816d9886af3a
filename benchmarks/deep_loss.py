"""wasserstein_loss beside GeomLoss, and a WRR training step beside a supervised one.

Run: python benchmarks/deep_loss.py
"""

import os
import time
from functools import partial
from pathlib import Path

import numpy as np
import torch
from geomloss import SamplesLoss
from scipy.special import logsumexp

from unknot._progress import listening
from unknot.deep import DeepAdapter, wasserstein_loss
from unknot.experiments._scenarios import load

DATA = Path(os.environ.get("UNKNOT_SHARED", "../shared")) / "data"
BATCH, CLASSES, BLUR = 64, 10, 0.05


def batches(kind, count=10):
    """Pairs of batches like a classifier's raw outputs, or like its probabilities."""
    generator = torch.Generator().manual_seed(0)
    labels = torch.randint(CLASSES, (count, 2, BATCH), generator=generator)
    noise = torch.randn(count, 2, BATCH, CLASSES, generator=generator)
    outputs = 6 * torch.eye(CLASSES)[labels] + 2 * noise
    outputs = outputs.softmax(-1) if kind == "probabilities" else outputs
    return [[cloud.clone().requires_grad_() for cloud in pair] for pair in outputs]


def milliseconds(losses, pairs, rounds=9):
    """The median time of each loss with its backward pass. They take turns, to share any noise."""
    times = np.empty((rounds, len(losses)))
    for round_, index in np.ndindex(times.shape):
        started = time.perf_counter()
        for x, y in pairs:
            losses[index](x, y).backward()
        times[round_, index] = (time.perf_counter() - started) / len(pairs)
    return 1e3 * np.median(times, axis=0)


def converged(x, y, p):
    """The Sinkhorn divergence by plain log-domain iteration, independent of both libraries."""

    def value(u, v):
        cost = torch.cdist(u.double(), v.double()).detach().numpy() ** p / p
        g = np.zeros(BATCH)
        for reg in [*np.geomspace(cost.max(), BLUR**p, 300), *[BLUR**p] * 300]:
            f = -reg * logsumexp((g - cost) / reg, axis=1, b=1 / BATCH)
            g = -reg * logsumexp((f - cost.T) / reg, axis=1, b=1 / BATCH)
        return f.mean() + g.mean()

    return value(x, y) - (value(x, x) + value(y, y)) / 2


def compare_losses():
    print("| Outputs | p | GeomLoss, ms | Exact, ms | Sinkhorn, ms | ", end="")
    print("GeomLoss error | Sinkhorn error | With tol=1e-4 |\n" + "| --- " * 8 + "|")
    for kind in ("raw", "probabilities"):
        pairs = batches(kind)
        for p in (1, 2):
            peer = SamplesLoss("sinkhorn", p=p, blur=BLUR)
            exact, ours = partial(wasserstein_loss, p=p), partial(wasserstein_loss, p=p, blur=BLUR)
            slow, *fast = milliseconds([peer, exact, ours], pairs)
            references = [(pair, converged(*pair, p)) for pair in pairs[:3]]
            errors = [
                max(abs(loss(*pair).item() / reference - 1) for pair, reference in references)
                for loss in (peer, ours, partial(ours, tol=1e-4))
            ]
            cells = [kind, str(p), f"{slow:.2f}", *(f"{t:.2f} ({slow / t:.1f}×)" for t in fast)]
            print("|", " | ".join([*cells, *(f"{error:.2%}" for error in errors)]), "|")


def step_times(method, source, target, steps=150):
    ticks = []
    with listening(lambda *_: ticks.append(time.perf_counter())):
        DeepAdapter("small_cnn", method, steps).fit(
            source.images, source.labels, target.images,
            y_target=target.labels if method == "lje" else None,
        )  # fmt: skip
    return np.diff(ticks)


def compare_steps():
    source, target = (dataset.train for dataset in load("mnist-usps", DATA))
    times = np.array([[step_times(m, source, target) for m in ("lje", "wrr")] for _ in range(3)])
    lje, wrr = 1e3 * np.median(times, axis=(0, 2))
    print(f"\nA small_cnn step: lje {lje:.1f} ms, wrr {wrr:.1f} ms, ratio {wrr / lje:.2f}")


if __name__ == "__main__":
    print(f"{torch.get_num_threads()} thread(s)\n")
    compare_losses()
    compare_steps()
