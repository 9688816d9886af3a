"""However late labels arrive, none is lost and none counts twice."""

import datetime

import numpy as np
import pytest

import unknot
from unknot import InputError, Monitor


@pytest.fixture(params=[None, 4], ids=["exact", "rounded"])
def month(scored, request):
    """Each month, more of the labels go against the scores."""

    def draw(number, n=600):
        scores, y = scored(n, seed=number)
        flips = np.random.default_rng(100 + number).random(n) < 0.1 * number
        return scores.round(request.param or 16), y ^ flips

    return draw


@pytest.fixture
def after(month):
    def estimate(*updates):
        monitor = Monitor().fit(*month(0))
        for scores, y, *period in updates:
            monitor.update(scores, y, period=period[0] if period else None)
            monitor.check(scores)  # It must leave nothing stale behind.
        found = monitor.check(month(9)[0]).metrics["accuracy"]
        return pytest.approx([found.value, found.low, found.high], abs=1e-9)

    return estimate


@pytest.mark.parametrize("seed", range(2))
def test_the_order_of_periods_and_of_their_rows_changes_nothing(month, after, seed):
    rng, months = np.random.default_rng(seed), [(*month(k), f"2026-0{k}") for k in (1, 2, 3)]
    rows = rng.permutation(600)
    jumbled = [(months[k][0][rows], months[k][1][rows], months[k][2]) for k in (2, seed, 1 - seed)]
    assert after(*jumbled).expected == after(*months)
    assert after(*months[:2]).expected != after(*months)


def test_a_retry_changes_nothing(month, after):
    first, second = month(1), month(3)
    resorted = tuple(side[np.argsort(first[0])] for side in first)
    assert after(first, second, second, resorted).expected == after(first, second)
    whole = tuple(np.concatenate(sides) for sides in zip(first, second, strict=True))
    assert after((*first, 1), (*second, 2), whole).expected == after(first, second)


def test_a_retry_of_decisions_alone_changes_nothing_but_another_night_counts(month):
    def estimate(*nights):
        monitor = Monitor().fit(month(0)[0] > 0.5, month(0)[1] > 0)
        for y in nights:
            monitor.update(decided, y > 0)
        return monitor.check(decided).metrics["accuracy"]

    decided = month(3)[0] > 0.5
    first, second = month(3)[1], np.roll(month(3)[1], 1)
    assert estimate(first, first) == estimate(first)
    assert estimate(first, second) not in (estimate(first), estimate(second))


@pytest.mark.parametrize(
    "parts", [[(0, 250), (250, 600)], [(0, 300), (0, 600)], [(0, 600), (0, 300)]]
)
def test_a_period_may_come_in_parts_or_grow(month, after, parts):
    scores, y = month(3)
    day = datetime.date(2026, 3, 1)
    assert after(*((scores[a:b], y[a:b], day) for a, b in parts)).expected == after((scores, y))


def test_corrected_labels_replace_the_first(month, after):
    scores, y = month(3)
    assert after((scores, 1 - y), (scores, y)).expected == after((scores, y))


def test_a_saved_monitor_still_takes_a_backfill(month, after, tmp_path):
    monitor = Monitor().fit(*month(0)).update(*month(3), period="2026-03-01")
    unknot.save(monitor, tmp_path / "monitor.unknot")
    monitor = unknot.load(tmp_path / "monitor.unknot").update(*month(1), period="2026-01-01")
    found = monitor.check(month(9)[0]).metrics["accuracy"]
    assert [found.value, found.low, found.high] == after(month(1), month(3))
    with pytest.raises(InputError, match="period must be"):
        monitor.update(*month(1), period="last week")
