"""Write a sample of each stored thing, with its answers: python make_samples.py FOLDER [NAME...]

Run it with the code of the release that introduces a format. It uses public names only. Released
samples never change: they are the promise that old files keep opening.
"""

import contextlib
import json
import runpy
import shutil
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import unknot
from unknot.cli._app import run

observe = runpy.run_path(str(Path(__file__).with_name("observe.py")))["observe"]
rng = np.random.default_rng(0)
ANIMALS = np.array(["cat", "dog", "hen"])


def draw(counts, shift=0.0, width=3):
    codes = np.repeat(np.arange(len(counts)), counts)
    X = rng.normal(size=(len(codes), width)) + 3 * np.eye(3, width)[codes]
    return (X * (1 + shift / 4) + shift).round(2), ANIMALS[codes]


def table(X, y):
    coats = np.where(rng.random(len(y)) < np.where(y == "cat", 0.8, 0.2), "Short", "long")
    return pl.DataFrame(
        {
            "id": np.arange(len(y)),
            "length": pl.Series(X[:, 0]).scatter(2, None),
            "weight": 100 * X[:, 1],
            "coat": pl.Series(coats).scatter(1, None),
            "age": X[:, 2],
            "tame": rng.choice(["yes", "no"], len(y)),
            "animal": y,
        }
    )


def estimators():
    """Each name, a function that fits the model, and the rows to predict."""
    (X, y), same, skewed, moved = (
        draw([15, 15, 15]),
        draw([10, 10, 10]),
        draw([34, 3, 3]),
        draw([12, 10, 8], 3),
    )
    sites, rows = np.arange(len(y)) % 2, np.vstack([same[0][::8], moved[0][::8]])
    rows[0, 1] = np.nan

    def fitted(model, target, **more):
        return lambda: model.fit(X, y, X_target=target[0], **more), rows.tolist()

    yield "auto-none", *fitted(unknot.AutoAdapter(), same)
    yield "auto-label", *fitted(unknot.AutoAdapter(), skewed)
    yield "auto-feature", *fitted(unknot.AutoAdapter(), moved)
    yield "auto-no-target", *fitted(unknot.AutoAdapter(), [None])
    yield "auto-trees", *fitted(unknot.AutoAdapter("trees"), moved)
    yield "auto-forest", *fitted(unknot.AutoAdapter(RandomForestClassifier(2, max_depth=2)), skewed)
    yield "jcpot", *fitted(unknot.JCPOT(0.1, source_weights=[1, 3]), skewed, sample_domain=sites)
    yield "jcpot-pt", *fitted(unknot.JCPOT(0.1, decoding="pt"), skewed)
    yield "otda", *fitted(unknot.OTDA(), moved)
    yield "otda-classes", *fitted(unknot.OTDA(0.2, class_reg=0.5), moved)
    yield "em", *fitted(unknot.BetaEM(calibrate=False), skewed)
    yield "bbse-svm", *fitted(unknot.BBSE(LinearSVC()), skewed)
    yield "kmm", *fitted(unknot.BetaKMM(LogisticRegression()), skewed)
    yield "mda", *fitted(unknot.MDACausal(), skewed, sample_domain=sites)
    yield "unfitted", lambda: unknot.JCPOT(0.3, decoding="pt"), None

    rows = rows[1:]
    yield "pipeline", *fitted(unknot.make_pipeline(StandardScaler(), unknot.BetaEM()), skewed)
    plain = Pipeline([("scale", StandardScaler()), ("adapt", unknot.AutoAdapter())])
    yield "plain-pipeline", lambda: plain.fit(X, y), rows.tolist()
    yield "search-auto", *fitted(GridSearchCV(unknot.AutoAdapter(), {}, cv=2), moved)
    search = GridSearchCV(
        unknot.make_pipeline(StandardScaler(), unknot.JCPOT()),
        {"jcpot__reg": [0.1, 0.3]},
        scoring=unknot.label_free_scorer,
        cv=unknot.SourceKFold(None, n_splits=2),
    )
    yield "search", *fitted(search, skewed)

    frame, target = (table(*part).drop("id", "animal") for part in ((X, y), skewed))
    new = table(*same)[:8].drop("id", "animal").with_columns(pl.col("coat").replace("long", "bald"))
    yield (
        "auto-frame",
        lambda: unknot.AutoAdapter().fit(frame, y, X_target=target),
        pl.concat([new, target[:4]]).to_dict(as_series=False),
    )
    (wide, labels), wide_target = draw([6, 6], width=66), draw([6, 6], 2, width=66)[0]
    yield (
        "auto-wide",
        lambda: unknot.AutoAdapter().fit(wide, labels == "cat", X_target=wide_target),
        wide_target[::6].tolist(),
    )


