"""Fit the policy's numbers to the table of evidence. Every part is small, and held near 0."""

from functools import partial
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import expit, softmax
from sklearn.linear_model import GammaRegressor, LogisticRegression

from unknot.estimate._guess import reach_terms
from unknot.estimate._policy import Policy, objections, rate_terms
from unknot.estimate._ranges import SHARE
from unknot.evidence._hypotheses import HYPOTHESES
from unknot.outcomes._metrics import METRICS

TABLE = Path(__file__).parent / "evidence"
KEY = ["set", "family", "task", "start"]
_NOT_NUMBERS = {*KEY, "cause", "view", "shift", "remedy", "faults", "unrepaired", "before"}
_NOT_NUMBERS |= {"true_gain", "weight", "fold", "rate", "promise"}
_NATURAL = ("everyday", "instruments", "field", "research", "streams", "field streams", "text")
_TAIL = 0.04
"""The share of errors that may lie beyond each end of a range, on families left out."""
_GAIN_TAILS, _GAIN_FOLDS, _PRICE_OF_LOSS = (0.07, 0.03), 6, 3
_TREES = {
    "num_iterations": 400,
    "learning_rate": 0.04,
    "num_leaves": 12,
    "feature_fraction": 0.15,
    "extra_trees": True,
    "deterministic": True,
    "force_row_wise": True,
    "num_threads": 1,
    "verbosity": -1,
}
_RIDGE, _SEVERITY_RIDGE, _CAUSE_PRECISION = 1e-3, 0.1, 0.9
INNER_FOLDS = 4


def load():
    """The estimates and the remedies, each row with all its numbers and its weight in a fit."""
    files = [TABLE / f"{name}.csv.gz" for name in ("estimates", "streams")]
    estimates = pd.concat([pd.read_csv(f, low_memory=False) for f in files if f.exists()])
    estimates = estimates.reset_index(drop=True).copy()
    # A family with many tasks counts for more, but not in proportion. Made-up shifts count half.
    tasks = estimates.drop_duplicates(KEY[:3])
    sizes = estimates.family.map(tasks.family.value_counts())
    estimates["weight"] = np.where(estimates.set.isin(_NATURAL), 2, 1) / np.sqrt(sizes)
    is_adapted = estimates.view == "adapted"
    own = estimates[(estimates.view == "features") & (estimates.faults != "unrepaired")]
    remedies = pd.read_csv(TABLE / "remedies.csv.gz").rename(columns={"gain": "true_gain"})
    remedies = remedies.merge(own[[*KEY, "shift", "weight", *numbers_in(own)]], on=KEY)
    remedies = remedies.join(pd.get_dummies(remedies.remedy, "is", " ", dtype=float))
    figures = estimates[is_adapted].filter(regex=":").columns
    adapted = remedies.merge(estimates.loc[is_adapted, [*KEY, "remedy", *figures]], how="left")
    return estimates[~is_adapted], adapted


def numbers_in(rows):
    named = [c for c in rows if ":" not in c and c not in _NOT_NUMBERS]
    return [c for c in named if rows[c].notna().any()]


def folds_of(rows, count):
    """Each row's fold. A family stays whole, whichever other families there are."""
    families = sorted(
        set(rows.family), key=lambda name: pd.util.hash_array(np.array([name], object))
    )
    return rows.family.map({name: k % count for k, name in enumerate(families)}).to_numpy()


def columns(rows):
    return {name: rows[name].fillna(0).to_numpy(float) for name in numbers_in(rows)}


class Design:
    """Standardised numbers, and the way back to coefficients of the numbers themselves."""

    def __init__(self, rows, limits):
        given = {n: np.clip(x, *limits[n]) for n, x in columns(rows).items()}
        self.names = [name for name, x in given.items() if x.std() > 1e-6]
        raw = np.array([given[name] for name in self.names]).T
        self.centre, self.scale = raw.mean(axis=0), raw.std(axis=0)
        self.Z = np.c_[(raw - self.centre) / self.scale, np.ones(len(raw))]
        self.shares = (rows.weight / rows.weight.sum()).to_numpy()

    def raw(self, coefficients):
        slopes = (coefficients[:-1].T / self.scale).T
        return slopes, coefficients[-1] - self.centre @ slopes

    def score(self, coefficients):
        slopes, intercept = self.raw(coefficients)
        return {"1": intercept} | dict(zip(self.names, slopes, strict=True))


