"""The papers' bounds beside the true risk, on real data.

Run: python benchmarks/real_bounds.py forms|gradual|proposition

The model is boosted trees. Each sample is cut to 1,500 rows, and rows of a class that the model
never saw are left out.
"""

import sys
import warnings

import numpy as np
from _tasks import families, field, skew
from _timing import header, row

import unknot
from unknot import bounds
from unknot.adapt import target_shift_bound

ROWS, STREAMS = 1500, ("football", "steel")


def outputs(model, X, y):
    known = np.flatnonzero(np.isin(y, model.classes_))[:ROWS]
    return model.predict_proba(X.iloc[known]), np.searchsorted(model.classes_, y[known]), known


def held_out():
    """For each task with several sources: its name, both sides' outputs, and the rows' sources."""
    for task in families.tasks("several_sources"):
        order = np.random.default_rng(0).permutation(len(task.y))[: 2 * ROWS]
        train, test = order[::2], order[1::2]
        model = field.plain(task.X).fit(task.X.iloc[train], task.y[train])
        *source, kept = outputs(model, task.X.iloc[test], task.y[test])
        target = outputs(model, task.X_target, task.y_target)[:2]
        yield f"{task.family} {task.name}", *source, *target, task.sample_domain[test][kept]


def summarise(risks, found):
    header("Bound", "Finite", "Holds", "Median", "Above the risk: median", "Least")
    for name, values in found.items():
        slack, finite = np.subtract(values, risks), np.isfinite(values)
        figures = np.median(values), np.median(slack), slack.min()
        row(name, finite.sum(), np.sum(slack[finite] > -1e-9), *(f"{x:.2f}" for x in figures))
    print(f"{len(risks)} tasks; the median target risk is {np.median(risks):.2f}\n")


def forms():
    risks, errors, quiet, found, hard = [], [], [], {}, {}
    for _, P, y, Q, z, _ in held_out():
        arguments = P, y, Q, z, np.arange(P.shape[1])
        pooled, d = (unknot.diagnose(*arguments, pool=pool) for pool in (True, False))
        decided = unknot.diagnose(*arguments, "zero_one", pool=False)
        halves = P[::2], y[::2], P[1::2], y[1::2], arguments[-1]
        alike, by_rows = (unknot.diagnose(*halves, pool=pool) for pool in (True, False))
        low = alike.intervals["label_entanglement"][0]
        quiet.append((alike.label_entanglement, by_rows.label_entanglement, low > 0))
        # ℓ(outputs) + ℓ(labels) is at most √2 times the Euclidean distance between the pairs.
        pairs = (np.c_[u, np.eye(P.shape[1])[labels]] for u, labels in ((P, y), (Q, z)))
        fits = [part for x in pairs for part in (x.mean(axis=0), np.cov(x.T, bias=True))]
        risks.append(d.target_risk), errors.append(decided.target_risk)
        for table, name, value in (
            (found, "R, which needs no labels and is no bound", d.wrr),
            (found, "U, pooled", pooled.oracle_bound),
            (found, "U, from single rows", d.oracle_bound),
            (found, "B", d.label_shift_bound),
            (found, "Joint distance", bounds.joint_distance(*arguments).risk_bound),
            (found, "Gaussian form", d.source_risk + 2**0.5 * bounds.gaussian_distance(*fits)),
            (found, "KL form of U", d.kl_oracle_bound),
            (found, "KL form of B", d.kl_label_shift_bound),
            (hard, "U, in 0-1 loss", decided.oracle_bound),
            (hard, "KL form of U, in 0-1 loss", decided.kl_oracle_bound),
        ):
            table.setdefault(name, []).append(value)
    summarise(risks, found), summarise(errors, hard)
    pooled, by_rows, alarms = np.transpose(quiet)
    print(
        f"Between halves of a source, the mean entanglement is {pooled.mean():.3f} pooled and "
        f"{by_rows.mean():.3f} from single rows. {alarms.sum():.0f} intervals exclude 0."
    )


def gradual():
    header(
        "Stream", "Steps", "Longest step", "E_y", "Theorem 4.1", "κ", "Lemma 4.5", "Target risk",
        "R + Theorem 4.1",
    )  # fmt: skip
    for stream in (s for s in families.streams() if s.name in STREAMS):
        model = field.plain(stream.train[0]).fit(*stream.train)
        parts = [outputs(model, *part)[:2] for part in (stream.reference, *stream.batches)]
        parts = parts[:1] + [(P[:400], y[:400]) for P, y in parts[1:]]
        for steps in (1, 3, 12):
            found = bounds.gradual_shift(parts[: steps + 1])
            later = map(np.concatenate, zip(*parts[1 : steps + 1], strict=True))
            d = unknot.diagnose(*parts[0], *later, pool=False)
            tangle, close = found.label_entanglement, found.close_conditionals
            figures = found.epsilon, tangle.value, tangle.bound, close.value, close.bound
            figures += d.target_risk, d.wrr + tangle.bound
            row(stream.name, steps, *(f"{x:.2f}" for x in figures))


def proposition():
    """With the target's true class mix. Then on label shift alone: a skewed half of the source."""
    for is_pure in (False, True):
        errors, found = [], {"Proposition 2": [], "With equal weights": []}
        for _, P, y, Q, z, sites in held_out():
            classes = np.arange(P.shape[1])
            if is_pure:
                (Q, z), P, y, sites = skew(P[1::2], y[1::2], 0), P[::2], y[::2], sites[::2]
            if len(np.unique(y)) < len(classes):
                continue
            mix = np.bincount(z, minlength=len(classes)) / len(z)
            errors.append(np.mean(Q.argmax(axis=1) != z))
            for values, weights in zip(
                found.values(), (None, np.ones(len(set(sites)))), strict=True
            ):
                values.append(target_shift_bound(P, y, sites, mix, classes, weights).bound)
        print("Label shift alone" if is_pure else "The real targets")
        summarise(errors, found)


if __name__ == "__main__":
    warnings.simplefilter("ignore", unknot.UnknotWarning)
    {part.__name__: part for part in (forms, gradual, proposition)}[sys.argv[1]]()
