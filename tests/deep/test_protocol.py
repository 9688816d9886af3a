"""The authors' protocol, and the meaning of what releases stored."""

import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

import unknot
from unknot.deep import DeepAdapter, Method
from unknot.deep.networks._architectures import build
from unknot.deep.training._checkpoint import Checkpoint
from unknot.deep.training._randomness import seeded

RELEASED = Path(__file__).with_name("release-0.1")
SETTINGS = Path(__file__).with_name("removed-settings")


def rows_seen(n_source, n_target, **settings):
    """Each step's source and target rows, which hold their own numbers."""
    seen = []

    class Listing(Method):
        def objective(self, network, batch, augment):
            seen.append([side[:, 0].int().tolist() for side in (batch.source, batch.target)])
            return self.risk(network(batch.source), batch.labels)

    X = np.arange(max(n_source, n_target), dtype=float)[:, None]
    model = DeepAdapter("mlp", Listing, batch_size=4, record_every=99, **settings)
    model.fit(X[:n_source], np.arange(n_source) % 2, X[:n_target])
    return np.swapaxes(seen, 0, 1)


def test_an_epoch_ends_with_the_smaller_domain_and_drops_its_short_batch():
    source, target = rows_seen(30, 10, protocol="paper", epochs=2, shuffle=False)
    assert source.tolist() == target.tolist() == [[0, 1, 2, 3], [4, 5, 6, 7]] * 2
    source, target = rows_seen(30, 10, protocol="paper", epochs=3)
    assert [len(set(epoch)) for epoch in target.reshape(3, 8)] == [8] * 3
    assert len(np.unique(source)) > 8


def test_other_protocols_pass_over_the_larger_domain():
    source, _ = rows_seen(30, 10, epochs=1)
    assert len(source) == 8
    assert len(np.unique(source)) == 30


def test_a_target_too_small_for_the_default_length_is_pointed_out(drift):
    with pytest.warns(unknot.UnknotWarning, match="at most 40 of the 600 source rows"):
        DeepAdapter("mlp", "erm", batch_size=4, record_every=99).fit(drift.X, drift.y, drift.Xt[:5])


@pytest.mark.parametrize(("method", "protocol"), [("wrr", "paper"), ("untangled", "standardised")])
def test_a_method_has_its_own_protocol_by_default(method, protocol, drift):
    assert DeepAdapter("mlp", method, 1).fit(drift.X, drift.y).protocol_ == protocol


def test_pixels_stay_raw_but_rows_of_features_do_not():
    images, rows = 0.8 * torch.rand(9, 1, 16, 16), 5 + torch.rand(9, 3)
    assert torch.equal(build("lenet", images, 2, as_in_paper=True).module.scale(images), images)
    assert build("mlp", rows, 2, as_in_paper=True).module.scale(rows).mean().abs() < 1e-4


def test_conv1_starts_from_pytorchs_default_weights():
    layer = build("conv1", torch.rand(2, 1, 16, 16), 2, as_in_paper=True).module.trunk[2]
    assert layer.weight.abs().max().item() == pytest.approx((32 * 9) ** -0.5, rel=0.01)


@pytest.mark.parametrize(("network", "width"), [("mlp", 100), ("conv2", 100), ("lenet", 84)])
def test_reverse_kl_doubles_the_last_hidden_layer(network, width, bars):
    model = DeepAdapter(network, "reverse_kl", 1, 4).fit(bars.X[:8], bars.y[:8])
    assert model.embed(bars.X[:1]).shape == (1, width)  # With no target, this is plain training.
    model.fit(bars.X[:8], bars.y[:8], bars.Xt[:8])
    assert model.embed(bars.X[:1]).shape == (1, 2 * width)
    assert not list(model.network_.bottleneck.parameters())


def normalising_network():
    with seeded(torch.device("cpu"), 0):
        return torch.nn.Sequential(torch.nn.BatchNorm1d(2), torch.nn.Linear(2, 3))


