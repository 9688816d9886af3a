"""The deep default on rows of features: gas-sensor readings that drift from batch to batch.

Run: python benchmarks/deep_rows.py
"""

import os
import warnings
from pathlib import Path

import numpy as np
from sklearn.datasets import load_svmlight_file

from unknot import UnknotWarning
from unknot.deep import DeepAdapter

FOLDER = Path(os.environ.get("UNKNOT_SHARED", "../shared")) / "data" / "gas_sensor_drift"


def batch(number):
    X, y = load_svmlight_file(FOLDER / f"batch{number}.dat", n_features=128)
    X = X.toarray()
    return np.sign(X) * np.log1p(np.abs(X)), y


if __name__ == "__main__":
    warnings.simplefilter("ignore", UnknotWarning)
    print("| Batches | Source only | `untangled` | Guard stopped it |\n" + "| --- " * 4 + "|")
    for source, target in [(1, 2), (1, 6), (2, 3), (2, 6), (6, 1)]:
        (X, y), (Xt, yt) = batch(source), batch(target)
        before, after = (DeepAdapter(record_every=2400).fit(X, y, rows) for rows in (None, Xt))
        scores = " | ".join(f"{100 * model.score(Xt, yt):.1f}" for model in (before, after))
        print(f"| {source}→{target} | {scores} | {'yes' if after.notes_ else 'no'} |")