def _solve(loss, start, bounds=None, steps=300):
    options = {"maxiter": steps, "ftol": 1e-9}
    return minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x


def _pinball(excess, tail):
    """The loss of a range's end that the truth passes by ``excess``, smoothed, and its slope."""
    return np.logaddexp(0, 200 * excess) / 200 - tail * excess, expit(200 * excess) - tail


def figures(rows, metric, names):
    """A metric under each name, and the row that each entry is from. A class mix has several."""
    if metric != SHARE:
        return {n: rows[f"{metric}:{n}"].to_numpy(float) for n in names}, np.arange(len(rows))
    found = {n: np.array(" ".join(rows[f"{SHARE}:{n}"]).split(), float) for n in names}
    return found, np.repeat(np.arange(len(rows)), rows[f"{SHARE}:true"].str.count(" ") + 1)


def fit_weights(rows, hypotheses, limits):
    """The blend of hypotheses that is nearest to the true accuracy, and to the true class mix."""
    design, errors = Design(rows, limits), []
    for metric, share in (("accuracy", 1.0), (SHARE, 0.25)):
        found, owners = figures(rows, metric, [*hypotheses, "true"])
        errors.append((np.array([found[h] - found["true"] for h in hypotheses]).T, owners, share))
    ridge = np.r_[np.full(len(design.names), _RIDGE * (2000 / len(rows)) ** 0.5), 1e-5][:, None]

    def loss(flat):
        W = flat.reshape(-1, len(hypotheses))
        weights, total, slopes = softmax(design.Z @ W, axis=1), np.sum(ridge * W**2), 0
        for each, owners, share in errors:
            error = np.sum(each * weights[owners], axis=1)
            size, say = np.hypot(error, 0.01), share * design.shares[owners]
            total += say @ size
            moves = (say * error / size)[:, None] * (each - error[:, None])
            slopes += np.array([np.bincount(owners, m) for m in moves.T]).T * weights
        return total, (design.Z.T @ slopes + 2 * ridge * W).ravel()

    W = _solve(loss, np.zeros(design.Z.shape[1] * len(hypotheses))).reshape(-1, len(hypotheses))
    return {h: design.score(column) for h, column in zip(hypotheses, W.T, strict=True)}


def fit_weights_by_record(rows, hypotheses):
    """With late labels, a hypothesis is trusted as far as it has been right on that stream."""
    errors = np.array([rows[f"accuracy:{h}"] - rows["accuracy:true"] for h in hypotheses])
    misses, say = np.array([rows[f"{h} missed"] for h in hypotheses]), rows.weight.to_numpy()

    def loss(x):
        error = np.sum(errors * softmax(x[:-1, None] - 10 * x[-1] * misses, axis=0), axis=0)
        return np.average(np.hypot(error, 0.01), weights=say) + 1e-4 * x @ x

    *priors, slope = minimize(loss, np.r_[np.zeros(len(hypotheses)), 2], tol=1e-7).x
    pairs = zip(hypotheses, priors, strict=True)
    return {h: {"1": prior, f"{h} missed": -10 * slope} for h, prior in pairs}


def blended(rows, weights, metric):
    """The estimate, the truth, the sampling margin, each hypothesis's figure, and their rows."""
    found, owners = figures(rows, metric, [*weights, "true", "margin"])
    truth, margin = found.pop("true"), found.pop("margin")
    # Exact for accuracy and the class mix, and near enough for ratios.
    known = {h: weights[h][owners] * np.isfinite(found[h]) for h in weights}
    value = sum(known[h] * np.nan_to_num(found[h]) for h in known) / (sum(known.values()) + 1e-12)
    return value, truth, margin, found, owners


def weights_of(policy, view, rows):
    """As the engine has them: by the policy under a shift in the features, else by statistics."""
    weights = policy.weights(view, columns(rows))
    support, is_shifted = rows.mix_support.to_numpy(), (rows["shift"] == "feature").to_numpy()
    plain = {"as before": 1 - support, "new mix": support}
    return {h: np.where(is_shifted, w, plain.get(h, 0)) for h, w in weights.items()}


