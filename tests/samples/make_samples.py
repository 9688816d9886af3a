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


def later_kinds():
    """Since format 3: numbers, a new class, several sources, and a monitor's history."""
    (X, y), (same, labels) = draw([60, 60, 60], width=5), draw([40, 40, 40], width=5)
    amounts, truth = (part @ [3, 2, 1, 0, 0] + rng.normal(size=len(part)) for part in (X, same))
    moved, sites = (1.5 * same + 2).round(2), np.arange(len(y)) % 3

    def fitted(model, y, target, **more):
        return lambda: model.fit(X, y, target, **more), target[::20].tolist()

    told = unknot.RegressionAdapter(expect="measurement")
    yield "numbers", *fitted(told, amounts, moved, sample_domain=sites)
    few = np.where(np.arange(120) % 4, np.nan, truth)
    yield (
        "numbers-labelled",
        *fitted(unknot.RegressionAdapter("linear"), amounts, moved, y_target=few),
    )
    strangers = np.vstack([same, draw([40], width=5)[0] + [-3, 0, 0, 6, 6]])
    told = unknot.AutoAdapter(expect="new_class", unknown="other")
    yield "auto-new-class", *fitted(told, y, strangers, sample_domain=sites)

    def watching(task, rule, outputs, outcomes):
        before, after = (
            pl.DataFrame(
                {"score": score, "age": part[:, 1], "shop": np.where(part[:, 3] > 0, "a", "b")}
            )
            for score, part in zip(outputs, (X, same), strict=True)
        )
        monitor = unknot.Monitor(alerts=[rule, "broken"], task=task, segments="shop")
        monitor.fit(before["score"], outcomes[0], before.drop("score"), sample_domain=sites)
        monitor.update(after["score"], outcomes[1], after.drop("score"), period="2026-03-01")
        for day, own in (("2026-03-01", outcomes[1]), ("2026-03-02", None)):
            monitor.observe(after["score"], day, after.drop("score"), own)
        return lambda: monitor, after[::3].to_dict(as_series=False)

    scores = [1 / (1 + np.exp(4.5 - 3 * part[:, 0])) for part in (X, same)]
    are_cats = y == "cat", labels == "cat"
    yield "monitor-nightly", *watching("classification", "recall drops 0.1", scores, are_cats)
    predicted = [part @ [3, 2, 1, 0, 0] for part in (X, same)]
    yield "monitor-numbers", *watching("regression", "mae rises 20%", predicted, (amounts, truth))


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


def write_json(path, value):
    Path(path).write_text(json.dumps(value) + "\n", encoding="utf-8")


def shell_monitor():
    """A monitor whose late labels showed that scores from the south had come to mislead."""
    rng = np.random.default_rng(1)

    def log(n, month, *, misleads):
        region, score = rng.choice(["north", "south"], n), rng.random(n).round(3)
        chance = np.where(misleads & (region == "south"), 1 - score, score)
        fraud = np.where(rng.random(n) < chance, "yes", "no")
        amount = rng.normal(50, 10, n).round()
        columns = {"month": month, "region": region, "amount": amount, "p": score, "fraud": fraud}
        return pl.DataFrame(columns)

    with tempfile.TemporaryDirectory() as scratch:

        def diagnose(source, target, *options):
            assert run(["diagnose", source, "--target", target, *options, "--out", scratch]) == 0
            return json.loads(Path(scratch, "summary.json").read_text(encoding="utf-8"))

        log(600, "2025-12", misleads=False).drop("month").write_csv("reference.csv")
        late = [log(400, month, misleads=True) for month in ("2026-01", "2026-02")]
        pl.concat(late).write_csv("late.csv")
        log(400, "2026-03", misleads=True).drop("fraud").write_csv("next.csv")
        options = "--label fraud --score p --positive yes --threshold 0.4 --alert recall<0.2"
        diagnose("reference.csv", "late.csv", *options.split(), "--by", "month", "--late-labels")
        shutil.copy(Path(scratch, "monitor.unknot"), "monitor.unknot")
        summary = diagnose("monitor.unknot", "next.csv")
    write_json("next.json", summary | {"model": None})


