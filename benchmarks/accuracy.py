"""`AutoAdapter` on real tasks, beside plain boosted trees and skada, and its estimates.

Run: python benchmarks/accuracy.py adaptation|frozen|estimates|peers SET
SET is everyday, resplit, research or held-out. Target labels are used for scoring alone. If
BENCHMARK_CACHE names a folder, the peers' predictions are kept there; "peers" only fills it.
"""

import os
import sys
import warnings
from collections import defaultdict

import numpy as np
import pandas as pd
from _tasks import SETS, baseline, plain
from _timing import header, row
from joblib import Memory
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import OneHotEncoder

import unknot

cached = Memory(os.environ.get("BENCHMARK_CACHE"), verbose=0).cache(ignore=["task"])


@cached
def peers(key, task):
    """The accuracy of two plain models, and of skada at its defaults on 50 scaled components."""
    import skada

    indicators = OneHotEncoder(max_categories=32, sparse_output=False)
    words = make_column_selector(dtype_exclude=["number", "bool"])
    encode = make_column_transformer((indicators, words), remainder="passthrough")
    X, n = encode.fit_transform(pd.concat([task.X, task.X_target])).astype(float), len(task.y)
    found = {
        "Boosted trees": plain(task).fit(task.X, task.y).score(task.X_target, task.y_target),
        "Logistic regression": baseline().fit(X[:n], task.y).score(X[n:], task.y_target),
    }
    # Scaling both domains together serves skada better than scaling by the source.
    X = baseline()[:-1].fit_transform(X)
    X = PCA(min(50, X.shape[1]), random_state=0).fit_transform(X)
    # It inverts each domain's covariance, which a constant direction would make singular.
    X += np.random.default_rng(0).normal(scale=1e-3, size=X.shape)
    classes, codes = np.unique(task.y, return_inverse=True)
    y = np.append(codes, np.full(len(X) - n, -1))
    domain = np.where(y < 0, -1, 1)
    adapters = {
        "skada CORAL": skada.CORALAdapter,
        "skada linear OT": skada.LinearOTMappingAdapter,
        "skada subspace alignment": skada.SubspaceAlignmentAdapter,
    }
    for name, adapter in adapters.items():
        model = skada.make_da_pipeline(adapter(), LogisticRegression(max_iter=1000))
        predicted = model.fit(X, y, sample_domain=domain).predict(X[n:], sample_domain=domain[n:])
        found[name] = np.mean(classes[predicted] == task.y_target)
    return found


def accuracies(model, task):
    """Before adapting, and after."""
    before = model.classes_[model.predict_proba_source_only(task.X_target).argmax(axis=1)]
    return np.mean(before == task.y_target), model.score(task.X_target, task.y_target)


def adaptation(tasks):
    scores, estimates, gains, mix_errors = defaultdict(list), [], [], []
    for task in tasks:
        model = unknot.AutoAdapter().fit(task.X, task.y, task.X_target)
        before, after = accuracies(model, task)
        found = {"`AutoAdapter`": after, "The same, unadapted": before}
        for name, score in (found | peers((task.family, task.name), task)).items():
            scores[name].append(100 * score)
        estimates.append((model.estimated_accuracy_, after))
        gains.append((after - before, model.estimated_gain_.low))
        mix = [np.mean(task.y_target == label) for label in model.classes_]
        mix_errors.append(np.abs(model.proportions_ - mix).sum())
        figures = 100 * np.array([after, *gains[-1], estimates[-1][0].value])
        print(task.family, task.name, model.shift_.cause, figures.round(1), file=sys.stderr)

    for reference in ("Boosted trees", "Logistic regression"):
        over = {name: np.subtract(points, scores[reference]) for name, points in scores.items()}
        report_gains(f"Gain over {reference.lower()}", over)
    report_claims(gains)
    report_estimates({"`estimated_accuracy_`": estimates})
    print(f"\nMean L1 error of the class mix: {np.mean(mix_errors):.3f}")


def frozen(tasks):
    """The trees are fitted on two thirds of the source, and the adapter gets the rest."""
    gains = []
    for task in tasks:
        cut = 2 * len(task.y) // 3
        fitted = FrozenEstimator(plain(task).fit(task.X[:cut], task.y[:cut]))
        model = unknot.AutoAdapter(fitted).fit(task.X[cut:], task.y[cut:], task.X_target)
        gains.append((np.diff(accuracies(model, task))[0], model.estimated_gain_.low))
        print(task.family, task.name, np.round(gains[-1], 3), file=sys.stderr)
    report_gains("Gain over the frozen trees", {"`AutoAdapter`": 100 * np.array(gains)[:, 0]})
    report_claims(gains)


def estimates(tasks):
    found = []
    for task in tasks:
        truth = peers((task.family, task.name), task)["Boosted trees"]
        found.append((unknot.estimate_accuracy(plain(task), task.X, task.y, task.X_target), truth))
        print(task.family, task.name, round(found[-1][0].value - truth, 3), file=sys.stderr)
    report_estimates({"`estimate_accuracy` of the boosted trees": found})


def report_gains(title, gains):
    print()
    header(title, "Mean", "Median", "Worst", "Tasks losing over 2")
    for name, points in gains.items():
        figures = (f"{measure(points):+.2f}" for measure in (np.mean, np.median, np.min))
        row(name, *figures, np.sum(points < -2))


def report_claims(gains):
    gain, is_claimed = np.array(gains)[:, 0], np.array(gains)[:, 1] > 0
    print(
        f"\nA gain is claimed on {is_claimed.sum()} tasks, and {np.sum(gain[is_claimed] < -0.005)} "
        f"of those lost over half a point. It is claimed on {is_claimed[gain >= 0.05].sum()} of "
        f"the {np.sum(gain >= 0.05)} that gained 5 or more.\n"
    )


def report_estimates(found):
    header("Estimate", "Mean error", "Median", "Range covers", "Mean width")
    for name, pairs in found.items():
        errors = 100 * np.array([abs(estimate.value - truth) for estimate, truth in pairs])
        covered = np.mean([estimate.low <= truth <= estimate.high for estimate, truth in pairs])
        width = 100 * np.mean([estimate.high - estimate.low for estimate, _ in pairs])
        row(
            name,
            f"{errors.mean():.2f}",
            f"{np.median(errors):.1f}",
            f"{covered:.0%}",
            f"{width:.1f}",
        )


def fill_cache(tasks):
    for task in tasks:
        peers((task.family, task.name), task)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    measures = {
        "adaptation": adaptation,
        "frozen": frozen,
        "estimates": estimates,
        "peers": fill_cache,
    }
    measures[sys.argv[1]](SETS[sys.argv[2]]())
