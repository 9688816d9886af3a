"""Ranges from accounts that disagree, on cases worked by hand."""

import numpy as np
import pytest

from unknot.estimate._judging import Judge
from unknot.remedies._adapted import Guesses

N = 100_000
ZEROS, ONES = np.zeros(N, int), np.ones(N, int)


def judge(**chances):
    """Each account gives class 1 the same chance in every row. The first is believed."""
    each = {name: np.tile([1 - chance, chance], (N, 1)) for name, chance in chances.items()}
    return Judge(Guesses({}, {next(iter(each)): 1.0}, n_source=N), each)


def test_a_hopeful_account_does_not_withdraw_a_claim_and_a_gloomy_one_does():
    hopeful, gloomy = (judge(believed=0.6, other=other).gain(ONES, ZEROS) for other in (1, 0.2))
    assert [hopeful.low, hopeful.value, hopeful.high] == pytest.approx([0.2, 0.2, 0.6], abs=0.01)
    assert [gloomy.low, gloomy.value, gloomy.high] == pytest.approx([-0.2, 0.2, 0.2], abs=0.01)


def test_an_accuracy_reaches_the_hopeful_account_and_halfway_to_the_gloomy_one():
    found = judge(believed=0.7, hopeful=0.9, gloomy=0.5).accuracy(ONES, np.arange(2))
    assert [found.low, found.value, found.high] == pytest.approx([0.6, 0.7, 0.9], abs=0.001)
