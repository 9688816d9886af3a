"""Training away from the CPU, without a GPU.

PyTorch's fake tensors hold no values. They refuse an operation across two devices, and any reading
of a value, which on a GPU would make the host wait. A CPU build fakes only the "meta" device.
"""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.utils.data import Dataset

import unknot
from unknot.deep import DeepAdapter, Method, wasserstein_loss
from unknot.deep.data._inputs import Domain, Inputs
from unknot.deep.methods import make_method
from unknot.deep.networks._architectures import build
from unknot.deep.networks._network import Network
from unknot.deep.training._batches import Batches
from unknot.deep.training._plan import Plan
from unknot.deep.training._trainer import Trainer
from unknot.deep.training._workers import Workers, find_device

DEVICE = torch.device("meta")
PLAN = Plan(100, 10, 100, 4, 1e-3, "constant", 0, True, False, False)


def take_a_step_on_the_device(method, monkeypatch, network="mlp"):
    # Fused Adam refuses this device.
    monkeypatch.setattr(
        torch.optim, "Adam", lambda weights, lr, fused: torch.optim.SGD(weights, lr)
    )
    images = np.random.default_rng(0).integers(256, size=(8, 16, 16, 3), dtype=np.uint8)
    domain = Domain(Inputs(images, "X"), np.arange(8) % 2)
    sample = domain.inputs.sample()
    network = build(network, sample, 2, as_in_paper=True)
    network.separate_domains()
    method.prepare(network, network.infer(sample))
    trainer = Trainer(network, method, nn.Identity(), domain, domain, PLAN, Workers(DEVICE))
    batches = list(trainer.batches.starting_at(0, n_jobs=0))
    monkeypatch.setattr(trainer.batches, "starting_at", lambda *_: iter(batches[:1]))
    with FakeTensorMode(allow_non_fake_inputs=True):
        trainer.run(dict, None, {})
    return trainer.step


@pytest.mark.parametrize(
    ("name", "options", "network"),
    [
        *((name, {}, "mlp") for name in ("erm", "lje", "wrr", "mmd", "reverse_kl", "mcc", "cdan")),
        ("wrr", {"distance": "js", "loss": "euclidean"}, "mlp"),
        ("erm", {}, "conv2"),
        ("lje", {}, "conv2"),
        ("dann", {"discriminator": "convolutional"}, "lenet"),
    ],
)
def test_a_step_stays_on_the_device_and_never_waits_for_it(name, options, network, monkeypatch):
    assert take_a_step_on_the_device(make_method(name, options), monkeypatch, network) == 1


@pytest.mark.parametrize("teacher", ["transport", "neighbours"])
def test_so_does_a_step_of_the_default_once_it_adapts(teacher, monkeypatch):
    method = make_method("untangled", {"teacher": teacher})
    method._known_start = -1.0
    assert take_a_step_on_the_device(method, monkeypatch) == 1


class Misplaced(Method):
    def penalty(self, step):
        return (step.target.logits - torch.zeros(2)).sum()


class Waiting(Method):
    def penalty(self, step):
        return step.target.logits.sum() * step.source.logits.sum().item()


@pytest.mark.parametrize(("method", "error"), [(Misplaced, "device"), (Waiting, "_local_scalar")])
def test_fake_tensors_do_catch_both_faults(method, error, monkeypatch):
    with pytest.raises(RuntimeError, match=error):
        take_a_step_on_the_device(method(), monkeypatch)


def test_a_loaded_network_predicts_on_the_device_asked_for(drift, tmp_path, monkeypatch):
    model = DeepAdapter("mlp", "erm", 2, device="cpu").fit(drift.X, drift.y)
    expected = model.predict_proba(drift.Xt)
    unknot.save(model.set_params(device="cuda:99"), tmp_path / "model.unknot")
    loaded = unknot.load(tmp_path / "model.unknot")
    with pytest.warns(unknot.UnknotWarning, match="CPU predicts"):
        np.testing.assert_allclose(loaded.predict_proba(drift.Xt), expected)

    monkeypatch.setattr("unknot.deep._adapter.find_device", lambda name: DEVICE)
    monkeypatch.setattr(Network, "read", lambda network, *_, **__: torch.zeros(1, 3))
    loaded.predict(drift.Xt)
    assert {tensor.device for tensor in loaded.network_.state_dict().values()} == {DEVICE}


def test_a_rank_without_a_gpu_of_its_own_is_told_what_to_do(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setenv("LOCAL_RANK", "1")
    assert find_device("auto") == torch.device("cuda:1")
    monkeypatch.setenv("LOCAL_RANK", "2")
    with pytest.raises(unknot.InputError, match="--nproc-per-node 2"):
        find_device("auto")


def test_cudnn_is_deterministic_in_a_step_and_as_it_was_afterwards(drift):
    seen = set()

    class Watching(Method):
        def penalty(self, step):
            seen.add(torch.backends.cudnn.deterministic)
            return 0.0

    DeepAdapter("mlp", Watching, 2).fit(drift.X, drift.y, drift.Xt)
    assert seen == {True}
    assert not torch.backends.cudnn.deterministic


def test_mps_gets_no_channels_last_weights(monkeypatch):
    network = build("conv2", torch.rand(2, 3, 16, 16), 2)
    network.place(torch.device("cpu"))
    weights = network.module.trunk[0].weight
    assert not weights.is_contiguous()
    move = nn.Module.to
    monkeypatch.setattr(Network, "to", lambda self, *device, **layout: move(self, "cpu", **layout))
    network.place(torch.device("mps"))
    assert weights.is_contiguous()


@pytest.mark.parametrize("p", [1, 2])
def test_on_mps_a_loss_has_its_gradient_without_cdist(p, monkeypatch):
    x = torch.randn(9, 3, generator=torch.Generator().manual_seed(0), requires_grad=True)

    def gradient():
        return torch.autograd.grad(wasserstein_loss(x[:5], x[4:], p, 0.5, annealed=True), x)

    expected = gradient()
    monkeypatch.setattr(torch.Tensor, "is_mps", True)
    monkeypatch.delattr(torch, "cdist")
    torch.testing.assert_close(gradient(), expected)


def test_mixed_precision_is_bfloat16_only_inside_the_network(drift):
    seen = set()

    class Watching(Method):
        def prepare(self, network, example):
            head = network.module.head
            head.register_forward_hook(lambda layer, _, out: seen.add((layer.training, out.dtype)))

        def penalty(self, step):
            assert step.target.logits.dtype == step.target.features.dtype == torch.float32
            return 0.0

    model = DeepAdapter("mlp", Watching, 40, 16, mixed_precision=True, record_every=40)
    assert model.fit(drift.X, drift.y, drift.Xt).score(drift.X, drift.y) > 0.9
    assert seen == {(True, torch.bfloat16), (False, torch.float32)}


class Jittered(Dataset):
    def __len__(self):
        return 8

    def __getitem__(self, row):
        return row + torch.rand(2)


def test_loading_in_other_processes_gives_the_same_random_batches():
    domain = Domain(Inputs(Jittered(), "X"), np.arange(8) % 2)
    batches = Batches(domain, domain, replace(PLAN, steps=3), Workers(torch.device("cpu")))
    here, there = (list(batches.starting_at(1, n_jobs)) for n_jobs in (0, 1))
    assert len(here) == 2
    assert not torch.equal(here[0].source % 1, here[1].source % 1)
    assert all(torch.equal(a.target, b.target) for a, b in zip(here, there, strict=True))
