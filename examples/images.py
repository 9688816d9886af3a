"""Adapt a small network from clean digits to ones under a shadow, without their labels."""

import numpy as np
from scipy import ndimage
from sklearn.datasets import load_digits

from unknot.deep import DeepAdapter

digits = load_digits()
images = ndimage.zoom(digits.images / 16, (1, 1.5, 1.5), order=1)
X, y = images[::2], digits.target[::2]
X_target = images[1::2] + np.linspace(0, 0.8, 12)
y_target = digits.target[1::2]  # For scoring only.

# The default is 2,400 steps. This many take a few seconds.
for name, target in {"source only": None, "adapted": X_target}.items():
    model = DeepAdapter("mlp", steps=500, record_every=500).fit(X, y, X_target=target)
    print(f"{name}: {model.score(X_target, y_target):.1%} on the target")
print("estimated class mix:", np.round(model.proportions_, 2))
