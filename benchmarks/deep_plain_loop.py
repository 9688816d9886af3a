"""Table 4's MNIST→USPS from a bare PyTorch loop and GeomLoss, to rule out unknot's own trainer.

Rows are drawn as by the authors' samplers. Only the reading of the images is unknot's.
Run: python benchmarks/deep_plain_loop.py
"""

import os
from pathlib import Path

import numpy as np
import torch
from geomloss import SamplesLoss
from torch import nn
from torch.nn import functional as F

from unknot.experiments._scenarios import load

DATA = Path(os.environ.get("UNKNOT_SHARED", "../shared")) / "data"
EPOCHS, BATCH, SEEDS = 5, 64, 3


def tensors(split):
    return torch.tensor(split.images)[:, None] / 255, torch.tensor(split.labels)


def lenet():
    layers = [nn.Conv2d(1, 6, 5, padding=2), nn.ReLU(), nn.AvgPool2d(2)]
    layers += [nn.Conv2d(6, 16, 5), nn.ReLU(), nn.AvgPool2d(2), nn.Flatten()]
    layers += [nn.Linear(64, 120), nn.ReLU(), nn.Linear(120, 84), nn.ReLU(), nn.Linear(84, 10)]
    return nn.Sequential(*layers)


def evenly_by_class(labels, count):
    return torch.multinomial(1 / labels.bincount()[labels], count, replacement=True)


def accuracy(source, target, balanced, seed):
    (X, y), (X_target, y_target) = tensors(source.train), tensors(target.train)
    torch.manual_seed(seed)
    network, sinkhorn = lenet(), SamplesLoss("sinkhorn", p=2, blur=0.05)
    adam = torch.optim.Adam(network.parameters(), 1e-3)
    count = len(X) // BATCH * BATCH
    for _ in range(EPOCHS):
        if balanced:
            orders = evenly_by_class(y, count), evenly_by_class(y_target, count)
        else:
            orders = torch.arange(count), torch.randint(len(X_target), (count,))
        for ours, theirs in zip(*(order.split(BATCH) for order in orders), strict=True):
            outputs = network(X[ours])
            risk = (outputs - F.one_hot(y[ours], 10)).norm(dim=1).mean()
            adam.zero_grad()
            (risk + sinkhorn(outputs, network(X_target[theirs]))).backward()
            adam.step()
    images, labels = tensors(target.test)
    right = (network(images).argmax(1) == labels).float()
    weights = 1 / labels.bincount()[labels] if balanced else None
    return 100 * np.average(right, weights=weights)


def main():
    source, target = load("mnist-usps", DATA)
    for name, balanced in (("Unbalanced", False), ("Balanced, an oracle", True)):
        scores = [accuracy(source, target, balanced, seed) for seed in range(SEEDS)]
        seeds = ", ".join(f"{score:.1f}" for score in scores)
        print(f"{name}: {np.mean(scores):.1f} ± {np.std(scores, ddof=1):.1f} ({seeds})", flush=True)


if __name__ == "__main__":
    main()