def test_batch_norm_keeps_each_domains_statistics_outside_the_papers_protocol(drift):
    X, y, far, network = drift.X, drift.y, drift.X + 10, normalising_network()
    settings = {"steps": 150, "learning_rate": 0.1, "record_every": 150, "protocol": "standardised"}
    alone = DeepAdapter(network, "erm", **settings).fit(X, y)
    model = DeepAdapter(network, "mmd", method_options={"weight": 0}, **settings).fit(X, y, far)
    for copy in (model, pickle.loads(pickle.dumps(model))):
        source = copy.predict_proba(X, domain="source")
        np.testing.assert_allclose(source, alone.predict_proba(X), atol=1e-5)
        assert copy.score(far, y) > 0.95
    assert model.history_[-1]["source_accuracy"] == alone.score(X, y) > 0.95
    with pytest.warns(unknot.UnknotWarning, match="guess"):
        model.set_params(protocol="paper").fit(X, y, far)
    assert np.mean(model.predict(X, domain="source") == y) < 0.5


def test_a_network_that_never_adapts_has_the_sources_statistics_for_both(drift):
    model = DeepAdapter(normalising_network(), steps=8, method_options={"least_accuracy": 2})
    with pytest.warns(unknot.UnknotWarning, match="source alone"):
        model.fit(drift.X, drift.y, drift.X + 10)
    assert model.network_.module[0].running_mean.min() > 0.3
    np.testing.assert_array_equal(model.embed(drift.X), model.embed(drift.X, domain="source"))


@pytest.mark.parametrize("method", ["wrr", "jdot", "dann", "mmd", "reverse_kl", "cc"])
def test_a_released_checkpoint_resumes_under_todays_protocol_and_says_so(method, tmp_path):
    """Release 0.1 wrote the first half of this run."""
    rng = np.random.default_rng(0)
    X, Xt, y = rng.random((22, 3)), rng.random((9, 3)) + 0.5, np.arange(22) % 2
    layers = torch.nn.Sequential(torch.nn.Linear(3, 4), torch.nn.Tanh(), torch.nn.Linear(4, 2))
    torch.nn.init.constant_(layers[0].weight, 9.0)
    options = {"dann": {"width": 3}, "jdot": {"feature_weight": 1.0}}.get(method)
    path = Path(shutil.copy(RELEASED / f"{method}.safetensors", tmp_path))
    stored = Checkpoint.read(path)
    model = DeepAdapter(layers, method, None, 8, epochs=4, record_every=6, learning_rate=0.05)
    model.set_params(feature_layer="1", method_options=options, checkpoint=path)
    with pytest.warns(unknot.UnknotWarning, match="earlier unknot"):
        model.fit(X, y, Xt, y_target=y[:9] if method == "cc" else None)
    assert (model.protocol_, model.history_[:-1]) == ("standardised", stored.history)
    # Each of the six steps of Adam moves a weight by about the learning rate at most.
    moved = model.network_.module[0].weight - stored.tensors["network.module.0.weight"]
    assert 0 < moved.abs().max() < 0.4


def test_a_checkpoint_keeps_its_protocol_and_is_refused_under_another(drift, tmp_path):
    model = DeepAdapter("mlp", "erm", 2, checkpoint=tmp_path / "run", protocol="standardised")
    model.fit(drift.X, drift.y)
    assert model.set_params(protocol=None).fit(drift.X, drift.y).protocol_ == "standardised"
    with pytest.raises(unknot.InputError, match="another protocol"):
        model.set_params(protocol="paper").fit(drift.X, drift.y)


@pytest.mark.parametrize("name", ["implied", "undoubled", "joint"])
def test_a_stored_network_with_a_removed_setting_predicts_as_it_did(name, tmp_path):
    data, model = np.load(SETTINGS / "expected.npz"), unknot.load(SETTINGS / f"{name}.unknot")
    unknot.save(model, tmp_path / "again.unknot")
    for loaded in (model, unknot.load(tmp_path / "again.unknot")):
        np.testing.assert_allclose(loaded.predict_proba(data["X"]), data[name], atol=1e-5)
    assert len(model.fit(data["X"], np.arange(8) % 2, data["X"]).history_) == 1
