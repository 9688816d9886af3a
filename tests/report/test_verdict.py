"""What the verdict concludes from figures that are given, and whether its advice works."""

from dataclasses import replace

import numpy as np
import pytest

import unknot
from unknot import Interval
from unknot.results import Commands, Grouping, Verdict, counted

RUN = Commands(["unknot", "adapt", "old.csv"], "new.csv", "model.unknot")


def around(value, width=0.08):
    return Interval(value, value - width / 2, value + width / 2)


def log(n, seed, share=0.1):
    """A calibrated score, whose mean is the ``share``."""
    rng = np.random.default_rng(seed)
    scores = rng.beta(0.3 * share, 0.3 * (1 - share), n)
    return scores, (rng.random(n) < scores).astype(int)


@pytest.fixture(scope="module")
def monitor():
    return unknot.Monitor().fit(*log(4000, 0))


@pytest.fixture(scope="module")
def steady(monitor):
    return monitor.check(log(4000, 1)[0])


@pytest.fixture(scope="module")
def adapted(steady):
    before = steady.estimated_accuracy
    return replace(steady, adapted=True, source_only_accuracy=before, estimated_gain=around(0.2))


def estimating(found, **metrics):
    return replace(found, metrics=found.metrics | metrics, estimated=found.metrics | metrics)


def commands(found):
    return [line for step in Verdict(found, commands=RUN).steps for line in step.typed]


def test_with_no_shift_there_is_nothing_to_do(steady):
    assert (steady.leading, Verdict(steady).steps) == ("accuracy", [])
    assert "I cannot tell" not in str(steady)


@pytest.mark.parametrize(
    ("estimated", "measured", "choice"),
    [
        (None, None, "I cannot tell"),
        (around(0.2), None, "The adapted one"),
        (around(0.1, 0.4), None, "I cannot tell"),
        (around(0.002, 0.01), None, "Either"),
        (around(0.2), around(-0.1, 0), "The unadapted one"),
        (around(0.2), around(0.1, 0.5), "The adapted one"),
    ],
)
def test_which_model_to_use(estimated, measured, choice, adapted):
    found = replace(adapted, estimated_gain=estimated, measured_gain=measured)
    assert Verdict(found).answers[-1].short == choice
    typed = " ".join(commands(found))
    assert ("unknot pick" in typed) == (choice == "I cannot tell")
    assert ("--unadapted" in typed) == (choice == "The unadapted one")


def test_the_headline_leads_with_what_fell(monitor):
    scores, y = log(4000, 1)
    y[: int(y.sum() * 1.1)] = 1  # As many again, which the model cannot see.
    found = monitor.check(scores, y=y)
    assert found.metrics["accuracy"].value > 0.85
    assert Verdict(found).headline.startswith(f"Recall is {found.metrics['recall'].value:.0%}")


@pytest.mark.parametrize("positive", [0, 1])
def test_a_model_that_never_finds_the_rare_class_is_called_useless(positive, steady):
    rng = np.random.default_rng(0)
    scores = rng.uniform(0, 0.1, 4000)
    scores[:2] = 0.6
    outputs, y = np.c_[1 - scores, scores], (rng.random(4000) < scores).astype(int)
    found = unknot.Monitor(positive=positive).fit(outputs[::2], y[::2]).check(outputs[1::2])
    assert found.missed_classes == {1: pytest.approx(0, abs=0.02)}
    assert "useless" in Verdict(found).headline
    assert steady.missed_classes == {}


@pytest.mark.parametrize("metric", ["accuracy", "recall"])
def test_the_labels_that_are_asked_for_settle_a_wide_range(metric, monitor, steady):
    found = estimating(steady, **{metric: around(0.6, 0.5)})
    assert "I cannot tell" in Verdict(found).headline
    pick, again = commands(found)
    count = int(pick.removeprefix("unknot pick model.unknot new.csv -n "))
    assert again == "unknot adapt old.csv --labels to-label.csv"
    assert f"{count:,} labels" in Verdict(found).headline

    scores, y = log(4000, 1)
    picked = monitor.pick(scores, count)
    few = np.where(np.isin(np.arange(4000), picked.rows), y, np.nan)
    assert "I cannot tell" not in str(settled := monitor.check(scores, y=few, picked=picked))
    assert settled.metrics[metric].width < 0.2


def test_a_suspected_fault_comes_with_the_command_that_repairs_it(adapted):
    column = unknot.adapt.ColumnShift("net pay", 0.3, 0.9, suspected="unit")
    found = replace(adapted, shift=replace(adapted.shift, kind="feature", columns=(column,)))
    assert commands(found) == ["unknot adapt old.csv --repair 'net pay'"]


def test_refuted_estimates_leave_the_text_and_the_page(monitor):
    scores, y = log(4000, 1)
    kept, refuted = (monitor.check(scores, y=labels) for labels in (y, 1 - y))
    estimate = f"{kept.estimated['accuracy'].value:.1%}"
    assert all(f"{estimate} " in shown for shown in (str(kept), kept.to_html()))
    assert not any(f"{estimate} " in shown for shown in (str(refuted), refuted.to_html()))
    assert Verdict.cause(refuted) != Verdict.cause(kept)


@pytest.mark.parametrize(
    ("n", "is_flipped", "wins"), [(20, 0, False), (20, 1, True), (4000, 0, True)]
)
def test_labels_take_over_when_sharper_or_at_odds(n, is_flipped, wins, adapted):
    scores, y = log(4000, 1)
    decided, few = (scores > 0.5) * 1, np.where(np.arange(4000) < n, y ^ is_flipped, -1)
    found = counted(adapted, few, decided, decided, np.c_[1 - scores, scores][:n])
    assert found.is_measured == wins


def test_two_missed_positives_do_not_prove_a_recall_of_zero(adapted):
    scores, y = log(4000, 1)
    decided = (scores > 0.5) * 1
    known = np.zeros(4000, bool)
    for label, count in ((0, 18), (1, 2)):
        known[np.flatnonzero((y == label) & (decided == 0))[:count]] = True
    outputs = np.c_[1 - scores, scores][known]
    recall = counted(adapted, np.where(known, y, -1), decided, decided, outputs).measured["recall"]
    assert recall.value == 0 < 0.6 < recall.high


def test_the_latest_period_is_not_settled_by_picking_from_the_whole_file(steady):
    wide = replace(estimating(steady, accuracy=around(0.6, 0.5)), n_rows=500)
    by = Grouping("month", True, {"May": steady, "June": wide}, latest="June")
    [step] = Verdict(steady, by, RUN).steps
    assert ("June" in step.text, step.typed) == (True, ["unknot adapt old.csv"])


def test_counted_figures_are_exact_with_all_labels_and_covered_with_few(adapted):
    scores, y = log(4000, 1, share=0.3)
    after, before, outputs = (scores > 0.5) * 1, (scores > 0.95) * 1, np.c_[1 - scores, scores]

    def figures(known):
        found = counted(adapted, np.where(known, y, -1), after, before, outputs[known])
        return [found.measured_gain, *found.measured.values(), *found.proportions.intervals]

    truth = figures(np.ones(4000, bool))
    assert truth[0].value == pytest.approx(np.mean(after == y) - np.mean(before == y))
    assert {figure.width for figure in truth} == {0}
    rng = np.random.default_rng(0)
    holds = [
        [found.low <= exact.value <= found.high for found, exact in zip(draw, truth, strict=True)]
        for draw in (figures(rng.random(4000) < 0.04) for _ in range(200))
    ]
    assert np.mean(holds, axis=0).min() >= 0.9
