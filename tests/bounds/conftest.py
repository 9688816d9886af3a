import numpy as np
import pytest
from scipy.special import softmax


def _domain(rng, n, n_classes, style, mix=None):
    """Outputs and labels. Every style but "soft" repeats outputs; a random mix may lack classes."""
    labels = rng.choice(
        n_classes, n, p=rng.dirichlet(np.full(n_classes, 0.7)) if mix is None else mix
    )
    logits = rng.uniform(0, 4) * np.eye(n_classes)[labels] + rng.normal(size=(n, n_classes))
    if style == "hard":
        return np.eye(n_classes)[logits.argmax(axis=1)], labels
    return softmax(logits.round() if style == "coarse" else logits, axis=1), labels


@pytest.fixture(scope="session")
def domain():
    return _domain
