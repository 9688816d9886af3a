"""`AutoAdapter` and its estimates on real tasks, beside boosted trees, skada, harmonypy and MAPIE.

    python benchmarks/accuracy.py [--frozen] [everyday] [instruments] [field] [research]

Each task is given a policy that was fitted without its family. Target labels only score. If
BENCHMARK_CACHE names a folder, those policies and the peers' scores are kept there.
"""

import argparse
import sys
import warnings

import numpy as np
import pandas as pd
from _left_out import cached, policies, using
from _shifts import SCORED, natural
from _tasks import baseline, plain
from _timing import header, row
from joblib import Parallel, delayed
from sklearn import metrics
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import OneHotEncoder

import unknot

TREES = "Boosted trees"


@cached(ignore=["task"])
def peers(key, task):
    """The accuracy of two plain models, and of each peer at its defaults on 50 components."""
    import harmonypy
    import skada

    indicators = OneHotEncoder(max_categories=32, sparse_output=False)
    words = make_column_selector(dtype_exclude=["number", "bool"])
    encode = make_column_transformer((indicators, words), remainder="passthrough")
    X, n = encode.fit_transform(pd.concat([task.X, task.X_target])).astype(float), len(task.y)
    found = {
        TREES: plain(task).fit(task.X, task.y).score(task.X_target, task.y_target),
        "Logistic regression": baseline().fit(X[:n], task.y).score(X[n:], task.y_target),
    }
    # Scaling both domains together serves the peers better than scaling by the source.
    X = baseline()[:-1].fit_transform(X)
    X = PCA(min(50, *X.shape), random_state=0).fit_transform(X)
    # skada inverts each domain's covariance, which a constant direction would make singular.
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
    sources = np.zeros(n) if task.sample_domain is None else task.sample_domain
    batches = pd.DataFrame({"batch": [*map(str, sources), *["target"] * (len(X) - n)]})
    X = harmonypy.run_harmony(X, batches, ["batch"], verbose=False).Z_corr
    model = LogisticRegression(max_iter=1000).fit(X[:n], task.y)
    return found | {"harmonypy": model.score(X[n:], task.y_target)}


def true_metrics(model, task):
    truth, decided = task.y_target, model.predict(task.X_target)
    classes, scores = model.classes_, model.predict_proba(task.X_target)
    scored = classes[-1:] if len(classes) == 2 else np.union1d(truth, decided)
    options = {"labels": scored, "average": "macro", "zero_division": 0}
    areas = [
        metrics.roc_auc_score(truth == label, column)
        for label, column in zip(classes, scores.T, strict=True)
        if label in scored and 0 < np.mean(truth == label) < 1
    ]
    return {
        "recall": metrics.recall_score(truth, decided, **options),
        "precision": metrics.precision_score(truth, decided, **options),
        "roc_auc": np.mean(areas),
    }


def set_figures(sets, scores, is_true, name):
    """How far 90% sets fall short, and their size over the smallest that cover, by these scores."""
    own = np.where(is_true.any(axis=1), np.sum(scores * is_true, axis=1), 0)
    smallest = (scores >= np.quantile(own, 0.1, method="lower")) | (
        scores == scores.max(1)[:, None]
    )
    shortfall = max(0.9 - (sets & is_true).any(axis=1).mean(), 0)
    return {f"{name}:short": shortfall, f"{name}:size": sets.sum() / smallest.sum()}


