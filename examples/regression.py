"""Carry a calibration from one made-up spectrometer to another, then spend twenty lab results.

docs/regression.md does the same from the shell, on the files that this writes.
"""

import numpy as np
import polars as pl

import unknot

rng, bands = np.random.default_rng(0), np.linspace(0, 1, 30)
peaks = np.exp(-(((bands - np.array([[0.3], [0.45], [0.7]])) / 0.15) ** 2))


def samples(n: int, protein: float, drift: float) -> tuple[pl.DataFrame, np.ndarray]:
    """Protein, water and oil absorb at their peaks. ``drift`` bends the baseline and the gain."""
    contents = rng.normal([protein, 10, 4], [1, 1, 0.5], (n, 3))
    spectra = contents @ peaks * (1 + 0.1 * drift) + drift * np.cos(9 * bands)
    spectra += rng.normal(0, 0.05, spectra.shape)
    names = [f"nm{1100 + 40 * k}" for k in range(len(bands))]
    return pl.DataFrame(spectra.round(3), names), contents[:, 0] + rng.normal(0, 0.1, n)


X, y = samples(400, protein=9, drift=0)
X_new, y_new = samples(300, protein=9.3, drift=2)  # The model never sees y_new.
X.with_columns(protein=y.round(2)).write_csv("lab.csv")
X_new.write_csv("plant.csv")


def show(name: str, predicted: np.ndarray, estimate: unknot.Interval) -> None:
    print(f"{name}: estimated MAE {estimate}, true {np.abs(predicted - y_new).mean():.3f}")


model = unknot.RegressionAdapter().fit(X, y, X_target=X_new)
print(model.shift_)
show("Unadapted", model.predict_source_only(X_new), model.source_only_error_)
show("Adapted", model.predict(X_new), model.estimated_error_)

picked, labels = model.pick(X_new, n=20), np.full(len(y_new), np.nan)
labels[picked.rows] = y_new[picked.rows]
model.fit(X, y, X_target=X_new, y_target=labels, picked=picked)
show("With 20 labels", model.predict(X_new), model.estimated_error_)
low, high = model.predict_interval(X_new).T
print(f"The 90% intervals hold {np.mean((low <= y_new) & (y_new <= high)):.0%} of the outcomes.")
