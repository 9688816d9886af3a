import itertools
import pickle
import random
import subprocess
import sys

import numpy as np
import pytest
import torch
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from torch import nn
from torch.utils.data import Dataset, IterableDataset

import unknot
from unknot.deep import BoundMonitor, DeepAdapter


def quick(network="mlp", method="wrr", steps=6, **settings):
    return DeepAdapter(network, method, steps, **({"batch_size": 16} | settings))


def same_weights(first, second):
    pairs = zip(*(model.network_.state_dict().values() for model in (first, second)), strict=True)
    return all(torch.equal(a, b) for a, b in pairs)


class Counted(Dataset):
    def __init__(self, images, labels=None, length=None):
        self.images, self.labels, self.length, self.reads = images, labels, length, 0

    def __len__(self):
        return self.length or len(self.images)

    def __getitem__(self, row):
        self.reads += 1
        image = torch.from_numpy(self.images[row % len(self.images)])[None]
        return image if self.labels is None else (image, torch.tensor(self.labels[row]))


@pytest.mark.parametrize(
    ("network", "weights"),
    [
        ("mlp", 257 * 200 + 201 * 100 + 101 * 2),
        ("small_cnn", 10 * 32 + 289 * 64 + 1025 * 128 + 129 * 2),
        ("lenet", 26 * 6 + 151 * 16 + 65 * 120 + 121 * 84 + 85 * 2),
        ("conv1", 299 * 32 + (289 + 577) * 64 + (577 + 1153 + 513) * 128 + 129 * 2),
        ("conv2", 28 * 64 + 1603 * 50 + 53 * 100 + 103 * 100 + 101 * 2),
    ],
)
def test_each_network_has_the_papers_size_and_learns(network, weights, bars):
    model = quick(network, "erm", 40, batch_size=8).fit(bars.X, bars.y)
    assert sum(p.numel() for p in model.network_.parameters()) == weights
    assert model.score(bars.X, bars.y) > 0.9


def test_two_classes_give_two_columns_that_sum_to_one(bars):
    model = quick("small_cnn").fit(bars.X, bars.y, X_target=bars.Xt)
    probabilities = model.predict_proba(bars.Xt)
    assert probabilities.shape == (80, 2)
    np.testing.assert_allclose(probabilities.sum(1), 1)
    np.testing.assert_allclose(model.proportions_, probabilities.mean(0))


@pytest.mark.parametrize("names", [[-1, 1], [0, 2], ["cat", "dog"], [False, True]])
def test_labels_come_back_as_given(names, bars):
    X, y = bars.X.copy(), np.array(names)[bars.y]
    plain = quick().fit(bars.X, bars.y, bars.Xt).predict(bars.Xt)
    assert quick().fit(X, y, bars.Xt).predict(bars.Xt).tolist() == [names[c] for c in plain]
    np.testing.assert_array_equal(X, bars.X)


@pytest.mark.parametrize("method", ["wrr", "untangled"])
def test_true_shuffled_or_absent_target_labels_give_one_model(method, bars):
    absent = quick("conv2", method).fit(bars.X, bars.y, bars.Xt)
    domains = np.repeat([1, -1], [129, 80])
    for labels in (bars.yt, bars.yt[::-1]):
        watched = quick("conv2", method, record_every=2)
        watched.fit(bars.X, bars.y, bars.Xt, eval_target=(bars.Xt, labels))
        stacked = quick("conv2", method)
        stacked.fit(np.r_[bars.X, bars.Xt], np.r_[bars.y, labels], sample_domain=domains)
        assert same_weights(absent, watched)
        assert same_weights(absent, stacked)


def test_erm_with_batch_norm_never_sees_the_target(bars):
    first, second = (
        quick("conv2", "erm").fit(bars.X, bars.y, target)
        for target in (bars.Xt, 255 - np.tile(bars.Xt, (3, 1, 1)))
    )
    assert same_weights(first, second)