def fit_severity(rows, errors, limits):
    design = Design(rows, limits)
    excess = np.sqrt(np.maximum(errors**2 - (rows["accuracy:margin"] / 2) ** 2, 0)) + 0.005
    model = GammaRegressor(alpha=_SEVERITY_RIDGE * (2000 / len(rows)) ** 0.5, max_iter=500)
    model.fit(design.Z[:, :-1], excess, design.shares)
    return design.score(np.r_[model.coef_, model.intercept_])


def fit_reach(rows, weights, severity, metric, side):
    value, truth, margin, found, owners = blended(rows, weights, metric)
    terms = reach_terms(value, found, side)
    usable = np.isfinite(truth + margin)
    say = (rows.weight.to_numpy() / np.bincount(owners))[owners][usable]
    T, error, margin = (
        np.array([*terms.values()]).T[usable],
        side * (truth - value)[usable],
        margin[usable],
    )
    T, say = np.c_[T, T * 10 * severity[owners][usable, None]], say / say.sum()

    def loss(multiples):
        reach = np.hypot(margin, shifted := T @ multiples) + 1e-9
        losses, slopes = _pinball(error - reach, _TAIL)
        pull = 1e-4 * multiples
        return say @ losses + pull @ multiples / 2, pull - T.T @ (say * slopes * shifted / reach)

    # What does not vanish with the shift must be in proportion to its severity.
    fixed = [(0, 0 if name in ("spread", "room", "chance") else 3) for name in terms]
    bounds = [*fixed, *[(0, 3)] * len(terms)]
    best = _solve(loss, np.array([0.1 * (high > 0) for _, high in bounds]), bounds).reshape(2, -1)
    return {name: [a, 10 * b] for name, a, b in zip(terms, *best, strict=True) if a + b > 1e-3}


def fit_view(view, rows, limits):
    """Severity is fitted to the errors, and the ranges to both, on families that were left out."""
    hypotheses = [*HYPOTHESES, *["remedy"] * (view == "adapted")]
    folds, is_shifted = folds_of(rows, INNER_FOLDS), (rows["shift"] == "feature").to_numpy()
    weigh = fit_weights_by_record if view == "late labels" else partial(fit_weights, limits=limits)
    weights, severity = {h: np.zeros(len(rows)) for h in hypotheses}, np.zeros(len(rows))
    for own in (folds == k for k in range(INNER_FOLDS)):
        fitted = {"weights": weigh(rows[~own & is_shifted], hypotheses)}
        for h, w in weights_of(Policy({view: fitted, "limits": limits}), view, rows[own]).items():
            weights[h][own] = w
    value, truth, *_ = blended(rows, weights, "accuracy")
    for own in (folds == k for k in range(INNER_FOLDS)):
        fitted = {"severity": fit_severity(rows[~own], (value - truth)[~own], limits)}
        severity[own] = Policy({view: fitted, "limits": limits}).severity(view, columns(rows[own]))
    return {
        "weights": weigh(rows[is_shifted], hypotheses),
        "severity": fit_severity(rows, value - truth, limits),
        "reach": {
            metric: [fit_reach(rows, weights, severity, metric, side) for side in (-1, 1)]
            for metric in (*METRICS, SHARE)
        },
    }


def needs_policy(rows, view):
    """The rows whose ranges the engine takes from the policy."""
    is_open = (rows["shift"] == "feature") | (rows.surprise > 0)
    return rows[(rows.view == view) & (is_open | (rows["shift"] == "label") & (view == "outputs"))]


def fit_cause(rows, limits):
    """A cause is named only where it was right nine times in ten, on families left out."""
    rows = rows[rows.cause.isin(["population", "measurement"])]
    design, is_measurement = Design(rows, limits), (rows.cause == "measurement").to_numpy()
    Z, say = design.Z[:, :-1], design.shares * len(rows)

    def fitted(kept):
        return LogisticRegression(C=0.02, max_iter=500).fit(
            Z[kept], is_measurement[kept], say[kept]
        )

    folds, chances = folds_of(rows, INNER_FOLDS), np.zeros(len(rows))
    for own in (folds == k for k in range(INNER_FOLDS)):
        chances[own] = fitted(~own).predict_proba(Z[own])[:, 1]

    def cut(sureness, is_right):
        order = np.argsort(-sureness)
        precision = np.cumsum((say * is_right)[order]) / np.cumsum(say[order])
        return max(sureness[order][precision >= _CAUSE_PRECISION].min(initial=1), 0.6)

    model = fitted(slice(None))
    return {
        "score": design.score(np.r_[model.coef_[0], model.intercept_]),
        "unclear": [1 - cut(1 - chances, ~is_measurement), cut(chances, is_measurement)],
    }


