"""Choose the categories that get a bin of their own in a test of shift."""

import numpy as np

from unknot._typing import Floats, Ints


def common_values(values: Floats, counts: Ints, n: int) -> Floats:
    """Up to ``n`` of the commonest, in ascending order.

    The very top of many near ties is partly luck, which another sample of the same population would
    not repeat, so it would look shifted. Ties within sampling error are therefore taken evenly.
    """
    if len(values) <= n:
        return values
    order = np.argsort(-counts, kind="stable")
    bar = counts[order[n]]
    noise = 3 * np.sqrt(2 * bar)
    n_clear = np.count_nonzero(counts > bar + noise)
    tied = order[n_clear : np.count_nonzero(counts >= bar - noise)]
    spaced = (np.arange(n - n_clear) + 0.5) * len(tied) / max(n - n_clear, 1)
    return np.sort(values[np.r_[order[:n_clear], tied[spaced.astype(int)]]])
