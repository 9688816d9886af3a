"""Make the table that the policy is fitted on: label-free numbers, beside what was true.

    python benchmarks/evidence_table.py [--only tasks|streams|novelty] [--cache FOLDER]

It takes about an hour of one core, and fetches two encoders. `estimates` has a row for each model
judged on a target, and `remedies` one for each remedy tried there. `novelty` has one for each
search for a new class. None holds any data.
"""

import argparse
import warnings
import zlib
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
from _shifts import every_shift, streams, with_new_classes
from _tasks import field
from joblib import Memory, Parallel, delayed
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import unknot
from unknot._labels import encode
from unknot._threads import suited_to
from unknot.data._arguments import separate
from unknot.data._problem import encode_problem
from unknot.estimate._estimation import Estimation
from unknot.estimate._guess import Guess
from unknot.estimate._ranges import guessed_metrics, guessed_proportions
from unknot.evidence._evidence import Evidence
from unknot.evidence._numbers import numbers_of
from unknot.learners._source_fit import SourceFit
from unknot.outcomes._metrics import METRICS
from unknot.remedies._case import Case
from unknot.remedies._class_mix import NEW_MIX
from unknot.remedies._mending import mend
from unknot.remedies._proposals import REMEDIES, propose

TABLE = Path(__file__).parent / "evidence"


def scored(evidence, batch, guesses, y):
    """Each metric and the class mix: the truth, each hypothesis's, and the sampling error."""
    predictions, weights = batch.predictions, batch.weights
    guess = Guess(guesses["as before"], noise=1 + len(batch) / evidence.n_source)
    truth = predictions.values(batch.mass(y))
    row = {f"{name}:true": value for name, value in truth.items()}
    each = predictions.values_of_each(weights * np.array([p.T for p in guesses.values()]))
    for name, metric in guessed_metrics(predictions, weights, guess).items():
        if metric and name in truth:
            row |= {f"{name}:{h}": value for h, value in zip(guesses, each[name], strict=True)}
            row[f"{name}:margin"] = metric.width / 2
    mixes = {name: np.average(p, axis=0, weights=weights) for name, p in guesses.items()}
    mixes["true"] = batch.mass(y).sum(axis=0)[: batch.n_classes] / weights.sum()
    mixes["margin"] = [share.width / 2 for share in guessed_proportions(weights, guess)]
    return row | {f"share:{n}": " ".join(f"{x:.3f}" for x in mix) for n, mix in mixes.items()}


def judged(view, evidence, y):
    row = {"view": view, "shift": evidence.kind} | numbers_of(evidence)
    return row | scored(evidence, evidence.batch, evidence.guesses, y)


def without_features(evidence):
    reference, batch = evidence.reference, evidence.batch
    blind = replace(reference.batch, bins=reference.batch.bins[:, :0])
    batch = replace(batch, bins=batch.bins[:, :0], values=None)
    return Evidence(replace(reference, batch=blind, watched=None), batch, evidence.as_if_held_out)


def tried(fit, problem, estimator, y):
    """The rows of both tables, for one starting model."""
    first = Case.of(fit, problem, 0)
    estimates = [judged("outputs", without_features(first.evidence), y)]
    faults = [fault for fault in first.evidence.faults if fault.is_certain]
    case, _, mended = mend(first, faults, problem, estimator)
    kind, before = case.evidence.kind, np.mean(case.evidence.batch.decisions == y)
    estimates.append(judged("features", case.evidence, y))
    estimates[-1]["faults"] = " ".join(sorted({f.kind for f in faults if f.name in mended}))
    estimates[-1]["unrepaired"] = np.mean(first.evidence.batch.decisions == y)
    if mended:  # As a monitor sees it, which cannot repair anything.
        estimates.append(judged("features", first.evidence, y) | {"faults": "unrepaired"})

    remedies, y = [], y[case.rows]
    allowed = {"none": [], "label": [NEW_MIX], "feature": REMEDIES}[kind]
    for remedy, proposal, decisions, signs in propose(case, allowed)[0]:
        gain = np.mean(decisions == y) - np.mean(case.batch.decisions == y)
        remedies.append({"remedy": remedy.name, "before": before, "gain": gain} | signs)
        if remedy.cause == "measurement":
            adapted = replace(case.batch, outputs=proposal.outputs, decisions=decisions)
            guesses = case.guesses | {"remedy": proposal.outputs}
            row = {"view": "adapted", "shift": kind, "remedy": remedy.name}
            estimates.append(row | scored(case.evidence, adapted, guesses, y))
    return estimates, remedies


def source_fit(family, name, problem):
    return SourceFit.of(problem, None, 0)[0]


