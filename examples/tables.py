"""Adapt a classifier to a table from another laboratory, whose instruments read differently."""

import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split

import unknot

data = load_breast_cancer()
labels = data.target_names[data.target]
X, X_target, y, y_target = train_test_split(data.data, labels, test_size=0.5, random_state=0)
X_target = X_target * np.random.default_rng(0).uniform(1.1, 1.6, X.shape[1])

model = unknot.AutoAdapter().fit(X, y, X_target=X_target)

estimate = model.estimated_accuracy_
print(model.shift_.explanation)
print(f"Estimated accuracy: {estimate.value:.0%} ({estimate.low:.0%} to {estimate.high:.0%})")
for name, share in zip(model.classes_, model.proportions_, strict=True):
    print(f"Estimated share of {name}: {share:.0%}")

# The target's labels played no part above. Here they check the result.
unadapted = unknot.AutoAdapter().fit(X, y)
print(f"True accuracy: {unadapted.score(X_target, y_target):.0%} without adapting, ", end="")
print(f"{model.score(X_target, y_target):.0%} with")

unknot.save(model, "model.unknot")
print("From the saved model:", *unknot.load("model.unknot").predict(X_target[:3]))