@cached(ignore=["task"])
def mapie_sets(key, task):
    """Split conformal sets, from boosted trees that were fitted on two thirds of the source."""
    from mapie.classification import SplitConformalClassifier

    trained, rest = np.split(task.rng.permutation(len(task.y)), [2 * len(task.y) // 3])
    trees = plain(task).fit(task.X.iloc[trained], task.y[trained])
    rest, peer = rest[np.isin(task.y[rest], trees.classes_)], SplitConformalClassifier(trees, 0.9)
    sets = peer.conformalize(task.X.iloc[rest], task.y[rest]).predict_set(task.X_target)[1][..., 0]
    is_true = task.y_target[:, None] == trees.classes_
    return set_figures(sets, trees.predict_proba(task.X_target), is_true, "MAPIE")


def measured(task, policy, is_frozen):
    """Frozen trees are fitted on two thirds of the source, and the adapter gets the rest."""
    warnings.simplefilter("ignore")
    cut, T, truth = is_frozen * 2 * len(task.y) // 3, task.X_target, task.y_target
    rest, trained = np.split(task.rng.permutation(len(task.y)), [len(task.y) - cut])
    rest, trees = np.sort(rest), None
    if is_frozen:
        trees = FrozenEstimator(plain(task).fit(task.X.iloc[trained], task.y[trained]))
    domains = None if task.sample_domain is None else task.sample_domain[rest]
    with using(policy):
        model = unknot.AutoAdapter(trees).fit(task.X.iloc[rest], task.y[rest], T, domains)
    mix, estimated = [np.mean(truth == c) for c in model.classes_], model.metrics_of(T)
    found = {
        "set": task.kind,
        "before": np.mean(model.predict_source_only(T) == truth),
        "after": model.score(T, truth),
        "is_claimed": model.estimated_gain_.low > 0,
        "cries_wolf": model.new_class_share_.low > 0 and np.isin(truth, model.classes_).all(),
        "suspects": model.shift_.new_class_suspected,
        "confidence": model.predict_proba(T).max(axis=1).mean(),
        "on_source": model.source_metrics_["accuracy"].value,
        "mix": np.abs(model.proportions_ - mix).sum(),
        "unchanged_mix": np.abs(model.source_proportions_ - mix).sum(),
    }
    found |= {end: getattr(model.estimated_accuracy_, end) for end in ("value", "low", "high")}
    for name, value in true_metrics(model, task).items():
        own = estimated[name]
        found[name] = float(own.low - 1e-9 <= value <= own.high + 1e-9) if own else np.nan
    is_true = truth[:, None] == model.classes_
    found |= set_figures(model.predict_set(T), model.label_posteriors(T), is_true, "`predict_set`")
    found |= mapie_sets((task.family, task.name), task)
    figures = (f"{100 * found[name]:.1f}" for name in ("before", "after", "low", "value", "high"))
    applied = [remedy["name"] for remedy in model.remedies_ if remedy["applied"]]
    print(task.family, task.name, model.shift_.cause, *figures, applied, file=sys.stderr)
    return found | ({} if is_frozen else peers((task.family, task.name), task))


def interval_score(low, high, truth):
    """The width, plus 20 times the distance by which the range misses."""
    return high - low + 20 * (np.maximum(low - truth, 0) + np.maximum(truth - high, 0))


def gain(points):
    return f"{100 * np.mean(points):+.1f}, {100 * np.min(points):+.1f}"


def error(estimates, truth):
    return f"{100 * np.mean(np.abs(estimates - truth)):.1f}"


def summary(t):
    gains, others = t.after - t.before, t.loc[:, TREES:] if TREES in t else {}
    over_trees = {"`AutoAdapter`": t.after, "The same, unadapted": t.before, **others}
    return {
        "Tasks": len(t),
        **{n: gain(over_trees[n] - t[TREES]) for n in over_trees if TREES in t and n != TREES},
        "Gain from adapting": gain(gains),
        "Claims that lost": f"{np.sum(gains[t.is_claimed] < -0.005)} of {t.is_claimed.sum()}",
        "Gains over 5 claimed": f"{t.is_claimed[gains > 0.05].sum()} of {np.sum(gains > 0.05)}",
        "Accuracy's error": error(t.value, t.after),
        "Of the mean confidence": error(t.confidence, t.after),
        "Of assuming no change": error(t.on_source, t.after),
        "Its range covers": f"{t.after.between(t.low, t.high).mean():.0%}",
        "Width": error(t.high, t.low),
        "Interval score": f"{100 * interval_score(t.low, t.high, t.after).mean():.0f}",
        **{f"`{n}` covered": f"{t[n].mean():.0%}" for n in ("recall", "precision", "roc_auc")},
        **{
            f"{n}: shortfall": f"{100 * t[f'{n}:short'].mean():.1f} ({t[f'{n}:size'].mean():.2f})"
            for n in ("`predict_set`", "MAPIE")
        },
        "A new class: announced, suspected": f"{t.cries_wolf.sum()}, {t.suspects.sum()}",
        "Class mix, L1": f"{t.mix.mean():.2f}",
        "Of assuming the source's": f"{t.unchanged_mix.mean():.2f}",
    }


def report(columns):
    """A Markdown table, from a dict of figures for each of its columns."""
    table = pd.DataFrame(columns)
    header("", *table)
    for name, cells in table.iterrows():
        row(name, *cells.fillna(""))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=SCORED)
    parser.add_argument("--frozen", action="store_true", help="start from a user's fitted trees")
    options = parser.parse_args()
    tasks = (task for task in natural() if task.kind in options.sets)
    jobs = (delayed(measured)(task, policies()[task.family], options.frozen) for task in tasks)
    results = pd.DataFrame(Parallel(-1)(jobs))
    sets = dict(iter(results.groupby("set", sort=False))) | {"all": results}
    report({name.capitalize(): summary(rows) for name, rows in sets.items()})
