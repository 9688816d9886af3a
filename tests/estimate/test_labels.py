"""Picking rows, and what their labels measure."""

import numpy as np
import pytest
from sklearn.metrics import average_precision_score

import unknot
from unknot import InputError, Monitor, UnknotWarning
from unknot._labels import MISSING
from unknot.estimate.few_labels._labelled import Labelled
from unknot.estimate.few_labels._picking import pick_rows


def only(y, rows):
    labels = np.full(len(y), None)
    labels[rows] = y[rows]
    return labels


def test_rows_are_drawn_as_often_as_the_design_says(calibrated):
    p = calibrated(60)[0]
    counts, chances, totals = np.zeros(60), np.zeros(60), []
    for seed in range(600):
        first = pick_rows(p, p.argmax(axis=1), 12, seed, p)
        both = first + pick_rows(p[:, ::-1], p.argmin(axis=1), 20, seed, after=first)
        counts[first.rows] += 1
        chances[first.rows] = first.probabilities
        totals.append(both.weights() @ p[both.rows].max(axis=1))
    assert (len(set(both.rows)), chances.sum()) == (32, pytest.approx(12))
    assert counts / 600 == pytest.approx(chances, abs=0.06)
    assert np.mean(totals) == pytest.approx(p.max(axis=1).sum(), rel=0.01)


def test_a_rare_class_gets_enough_rows_for_a_recall(scored):
    scores, y = scored(10_000, share=0.01, gap=4, seed=1)
    picked = Monitor().fit(*scored(10_000, share=0.01, gap=4)).pick(scores)
    assert y[picked.rows].sum() >= 7


@pytest.mark.parametrize("guesses", ["right", "useless"])
def test_intervals_cover_whatever_the_guesses_are_worth(scored, guesses):
    monitor, (scores, y) = Monitor().fit(*scored(1500)), scored(1500, seed=1)
    if guesses == "useless":
        y = np.random.default_rng(0).permutation(1 - y)
    truth, covered = monitor.check(scores, y=y), []
    for seed in range(40):
        picked = monitor.pick(scores, random_state=seed)
        result = monitor.check(scores, y=only(y, picked.rows), picked=picked)
        pairs = [(result.metrics[name], metric.value) for name, metric in truth.metrics.items()]
        pairs.append((result.entanglement, truth.entanglement.value))
        mix = result.proportions
        covered.append(
            [m.low <= x <= m.high for m, x in pairs] + [mix.low[1] <= y.mean() <= mix.high[1]]
        )
    assert np.mean(covered) >= 0.93
    assert np.mean(covered, axis=0).min() >= 0.85


@pytest.mark.parametrize("digits", [1, 12])
def test_with_every_label_the_entanglement_is_the_diagnosis_s(scored, digits):
    (old, y), (new, truth) = scored(800), scored(700, drift=1, seed=1)
    old, new = (np.c_[1 - s.round(digits), s.round(digits)] for s in (old, new))
    d = unknot.diagnose(old, y, new, truth)
    expected = [d.label_entanglement, *d.intervals["label_entanglement"]]
    found = Monitor().fit(old, y).check(new, y=truth).entanglement
    assert [found.value, found.low, found.high] == pytest.approx(expected)


def test_the_labels_said_to_be_needed_reach_the_width(scored):
    monitor, (scores, y) = Monitor().fit(*scored(2000)), scored(4000, seed=1)
    first = monitor.pick(scores)
    more = monitor.check(scores, y=only(y, first.rows), picked=first).labels_needed(0.06)
    both = first + monitor.pick(scores, more, after=first)
    accuracy = monitor.check(scores, y=only(y, both.rows), picked=both).metrics["accuracy"]
    assert accuracy.high - accuracy.low == pytest.approx(0.06, abs=0.015)


def test_labels_for_flagged_rows_alone_do_not_pass_for_a_random_draw(scored):
    monitor, (scores, y) = Monitor(threshold=0.2).fit(*scored(3000)), scored(3000, seed=1)
    truth = monitor.check(scores, y=y).metrics
    with pytest.warns(UnknotWarning, match="not a random draw.*only estimated"):
        metrics = monitor.check(scores, y=only(y, scores >= 0.2)).metrics
    assert metrics["precision"].value == pytest.approx(truth["precision"].value)
    for name in ("accuracy", "recall"):
        assert metrics[name].value == pytest.approx(truth[name].value, abs=0.03)
        assert metrics[name].low + 0.01 < metrics[name].high < 0.99


