"""The deep default on rows of features: gas-sensor readings that drift from batch to batch.

Every method gets the settings of DeepAdapter(), and cells are its gain over erm, in points.
Run: python benchmarks/deep_rows.py [--methods untangled wrr:euclidean] [--augment] [--held-out]
"""

import argparse
import os
import warnings
from functools import cache
from itertools import permutations
from pathlib import Path

import numpy as np
from sklearn.datasets import load_svmlight_file

from unknot import UnknotWarning
from unknot.deep import DeepAdapter

FOLDER = Path(os.environ.get("UNKNOT_SHARED", "../shared")) / "data" / "gas_sensor_drift"
PAIRS = [(1, 2), (1, 6), (2, 3), (2, 6), (6, 1)]
HELD_OUT = [pair for pair in permutations((1, 2, 3, 4, 6), 2) if pair not in PAIRS]
SETTINGS = {"steps": 2400, "learning_rate": 5e-3, "schedule": "cosine", "protocol": "standardised"}


@cache
def batch(number):
    X, y = load_svmlight_file(FOLDER / f"batch{number}.dat", n_features=128)
    X = X.toarray()
    return np.sign(X) * np.log1p(np.abs(X)), y


@cache
def trained(method, source, target, seed, augment):
    name, _, loss = method.partition(":")
    settings = SETTINGS | {"method_options": {"loss": loss or "cross_entropy"}, "augment": augment}
    model = DeepAdapter("mlp", name, random_state=seed, record_every=2400, **settings)
    return model.fit(*batch(source), batch(target)[0] if target else None)


def accuracy(method, source, target, seed, augment):
    model = trained(method, source, None if method == "erm" else target, seed, augment)
    return 100 * model.score(*batch(target))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--methods", nargs="+", default=["untangled"])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--augment", action="store_true")
    parser.add_argument("--held-out", action="store_true", help="The pairs that tuned nothing.")
    options = parser.parse_args()
    pairs = HELD_OUT if options.held_out else PAIRS
    warnings.simplefilter("ignore", UnknotWarning)
    print("| Method | " + " | ".join(f"{s}→{t}" for s, t in pairs) + " | Mean | Worst run |")
    print("| --- " * (len(pairs) + 3) + "|")

    def scores(method):
        seeds = range(options.seeds)
        return np.array([[accuracy(method, *p, s, options.augment) for p in pairs] for s in seeds])

    erm = scores("erm")
    print("| `erm` | " + " | ".join(f"{x:.1f}" for x in [*erm.mean(0), erm.mean()]) + " | |")
    for method in options.methods:
        gains = scores(method) - erm
        cells = " | ".join(f"{x:+.1f}" for x in [*gains.mean(0), gains.mean(), gains.min()])
        print(f"| `{method}` | {cells} |", flush=True)


if __name__ == "__main__":
    main()