def rows_of_task(task, fit_source):
    warnings.simplefilter("ignore")
    problem = encode_problem(separate(task.X, task.y, task.X_target, task.sample_domain))
    known = np.isin(task.y_target, problem.classes)
    y = np.full(len(known), problem.n_classes)
    y[known] = encode(task.y_target[known], problem.classes, "y")
    with suited_to(0):
        fit = fit_source(task.family, task.name, problem)
        # Users bring models of their own, mostly trees, and those fail more plainly than a blend.
        member = ["trees", "trees", "linear"][zlib.crc32(task.name.encode()) % 3]
        starts = {"blend": (fit, None)}
        if member in fit.blend.weights and len(fit.blend.weights) > 1:
            starts[member] = fit.using(fit.blend.only(member)), member
        key = {"set": task.kind, "family": task.family, "task": task.name, "cause": task.cause}
        found = {start: tried(own, problem, given, y) for start, (own, given) in starts.items()}
    return [
        [key | {"start": start} | row for start in found for row in found[start][part]]
        for part in (0, 1)
    ]


def search_for_new_class(task, fit_source):
    warnings.simplefilter("ignore")
    problem = encode_problem(separate(task.X, task.y, task.X_target, task.sample_domain))
    is_new = ~np.isin(task.y_target, problem.classes)
    with suited_to(0):
        fit = fit_source(task.family, task.name, problem)
        if zlib.crc32(task.name.encode()) % 4 == 0 and "trees" in fit.blend.weights:
            fit = fit.using(fit.blend.only("trees"))
        evidence = Case.of(fit, problem, 0).evidence
        strangeness, numbers = Estimation(evidence).strangers
    row = {"set": task.kind, "family": task.family, "task": task.name, "new:share": is_new.mean()}
    if is_new.any():
        scores = strangeness.of(evidence.batch)
        slope = LogisticRegression().fit(scores[:, None], is_new).coef_.item()
        row |= {"new:auc": roc_auc_score(is_new, scores), "new:slope": slope}
    return row | numbers


def logistic_regression(X):
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    words = OneHotEncoder(handle_unknown="ignore", max_categories=30)
    columns = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")), remainder=words
    )
    return make_pipeline(columns, LogisticRegression(max_iter=300))


def rows_of_stream(kind, stream):
    warnings.simplefilter("ignore")
    rows = []
    for start, make in {"trees": field.plain, "linear": logistic_regression}.items():
        model, (X, y) = make(stream.train[0]).fit(*stream.train), stream.reference
        known = np.isin(y, model.classes_)
        monitor = unknot.Monitor(classes=model.classes_)
        monitor.fit(model.predict_proba(X[known]), y[known], X[known])
        for period, (X, y) in enumerate(stream.batches):
            outputs = model.predict_proba(X)
            batch = monitor.log_format_.read(outputs)
            batch = replace(batch, **monitor.watched_.read(X, len(X))._asdict())
            codes = pd.Index(model.classes_).get_indexer(y) % (len(model.classes_) + 1)
            evidence = Evidence(monitor.reference_, batch)
            views = {"features": evidence, "outputs": without_features(evidence)}
            if period:
                views["late labels"] = Evidence(monitor.latest_reference(), batch)
            key = {"set": kind, "family": stream.name, "task": f"period {period}", "start": start}
            rows += [key | judged(view, each, codes) for view, each in views.items()]
            monitor.update(outputs, y, X)
    return rows


def write(rows, name):
    TABLE.mkdir(exist_ok=True)
    table = pd.DataFrame(rows)
    table = table.round({c: 4 if c.partition(":")[0] in (*METRICS, "gain") else 3 for c in table})
    table.to_csv(TABLE / f"{name}.csv.gz", index=False, compression={"method": "gzip", "mtime": 0})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["tasks", "streams", "novelty"])
    parser.add_argument("--cache", help="keep the sources' fits here, for the next run")
    options = parser.parse_args()
    run = Parallel(-1, verbose=5)
    fit_source = Memory(options.cache, verbose=0).cache(source_fit, ignore=["problem"])
    if options.only in (None, "novelty"):
        tasks = chain(every_shift(), with_new_classes())
        write(run(delayed(search_for_new_class)(task, fit_source) for task in tasks), "novelty")
    if options.only in (None, "tasks"):
        found = run(delayed(rows_of_task)(task, fit_source) for task in every_shift())
        write([row for estimates, _ in found for row in estimates], "estimates")
        write([row for _, remedies in found for row in remedies], "remedies")
    if options.only in (None, "streams"):
        found = run(delayed(rows_of_stream)(*pair) for pair in streams())
        write([row for rows in found for row in rows], "streams")


if __name__ == "__main__":
    main()
