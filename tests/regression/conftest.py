import numpy as np
import pandas as pd
import pytest


def _houses(n, seed, larger=0.0):
    """Prices whose noise grows with the area."""
    rng = np.random.default_rng(seed)
    area = np.exp(rng.normal(4.5 + larger, 0.3, n)).round(1)
    X = pd.DataFrame(
        {
            "area": area,
            "age": rng.uniform(0, 80, n).round(1),
            "distance": rng.gamma(3, 2, n).round(2),
            "kind": rng.choice(["flat", "terrace", "villa"], n),
        }
    )
    price = 100 + 3 * area - 0.8 * X.age - 5 * X.distance + 40 * (X.kind == "villa")
    return X, (price + rng.normal(size=n) * area**2 / 600).to_numpy()


def _spectra(n, seed, is_other=False):
    """A concentration beside two interferents. Each instrument has its gain and baseline."""
    rng, grid = np.random.default_rng(seed), np.linspace(0, 1, 40)
    amounts = rng.uniform(1, 3, (n, 3))
    X = amounts @ np.exp(-(((grid - np.array([[0.3], [0.45], [0.7]])) / 0.15) ** 2))
    X += rng.normal(0, 0.01, X.shape) + 1
    if is_other:
        X = X * (1.1 + 0.05 * np.sin(40 * grid)) + 0.4 * np.cos(9 * grid)
    return X, amounts[:, 0] + rng.normal(0, 0.02, n)


@pytest.fixture(scope="session")
def houses():
    return _houses


@pytest.fixture(scope="session")
def spectra():
    return _spectra