def remedies():
    """A model for each remedy of AutoAdapter, and a monitor."""
    (X, y), (same, labels) = draw([80, 80, 80], width=12), draw([80, 80, 80], width=12)

    def fitted(target, *, y_target=None, **options):
        model = unknot.AutoAdapter("linear", **options)
        return lambda: model.fit(X, y, target, y_target=y_target), target[::40].tolist()

    yield "auto-repaired", *fitted(same * np.r_[100, np.ones(11)])
    mixed = same @ (np.eye(12) + rng.normal(0, 0.3, (12, 12))) + rng.normal(0, 3, 12)
    mixed = (mixed + np.repeat(rng.normal(0, 3, (3, 12)), 80, axis=0)).round(2)
    yield "auto-realigned", *fitted(mixed, expect="measurement")
    yield "auto-labelled", *fitted(mixed, y_target=np.where(np.arange(240) % 4, None, labels))

    def notes(kinds, sounds):
        filler = ["seen", "near", "the", "old", "barn", "today", "by", "a", "gate", "again"]
        lines = [" ".join([*rng.choice(filler, 6), *sounds[kind]]) for kind in kinds]
        return pl.DataFrame({"note": lines})

    old = {"cat": ["purrs"], "dog": ["barks"], "hen": ["clucks"]}
    new = {kind: [*words, f"young{kind}"] for kind, words in old.items()}
    source, target = notes(y, old), notes(labels, new)
    rows = target[::40].to_dict(as_series=False)
    yield "auto-text", lambda: unknot.AutoAdapter().fit(source, y, target), rows

    before, after = (
        pl.DataFrame({"score": 1 / (1 + np.exp(4.5 - 3 * part[:, 0])), "age": part[:, 1]})
        for part in (X, same[::3])
    )
    monitor = unknot.Monitor(alerts=["recall<0.6"])
    rows = after.to_dict(as_series=False)
    yield "monitor", lambda: monitor.fit(before["score"], y == "cat", before.drop("score")), rows


def network(name, method, images):
    import torch

    from unknot.deep import DeepAdapter

    model = DeepAdapter(name, method, steps=2, batch_size=4, augment=False)
    model.fit(images, ["down", "up"] * 4, X_target=images[::-1])
    # Weights that repeat keep the compressed file small.
    with torch.no_grad():
        for weights in model.network_.parameters():
            flat = weights.flatten()
            weights.copy_(
                flat[:61].repeat(len(flat) // len(flat[:61]) + 1)[: len(flat)].view(weights.shape)
            )
    return model


def networks():
    images = rng.integers(0, 2, (8, 16, 16))
    methods = {"mlp": "dann", "small_cnn": "untangled", "lenet": "wrr", "conv1": "mmd"}
    for name, method in (methods | {"conv2": "reverse_kl", "resnet18": "erm"}).items():
        yield (
            f"network-{name}",
            lambda n=name, m=method: network(n, m, images * 1.0),
            images[:2].tolist(),
        )


def from_the_shell():
    source, moved = table(*draw([15, 15, 15])), table(*draw([12, 10, 8], 3))
    source.write_csv("source.csv")
    moved.write_csv("target.csv")
    for name, frame in (("source", source), ("target", moved)):
        frame.select("weight", "age", "animal").write_csv(f"bare-{name}.csv", include_header=False)
    new = pl.concat([moved[:5], source[::9].with_columns(pl.col("coat").replace("long", "bald"))])

    def adapt(*arguments):
        assert run(["adapt", *arguments, "--out", "out"]) == 0
        return Path("out/model.unknot")

    named = ["source.csv", "--target", "target.csv", "--label", "animal"]
    rows = new.to_dict(as_series=False)
    yield "shell-auto", lambda: adapt(*named), rows
    yield "shell-jcpot", lambda: adapt(*named, "--method", "jcpot"), rows
    bare = ["bare-source.csv", "--target", "bare-target.csv", "--label", "column_3"]
    yield "shell-no-header", lambda: adapt(*bare, "--method", "em"), new["weight", "age"].rows()


def main(folder, wanted):
    folder.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        for samples in (estimators, networks, from_the_shell, remedies):
            for name, make, rows in samples():
                if wanted and name not in wanted:
                    continue
                model, path = make(), folder / f"{name}.unknot"
                if isinstance(model, Path):
                    model = unknot.load(shutil.copy(model, path))
                else:
                    unknot.save(model, path)
                answers = {"rows": rows, "answers": observe(model, rows)}
                path.with_suffix(".json").write_text(json.dumps(answers) + "\n", encoding="utf-8")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(Path(sys.argv[1]).resolve(), sys.argv[2:])