def fit_rate(rows, limits):
    """Randomised trees carry over to other families a little better than nets or a line."""
    rows = rows[(rows["shift"] == "feature") & (rows.changed > 0)]
    inputs = {name: np.clip(x, *limits[name]) for name, x in columns(rows).items()}
    # A remedy that changes few rows matters little, and its gain per row is mostly luck.
    say = rows.weight * np.sqrt(rows.changed)
    table = lightgbm.Dataset(np.transpose([*inputs.values()]), rate_of(rows), weight=say)
    grown = lightgbm.train(_TREES, table).dump_model()["tree_info"]

    def plain(node):
        if "leaf_value" in node:
            return round(node["leaf_value"], 5)
        children = (plain(node[side]) for side in ("left_child", "right_child"))
        return [node["split_feature"], node["threshold"], *children]

    return {"inputs": [*inputs], "trees": [plain(tree["tree_structure"]) for tree in grown]}


def rate_of(rows):
    return (rows.true_gain / rows.changed).clip(-1, 1).to_numpy()


def fit_gain(rows, limits):
    """Also gives each row's rate from trees that never saw its family.

    The ranges are fitted to those, and for each task's most promising remedy alone, which luck
    flatters.
    """
    folds, rates = folds_of(rows, _GAIN_FOLDS), np.zeros(len(rows))
    for own in (folds == k for k in range(_GAIN_FOLDS)):
        policy = Policy({"limits": limits, "gain": fit_rate(rows[~own], limits)})
        rates[own] = policy.rate(columns(rows[own]))
    is_open = ~np.any([*objections(columns(rows)).values()], axis=0) & (rows["shift"] == "feature")
    tried = rows.assign(rate=rates, promise=(rates - 0.1) * rows.changed)[is_open]
    best = tried.loc[tried.groupby(KEY).promise.idxmax()].query("promise > 0")
    terms, truth = rate_terms(best.rate.to_numpy(), columns(best)).T, rate_of(best)

    def line(loss):
        def total(coefficients):
            losses, slopes = loss(truth - terms @ coefficients)
            return best.weight @ losses, -terms.T @ (best.weight * slopes)

        return _solve(total, np.array([0.0, 1, 0]))

    def lopsided(excess):
        price = np.where(excess < 0, _PRICE_OF_LOSS, 1)
        return price * excess**2 / 2, price * excess

    lines = {
        "low": line(lambda excess: _pinball(excess, 1 - _GAIN_TAILS[0])),
        "high": line(lambda excess: _pinball(excess, _GAIN_TAILS[1])),
        "cautious": line(lopsided),
    }
    return fit_rate(rows, limits) | lines, rates


def limits_of(estimates, remedies):
    both = columns(remedies) | columns(estimates) | {"gain": remedies.true_gain.to_numpy()}
    limits = {name: np.quantile(x, [0.002, 0.998]) for name, x in both.items()}
    return limits | {name: [0, 1] for name in both if name.startswith("is ")}


def fit_policy(estimates, remedies):
    limits = limits_of(estimates, remedies)
    gain, rates = fit_gain(remedies, limits)
    fitted = {"limits": limits, "gain": gain}
    # Only remedies that might be applied are ever judged.
    is_likely = (rates > 0.1) & remedies["accuracy:true"].notna()
    adapted = remedies.assign(gain=rates * remedies.changed)[is_likely]
    adapted["weight"] /= np.sqrt(adapted.groupby(KEY).weight.transform("size"))
    fitted["adapted"] = fit_view("adapted", adapted, limits)
    for view in ("features", "outputs", "late labels"):
        fitted[view] = fit_view(view, needs_policy(estimates, view), limits)
    fitted["cause"] = fit_cause(needs_policy(estimates, "features"), limits)
    return Policy(_rounded(fitted))


def _rounded(value):
    if isinstance(value, dict):
        return {name: _rounded(item) for name, item in value.items()}
    if isinstance(value, list | np.ndarray):
        return [_rounded(item) for item in value]
    return value if isinstance(value, str | int) else float(f"{value:.4g}")