def test_labels_that_favour_doubtful_rows_are_reweighted(scored):
    monitor, (scores, y) = Monitor().fit(*scored(3000)), scored(5000, seed=1)
    chosen = np.random.default_rng(5).random(5000) < np.where(abs(scores - 0.5) < 0.2, 0.6, 0.05)
    right = (scores > 0.5) == y
    with pytest.warns(UnknotWarning, match="reweighted"):
        accuracy = monitor.check(scores, y=only(y, chosen)).metrics["accuracy"]
    assert right[chosen].mean() + 0.1 < accuracy.low < right.mean() < accuracy.high


def test_labels_of_one_class_alone_are_set_aside(scored):
    monitor, (scores, y) = Monitor().fit(*scored(1000)), scored(1000, seed=1)
    with pytest.warns(UnknotWarning, match="of one class"):
        assert monitor.check(scores, y=only(y, y == 1)).measured is None


@pytest.mark.filterwarnings("error")
def test_random_and_half_filled_labels_raise_no_warning(scored):
    monitor, (scores, y) = Monitor().fit(*scored(1000)), scored(1000, seed=1)
    for seed in range(10):
        picked = monitor.pick(scores, random_state=seed)
        monitor.check(scores, y=only(y, picked.rows[:50]), picked=picked)
        monitor.check(scores, y=only(y, np.random.default_rng(seed).permutation(1000)[:80]))


def test_a_design_for_other_rows_is_refused(scored):
    monitor, (scores, y) = Monitor().fit(*scored(500)), scored(300, seed=1)
    picked = monitor.pick(scores, 50)
    with pytest.raises(InputError, match="picked from 300"):
        monitor.check(scores[:200], y=y[:200], picked=picked)
    with pytest.raises(InputError, match="after="):
        picked + monitor.pick(scores, 50, random_state=1)
    with pytest.raises(InputError, match="Ask for fewer"):
        monitor.pick(scores, 301)


def test_labels_without_an_error_leave_room_for_a_perfect_model():
    decisions = np.arange(3000) % 2
    right, labels = np.eye(2)[decisions], np.where(np.arange(3000) < 100, decisions, MISSING)
    guesses = 0.998 * right + 0.001
    guesses[-40:] = guesses[-40:, ::-1]  # Wrongly doubted, and none of them is labelled.
    accuracy = Labelled.of(guesses, decisions, labels).mean(right)
    assert 0.9 < accuracy.low < accuracy.value < 0.995
    assert accuracy.high == pytest.approx(1)


@pytest.mark.parametrize("kept", [0, 1])
def test_picked_rows_labelled_for_one_class_alone_measure_nothing(scored, kept):
    monitor, (scores, y) = Monitor().fit(*scored(1000)), scored(1000, seed=1)
    picked = monitor.pick(scores)
    with pytest.warns(UnknotWarning, match="not used"):
        result = monitor.check(
            scores, y=only(y, picked.rows[y[picked.rows] == kept]), picked=picked
        )
    assert result.measured is None


def test_a_whole_draw_is_believed_even_if_it_has_one_class(scored):
    monitor, (scores, y) = Monitor().fit(*scored(1000)), scored(1000, seed=1)
    picked = monitor.pick(scores)
    accuracy = monitor.check(scores, y=only(0 * y, picked.rows), picked=picked).metrics["accuracy"]
    assert accuracy.low < np.mean(scores < 0.5) < accuracy.high


@pytest.mark.parametrize("hidden", [0.6, 0.8])
def test_average_precision_allows_for_rare_positives_that_no_label_found(scored, hidden):
    monitor = Monitor(0.3).fit(*scored(4000, share=0.02, gap=2.5))
    (scores, y), rng = scored(4000, share=0.02, gap=2.5, seed=1), np.random.default_rng(0)
    is_hidden = (y == 1) & (rng.random(4000) < hidden)
    scores[is_hidden] = rng.choice(scores[y == 0], is_hidden.sum())
    truth, misses = average_precision_score(y, scores), 0
    for seed in range(40):
        picked = monitor.pick(scores, random_state=seed)
        found = monitor.check(scores, y=only(y, picked.rows), picked=picked).metrics
        misses += not found["average_precision"].low <= truth <= found["average_precision"].high
    assert misses <= 3