def encoders():
    """Tiny pretrained models of random weights, and a saved model that names each."""
    import torch
    import transformers
    from safetensors.torch import save_file

    rng = np.random.default_rng(2)
    torch.manual_seed(0)
    tiny = {"hidden_size": 8, "intermediate_size": 8, "initializer_range": 0.5}
    tiny |= {"num_hidden_layers": 1, "num_attention_heads": 2}
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "query", "good", "bad", "very", "pan"]
    config = transformers.BertConfig(vocab_size=10, max_position_embeddings=16, **tiny)
    for name in ("plain", "sentences"):
        transformers.BertModel(config).save_pretrained(name)
        Path(name, "vocab.txt").write_text("\n".join(words))
    kinds = {"": "Transformer", "1_Pooling": "Pooling", "2_Dense": "Dense", "3_Norm": "Normalize"}
    tanh = "torch.nn.modules.activation.Tanh"
    settings = {
        "modules.json": [
            {"idx": n, "name": str(n), "path": path, "type": f"sentence_transformers.models.{kind}"}
            for n, (path, kind) in enumerate(kinds.items())
        ],
        "sentence_bert_config.json": {"max_seq_length": 12, "do_lower_case": False},
        "config_sentence_transformers.json": {
            "prompts": {"query": "query "},
            "default_prompt_name": "query",
        },
        "1_Pooling/config.json": {
            "word_embedding_dimension": 8,
            "pooling_mode_cls_token": True,
            "pooling_mode_mean_tokens": True,
        },
        "2_Dense/config.json": {"in_features": 16, "out_features": 6, "activation_function": tanh},
    }
    for file, content in settings.items():
        (path := Path("sentences", file)).parent.mkdir(exist_ok=True)
        write_json(path, content)
    dense = {"linear.weight": torch.randn(6, 16) / 4, "linear.bias": torch.randn(6) / 4}
    save_file(dense, "sentences/2_Dense/model.safetensors")
    config = transformers.ViTConfig(image_size=8, patch_size=4, **tiny)
    transformers.ViTModel(config).save_pretrained("images")
    processor = {"image_processor_type": "ViTImageProcessor", "size": {"height": 8, "width": 8}}
    write_json("images/preprocessor_config.json", processor)

    y = np.array(["good", "bad"] * 30)
    texts = [" ".join([*rng.choice(["very", "pan", "a"], rng.integers(2, 7)), word]) for word in y]
    images = rng.integers(0, 128, (60, 8, 8)) + 60 * (y == "good")[:, None, None]
    for name, X in (("plain", texts), ("sentences", texts), ("images", images.astype("u1"))):
        encoder = unknot.deep.Encoder(name, cache=False)
        if name == "sentences":
            model = unknot.AutoAdapter(encoder=encoder).fit(X[:40], y[:40], X[40:])
            encoder = model._columns.encoder
        else:
            model = unknot.make_pipeline(encoder, unknot.AutoAdapter("linear"))
            encoder = model.fit(X[:40], y[:40], X_target=X[40:])[0]
        encoder.name_ = name  # In place of a full path, which is this machine's.
        unknot.save(model, f"{name}.unknot")
        rows = X[40:46]
        answers = {"transform": encoder.transform(rows), "predict_proba": model.predict_proba(rows)}
        answers = {key: np.asarray(value).tolist() for key, value in answers.items()}
        write_json(f"{name}.json", {"rows": np.asarray(rows).tolist(), "answers": answers})


def training():
    """The first half of a run, with what the whole run predicts; and an experiment's record."""
    from unknot._progress import listening

    rng = np.random.default_rng(3)
    X, X_target, y = rng.random((22, 3)), rng.random((16, 3)) + 0.5, np.arange(22) % 2
    model = unknot.deep.DeepAdapter("mlp", "wrr", 8, 8, record_every=4, learning_rate=0.01)
    whole = model.fit(X, y, X_target).predict_proba(X_target)
    np.savez("wrr.npz", X=X, y=y, X_target=X_target, predict_proba=whole)

    def stop(description, done, total):
        if description == "Training" and done == 6:
            raise KeyboardInterrupt

    with listening(stop), contextlib.suppress(KeyboardInterrupt):
        model.set_params(checkpoint="wrr.safetensors").fit(X, y, X_target)

    grid = 'scenarios = ["mnist-usps"]\nnetworks = ["mlp"]\nmethods = ["wrr"]\n'
    Path("grid.toml").write_text(grid + "seeds = [0]\nsteps = 4\nrows = 100\n")
    with tempfile.TemporaryDirectory() as scratch:
        assert run(["run", "grid.toml", "--out", scratch]) == 0
        shutil.copytree(Path(scratch, "records"), "records")


def main(folder, wanted):
    folder.mkdir(exist_ok=True)
    for write in (shell_monitor, encoders, training):  # Each needs a folder of files.
        if not wanted or write.__name__ in wanted:
            (folder / write.__name__).mkdir()
            with contextlib.chdir(folder / write.__name__):
                write()
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        for samples in (estimators, networks, from_the_shell, remedies, later_kinds):
            for name, make, rows in samples():
                if wanted and name not in wanted:
                    continue
                model, path = make(), folder / f"{name}.unknot"
                if isinstance(model, Path):
                    model = unknot.load(shutil.copy(model, path))
                else:
                    unknot.save(model, path)
                answers = {"rows": rows, "answers": observe(model, rows)}
                write_json(path.with_suffix(".json"), answers)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(Path(sys.argv[1]).resolve(), sys.argv[2:])
