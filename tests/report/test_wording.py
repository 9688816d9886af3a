import re

import numpy as np
import pytest
from scipy.stats import binomtest

import unknot
from unknot.report import measured_range, percent, verdict


def model(estimate, truth=None, width=0.08):
    interval = {"value": estimate, "low": estimate - width / 2, "high": estimate + width / 2}
    return {"estimated_accuracy": interval, "target_accuracy": truth}


def summary(kind, before, after, labelled=0):
    return after | {
        "command": "adapt",
        "shift": {"kind": kind, "explanation": ""},
        "source_only": before,
        "source_accuracy": 0.9,
        "classes": ["a", "b"],
        "source_proportions": {"a": 0.5, "b": 0.5},
        "proportions": {"a": 0.55, "b": 0.45},
        "n_target": 100,
        "n_target_labelled": labelled,
    }


@pytest.mark.parametrize(
    ("record", "headline", "trust"),
    [
        (
            summary("none", model(0.9), model(0.9)),
            "No shift was found. Accuracy is an estimated 90%, with or without adapting.",
            "Well",
        ),
        (
            summary("feature", model(0.6), model(0.8)),
            "The features shifted. Adapting may raise accuracy from about 60% to about 80%.",
            "Moderately",
        ),
        (
            summary("label", model(0.6, 0.1), model(0.8, 0.7, width=0.3), labelled=10),
            "The class mix shifted. Adapting may raise accuracy from about 60% to about 80%.",
            "Only roughly",
        ),
        (
            summary("label", model(0.6, 0.1), model(0.8, 0.2, width=0.3), labelled=10),
            "The class mix shifted. Adapting raises accuracy from 10% to 20% on the 10 labelled "
            "target rows.",
            "Your labels say 20%",
        ),
        (
            summary("feature", model(0.6, 0.7), model(0.8, 0.5), labelled=100),
            "The features shifted. Adapting lowers accuracy from 70% to 50%.",
            "Your labels say 50%",
        ),
    ],
)
def test_the_verdict_claims_only_what_is_known(record, headline, trust):
    found = verdict(record)
    assert (found.headline, found.answers[2].short) == (headline, trust)


def test_a_target_too_small_to_test_is_not_called_unshifted():
    record = summary("none", model(0.9), model(0.9))
    record["shift"]["feature_p_value"] = None
    assert [answer.short for answer in verdict(record).answers] == [
        "Unknown",
        "About 90%",
        "Moderately",
    ]


@pytest.mark.parametrize("right", [0, 1, 27, 50])
def test_a_few_labels_give_the_exact_binomial_interval(right):
    found = measured_range(right / 50, {"n_target": 100, "n_target_labelled": 50})
    assert (found["low"], found["high"]) == pytest.approx(binomtest(right, 50).proportion_ci())


def test_nearly_all_is_not_shown_as_all():
    shown = [percent(share) for share in (0, 0.001, 0.5, 0.999, 1)]
    assert shown == ["0%", "0.1%", "50%", "99.9%", "100%"]


def test_a_missed_estimate_and_harm_are_admitted():
    found = verdict(summary("feature", model(0.6, 0.7), model(0.8, 0.5), labelled=100))
    assert "26.0 points below the likely range" in found.answers[2].detail
    assert "outside the estimate's range" in found.alerts[0]
    assert found.advice[0].startswith("Adapting did harm")


@pytest.mark.parametrize("loss", ["euclidean", "zero_one", "squared_euclidean"])
@pytest.mark.parametrize("labels", [None, [0, 1, 1], [0, 0, 0], [0, None, 1]])
def test_any_diagnosis_renders_in_a_notebook(labels, loss):
    outputs = np.eye(2)[[0, 1, 1]]
    fragment = unknot.diagnose(outputs, [0, 1, 1], outputs, labels, loss=loss)._repr_html_()
    assert fragment.startswith('<div class="unknot"')
    assert ("needs target labels" in fragment) == (labels is None)
    assert not re.search(r"\b(None|nan)\b", fragment)


def test_subsampling_is_stated():
    rng = np.random.default_rng(0)
    source, target = rng.dirichlet([1, 1, 1], (2, 90))
    with pytest.warns(unknot.UnknotWarning):
        diagnosis = unknot.diagnose(source, source.argmax(axis=1), target, max_outputs=30)
    error = diagnosis.sampling_errors["marginal_distance"]
    assert f"± {error:.3f}" in diagnosis._repr_html_()
