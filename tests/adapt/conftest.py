from typing import NamedTuple

import numpy as np
import pytest


class Task(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    X_target: np.ndarray
    y_target: np.ndarray


def _blobs(target_mix, source_mix=None, *, gap=2.0, n=300, m=300, d=3, drift=0.0, seed=0):
    """Unit Gaussians whose centres are ``gap`` apart, with exactly the mixes given."""
    rng, n_classes = np.random.default_rng(seed), len(target_mix)
    centres = gap / np.sqrt(2) * np.eye(n_classes, max(d, n_classes))

    def draw(size, mix):
        y = rng.permutation(
            np.repeat(np.arange(n_classes), np.rint(np.multiply(mix, size)).astype(int))
        )
        return centres[y] + rng.normal(size=(len(y), centres.shape[1])), y

    X, y = draw(n, source_mix or [1 / n_classes] * n_classes)
    X_target, y_target = draw(m, target_mix)
    return Task(X, y, X_target + drift, y_target)


@pytest.fixture(scope="session")
def blobs():
    return _blobs