@pytest.mark.parametrize("rows", [129, 10])
def test_batch_norm_trains_on_an_awkward_number_of_rows(rows, bars):
    model = DeepAdapter("conv2", "dann", epochs=2, batch_size=128)
    model.fit(bars.X[:rows], bars.y[:rows], bars.Xt[:1])
    assert [row["epoch"] for row in model.history_] == [1, 2]
    assert np.isfinite(model.predict_proba(bars.Xt[:1])).all()


def test_uint8_floats_and_their_scale_give_one_result(bars):
    expected = quick().fit(bars.X, bars.y, bars.Xt).predict_proba(bars.Xt)
    for scale in (1 / 255, 1000.0):
        model = quick().fit(bars.X * scale, bars.y, bars.Xt * scale)
        np.testing.assert_allclose(model.predict_proba(bars.Xt * scale), expected, atol=1e-3)


def test_a_target_in_other_units_warns(bars):
    with pytest.warns(unknot.UnknotWarning, match="same type and scale"):
        quick(method="erm").fit(bars.X, bars.y, bars.Xt.astype(float))


def test_the_default_network_takes_rows_dense_or_sparse(drift):
    dense = DeepAdapter(steps=10).fit(drift.X, drift.y, drift.Xt)
    packed = DeepAdapter(steps=10).fit(sparse.coo_array(drift.X), drift.y, drift.Xt)
    assert same_weights(dense, packed)


def test_a_dataset_gives_the_result_of_its_arrays(bars):
    streamed = quick("lenet").fit(Counted(bars.X, bars.y), X_target=Counted(bars.Xt))
    assert same_weights(streamed, quick("lenet").fit(bars.X, bars.y, bars.Xt))
    np.testing.assert_array_equal(streamed.predict(Counted(bars.Xt)), streamed.predict(bars.Xt))


def test_a_huge_dataset_is_read_only_where_needed(bars):
    huge = Counted(bars.X[:128], length=2_000_000)
    quick(method="erm").fit(huge, np.arange(2_000_000) % 2)
    assert huge.reads < 5000


def test_own_module_is_copied_and_its_named_layer_read(drift):
    module = nn.Sequential(nn.Linear(2, 7), nn.Tanh(), nn.Linear(7, 3))
    before = module[0].weight.clone()
    model = quick(module, "reverse_kl", feature_layer="1").fit(drift.X, drift.y, drift.Xt)
    trained = model.network_.module
    assert torch.equal(module[0].weight, before)
    assert not torch.equal(trained[0].weight, before)
    expected = trained[:2](torch.from_numpy(drift.Xt)).detach()
    np.testing.assert_allclose(model.embed(drift.Xt), expected, atol=1e-6)


def test_history_has_oracle_figures_only_with_evaluation_labels(drift):
    settings = {"network": "mlp", "method": "wrr", "epochs": 2}
    blind = DeepAdapter(**settings).fit(drift.X, drift.y, drift.Xt).history_
    model = DeepAdapter(**settings).fit(
        drift.X, drift.y, drift.Xt, eval_target=(drift.Xt, drift.yt)
    )
    assert [row["step"] for row in blind] == [9, 18]
    assert blind[-1]["label_entanglement"] is None
    last = model.history_[-1]
    assert last["marginal_distance"] == pytest.approx(blind[-1]["marginal_distance"], abs=0.03)
    assert last["target_accuracy"] == model.score(drift.Xt, drift.yt)
    assert last["target_risk"] <= last["wrr"] + last["label_entanglement"]


def test_monitor_sees_a_swap_of_classes_only_with_target_labels():
    outputs, labels = torch.eye(2).requires_grad_(), torch.tensor([0, 1])
    monitor = BoundMonitor(from_logits=False)
    monitor.update(outputs, labels, outputs)
    assert monitor.compute().label_entanglement is None
    for _ in range(2):
        monitor.update(outputs, labels, outputs, 1 - labels)
    diagnosis = monitor.compute()
    assert diagnosis.wrr == pytest.approx(0)
    assert diagnosis.label_entanglement == pytest.approx(2**0.5)
    with pytest.raises(unknot.InputError, match="empty"):
        monitor.compute()


