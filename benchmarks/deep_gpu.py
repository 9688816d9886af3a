"""Check and time training on a GPU, beside the CPU. It needs no data, and exits 1 on a failure.

Run: python benchmarks/deep_gpu.py [--device cuda] [--steps 200]
"""

import argparse
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch.utils.data import TensorDataset

import unknot
from unknot.deep import DeepAdapter, wasserstein_loss
from unknot.deep.methods import METHODS, is_oracle


def bars(n, brightness, seed):
    """Colour images whose class is the row that is lit."""
    labels = np.arange(n) % 4
    images = np.random.default_rng(seed).integers(0, 40, (n, 16, 16, 3), dtype=np.uint8)
    for label in range(4):
        images[labels == label, 4 * label : 4 * label + 2] = brightness
    return images, labels


(X, y), (Xt, yt) = bars(256, 255, 0), bars(256, 160, 1)


def fit(method, device, steps, network="small_cnn", **settings):
    model = DeepAdapter(network, method, steps, device=device, record_every=steps, **settings)
    return model.fit(X, y, Xt, y_target=yt if is_oracle(method) else None)


def milliseconds_a_step(method, device, steps, **settings):
    """From two runs of different lengths, so that setting up and the history cancel."""
    seconds = []
    for length in (1, steps, 2 * steps):
        started = time.perf_counter()
        model = fit(method, device, length, **settings)
        seconds.append(time.perf_counter() - started)
    return 1000 * (seconds[2] - seconds[1]) / steps, model


def check_method(method, device, steps):
    if method not in ("untangled", "reverse_kl"):  # These draw from the device's own generator.
        here, there = (fit(method, place, 1).history_[0]["loss"] for place in ("cpu", device))
        np.testing.assert_allclose(there, here, rtol=0.02)
    cpu, _ = milliseconds_a_step(method, "cpu", max(2, steps // 10))
    full, model = milliseconds_a_step(method, device, steps)
    mixed, mixed_model = milliseconds_a_step(method, device, steps, mixed_precision=True)
    assert model.network_.device.type == torch.device(device).type
    assert min(model.score(X, y), mixed_model.score(X, y)) > 0.9, "The source was not learnt."
    return f"{full:.1f} ms a step, {mixed:.1f} in mixed precision, {cpu:.1f} on the CPU"


def check_losses(device):
    clouds = torch.randn(2, 64, 10, generator=torch.Generator().manual_seed(0))
    for options in ({}, {"blur": 0.5, "tol": 1e-3}, {"blur": 0.05, "annealed": True}):
        results = []
        for place in ("cpu", device):
            both = clouds.to(place).requires_grad_()
            value = wasserstein_loss(*both, p=2, **options)
            assert value.device == both.device
            results.append([value.cpu(), torch.autograd.grad(value, both)[0].cpu()])
        torch.testing.assert_close(*results, rtol=0.01, atol=1e-3)


def check_dataset_on_the_device(device, steps):
    images = torch.from_numpy(X).permute(0, 3, 1, 2).to(device)
    dataset = TensorDataset(images, torch.from_numpy(y).to(device))
    model = DeepAdapter("conv2", "wrr", steps, device=device).fit(dataset, X_target=dataset)
    assert model.score(dataset, y) > 0.9


def check_files(device):
    with tempfile.TemporaryDirectory() as folder:
        train = partial(fit, "dann", device, 10, "conv2", checkpoint=Path(folder, "run"))
        expected = (model := train()).predict_proba(Xt)
        np.testing.assert_allclose(train().predict_proba(Xt), expected, atol=1e-3)
        unknot.save(model, Path(folder, "model.unknot"))
        loaded = unknot.load(Path(folder, "model.unknot"))
    for place in (device, "cpu"):
        got = loaded.set_params(device=place).predict_proba(Xt)
        np.testing.assert_allclose(got, expected, atol=0.01)
        assert loaded.network_.device.type == torch.device(place).type


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--methods", nargs="*", default=list(METHODS))
    options = parser.parse_args()
    device, steps = options.device, options.steps
    warnings.simplefilter("ignore", unknot.UnknotWarning)
    try:
        fit("erm", device, 1)
    except unknot.InputError as error:
        sys.exit(str(error))

    checks = {
        "transport losses": partial(check_losses, device),
        "a Dataset on the device": partial(check_dataset_on_the_device, device, steps),
        "checkpoint and model file": partial(check_files, device),
    } | {method: partial(check_method, method, device, steps) for method in options.methods}
    failed = False
    for name, check in checks.items():
        try:
            print(f"ok     {name:26} {check() or ''}", flush=True)
        except Exception as error:
            failed = True
            print(f"FAILED {name:26} {type(error).__name__}: {error}", flush=True)
    sys.exit(failed)


if __name__ == "__main__":
    main()
