"""Every result prints, renders in a notebook, and becomes a frame and a plot."""

import re

import numpy as np
import pytest
from matplotlib.figure import Figure

import unknot
from unknot.report import percent

EMPTY = re.compile(r"\b(None|nan)\b")
ODD = r"<b>$\bad{$"


@pytest.fixture(scope="module")
def fitted():
    rng = np.random.default_rng(0)
    codes = rng.integers(2, size=600)
    X, y = rng.normal(size=(600, 3)) + 2 * codes[:, None], np.array([ODD, "z"])[codes]
    X[300:, 0] += 2
    return unknot.AutoAdapter().fit(X[:300], y[:300], X[300:]), X, y


@pytest.fixture(scope="module")
def results(fitted):
    model, X, y = fitted
    outputs = model.predict_proba_source_only(X[300:])
    monitor = unknot.Monitor(alerts="recall<1").fit(model.source_proba_, y[:300], X[:300])
    checked = monitor.check(outputs, X[300:], y[300:])
    diagnosis = unknot.diagnose(model.source_proba_, y[:300], outputs)
    accuracy, mix = model.estimated_accuracy_, checked.proportions
    # Each with one column of its frame, and what that holds.
    return {
        "assessed": (
            found := model.assess(X[300:]),
            "low",
            [m.low for m in found.metrics.values()],
        ),
        "checked": (checked, "source", [m.value for m in monitor.metrics_.values()]),
        "shift": (model.shift_, "distance", [c.distance for c in model.shift_.columns]),
        "accuracy": (accuracy, "recall", accuracy.recall),
        "mix": (mix, "value", [np.mean(y[300:] == label) for label in (ODD, "z")]),
        "diagnosis": (
            diagnosis,
            "value",
            [diagnosis.source_risk, diagnosis.marginal_distance, diagnosis.risk_floor],
        ),
    }


@pytest.mark.parametrize("name", ["assessed", "checked", "shift", "accuracy", "mix", "diagnosis"])
def test_a_result_is_readable_in_every_form(name, results):
    result, column, expected = results[name]
    frame = result.to_frame()
    assert len(frame) > 0
    assert frame[column].to_list() == pytest.approx(expected)
    axes = result.plot(Figure().add_subplot())
    axes.figure.draw_without_rendering()
    assert [tick.get_text() for tick in axes.get_yticklabels()] == frame.to_series().to_list()
    assert not EMPTY.search(str(result) + result._repr_html_())
    assert ODD not in result._repr_html_()


def test_an_assessment_is_the_adapters_own_and_survives_saving(fitted, tmp_path):
    model, X, _ = fitted
    found = model.assess(X[300:])
    assert found.metrics["accuracy"].value == model.estimated_accuracy_.value
    assert found.proportions.values == pytest.approx(model.proportions_)
    unknot.save(model, tmp_path / "model.unknot")
    assert unknot.load(tmp_path / "model.unknot").assess(X[300:]).to_dict() == found.to_dict()


def test_nearly_all_is_not_shown_as_all():
    shown = [percent(share) for share in (0, 0.001, 0.5, 0.999, 1)]
    assert shown == ["0%", "0.1%", "50%", "99.9%", "100%"]


@pytest.mark.parametrize("loss", ["euclidean", "zero_one", "squared_euclidean"])
@pytest.mark.parametrize("labels", [None, [0, 1, 1], [0, 0, 0], [0, None, 1]])
def test_any_diagnosis_renders_in_a_notebook(labels, loss):
    outputs = np.eye(2)[[0, 1, 1]]
    fragment = unknot.diagnose(outputs, [0, 1, 1], outputs, labels, loss=loss)._repr_html_()
    assert fragment.startswith('<div class="unknot"')
    assert ("needs target labels" in fragment) == (labels is None)
    assert not EMPTY.search(fragment)


def test_subsampling_is_stated():
    rng = np.random.default_rng(0)
    source, target = rng.dirichlet([1, 1, 1], (2, 90))
    with pytest.warns(unknot.UnknotWarning):
        diagnosis = unknot.diagnose(source, source.argmax(axis=1), target, max_outputs=30)
    error = diagnosis.sampling_errors["marginal_distance"]
    assert f"± {error:.3f}" in diagnosis._repr_html_()