def test_fitting_leaves_global_generators_alone(bars):
    def states():
        legacy = np.random.get_state()[1]  # noqa: NPY002
        return torch.get_rng_state().tolist(), legacy.tolist(), random.getstate()

    before = states()
    pickle.loads(pickle.dumps(quick("conv2", "untangled").fit(bars.X, bars.y, bars.Xt)))
    assert states() == before


def test_a_clone_is_unfitted_and_fits_alike(bars):
    model = quick(method_options={"p": 1}).fit(bars.X, bars.y, bars.Xt)
    with pytest.raises(NotFittedError):
        clone(model).predict(bars.Xt)
    assert same_weights(model, clone(model).fit(bars.X, bars.y, bars.Xt))


def test_a_saved_model_predicts_alike_in_a_new_process(bars, tmp_path):
    model = quick("conv2", "reverse_kl", device="cpu").fit(
        bars.X, np.array(["a", "b"])[bars.y], bars.Xt
    )
    unknot.save(model, tmp_path / "model.unknot")
    np.savez(tmp_path / "expected.npz", X=bars.Xt, proba=model.predict_proba(bars.Xt))
    # This process imported torch before POT. The new one takes the other order.
    script = """import ot, torch, numpy as np, unknot
expected, model = np.load("expected.npz"), unknot.load("model.unknot")
np.testing.assert_allclose(model.predict_proba(expected["X"]), expected["proba"], atol=1e-6)
assert model.classes_.tolist() == ["a", "b"] and not torch.cuda.is_initialized()
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


class Endless(IterableDataset):
    def __iter__(self):
        return itertools.repeat(torch.zeros(1, 16, 16))


@pytest.mark.parametrize(
    ("settings", "arguments", "message"),
    [
        ({}, {"y": np.linspace(0, 1, 129)}, "continuous"),
        ({}, {"y": np.zeros(129)}, "one class"),
        ({}, {"y": [0, 1]}, "2 labels for the 129 rows"),
        ({}, {"X_target": np.zeros((4, 28, 28))}, "28×28 images"),
        ({}, {"X_target": np.zeros((0, 16, 16))}, "no rows"),
        ({}, {"X_target": np.full((4, 16, 16), np.nan)}, "X_target holds NaN"),
        ({}, {"X": np.zeros((129, 3, 16, 16))}, "channels-first"),
        ({}, {"X": Endless()}, "map-style"),
        ({"network": "lenet"}, {"X": np.zeros((129, 4, 4)), "X_target": None}, "too small"),
        ({"network": "vgg"}, {}, "no network 'vgg'"),
        ({"network": nn.Sequential(nn.Flatten(), nn.Linear(256, 5))}, {}, "2 classes"),
        ({"network": nn.Linear(2, 2), "method": "jdot"}, {}, "Set feature_layer"),
        ({"network": nn.Linear(2, 2), "feature_layer": "fc"}, {}, "no layer named 'fc'"),
        ({"epochs": 1}, {}, "not both"),
        ({"steps": 0}, {}, "steps must be"),
        ({"device": "tpu"}, {}, "not available"),
    ],
)
def test_bad_input_is_named(settings, arguments, message, bars):
    with pytest.raises(unknot.InputError, match=message):
        quick(**settings).fit(**({"X": bars.X, "y": bars.y, "X_target": bars.Xt} | arguments))


def test_a_network_that_gives_one_answer_says_so():
    y = np.repeat([0, 1], [60, 20])
    with pytest.warns(unknot.UnknotWarning, match="hardly better than a guess"):
        quick(steps=30).fit(np.ones((80, 2)), y)
    assert quick(steps=60).fit(np.c_[y, -y], y).notes_ == []


def test_so_does_one_whose_answers_vary_but_mean_nothing():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(2100, 5)), rng.integers(2, size=2100)
    with pytest.warns(unknot.UnknotWarning, match="hardly better than a guess"):
        model = quick(steps=60).fit(X[:100], y[:100], eval_source=(X[100:], y[100:]))
    assert len(set(model.predict(X[100:]))) == 2
