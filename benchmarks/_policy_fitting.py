"""Fit the policy's numbers to the table of evidence."""

from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import expit, logit, softmax
from sklearn.linear_model import QuantileRegressor

from unknot.estimate._guess import reach_terms
from unknot.estimate._policy import NEW_SHARES, Policy, objections, rate_terms, score
from unknot.estimate._ranges import SHARE
from unknot.evidence._hypotheses import HYPOTHESES
from unknot.outcomes._metrics import METRICS

TABLE = Path(__file__).parent / "evidence"
KEY = ["set", "family", "task", "start"]
_NOT_NUMBERS = {*KEY, "cause", "view", "shift", "remedy", "faults", "unrepaired", "before"}
_NOT_NUMBERS |= {"true_gain", "weight", "fold", "rate", "promise"}
_NATURAL = ("everyday", "instruments", "field", "research", "streams", "field streams", "text")
_NATURAL += ("embedded",)
_TAIL = 0.04
"""The share of errors that may lie beyond each end of a range, on families left out."""
_GAIN_TAILS, _GAIN_FOLDS, _PRICE_OF_LOSS = (0.08, 0.02), 6, 3
_TREES = {
    "num_iterations": 120,
    "learning_rate": 0.05,
    "num_leaves": 6,
    "feature_fraction": 0.2,
    "extra_trees": True,
    "deterministic": True,
    "force_row_wise": True,
    "num_threads": 1,
    "verbosity": -1,
}
_PRIORS = dict(zip((*HYPOTHESES, "remedy"), (1.5, -1, 0, 0.3, -0.5, -1.5, 1.5), strict=True))
_CAUSE_PRECISION, _FALSE_CLAIMS = 0.9, 0.05
_NEW_CLASS_RATE, INNER_FOLDS = 0.1, 4


def load():
    """The estimates, remedies and searches for a new class, with each row's weight."""
    files = [TABLE / f"{name}.csv.gz" for name in ("estimates", "streams")]
    estimates = pd.concat([pd.read_csv(f, low_memory=False) for f in files if f.exists()])
    estimates = estimates.reset_index(drop=True).copy()
    # A family with many tasks counts for more, but not in proportion. Made-up shifts count less.
    tasks = estimates.drop_duplicates(KEY[:3])
    sizes = estimates.family.map(tasks.family.value_counts())
    worth = np.select([estimates.set.isin(_NATURAL), estimates.set == "simulated"], [2, 0.4], 1)
    estimates["weight"] = worth / np.sqrt(sizes)
    is_adapted = estimates.view == "adapted"
    own = estimates[(estimates.view == "features") & (estimates.faults != "unrepaired")]
    remedies = pd.read_csv(TABLE / "remedies.csv.gz").rename(columns={"gain": "true_gain"})
    remedies = remedies.merge(own[[*KEY, "shift", "weight", *numbers_in(own)]], on=KEY)
    remedies = remedies.join(pd.get_dummies(remedies.remedy, "is", " ", dtype=float))
    figures = estimates[is_adapted].filter(regex=":").columns
    adapted = remedies.merge(estimates.loc[is_adapted, [*KEY, "remedy", *figures]], how="left")
    novelty = pd.read_csv(TABLE / "novelty.csv.gz")
    sizes = novelty.family.map(novelty.family.value_counts())
    novelty["weight"] = np.where(novelty.set == "simulated", 0.4, 1) / np.sqrt(sizes)
    return estimates[~is_adapted], adapted, novelty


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


def grown(rows, truth, weights, **settings):
    """A sum of small, randomised trees for each output, as the policy reads them.

    They carry over to other families better than lines or small networks do, since they never
    extrapolate.
    """
    inputs = columns(rows)
    names, table = [*inputs], np.transpose([*inputs.values()])
    model = lightgbm.train(_TREES | settings, lightgbm.Dataset(table, truth, weight=weights))

    def plain(node):
        if "leaf_value" in node:
            return round(node["leaf_value"], 4)
        children = (plain(node[side]) for side in ("left_child", "right_child"))
        return [names[node["split_feature"]], round(node["threshold"], 4), *children]

    trees = [plain(tree["tree_structure"]) for tree in model.dump_model()["tree_info"]]
    count = settings.get("num_class", 1)
    return [{"constant": 0, "trees": trees[k::count]} for k in range(count)]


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


def fit_weights(rows, hypotheses):
    """The blend of hypotheses that is nearest to the true accuracy, and to the true class mix."""
    errors = []
    for metric, share in (("accuracy", 1.0), (SHARE, 0.4)):
        found, owners = figures(rows, metric, [*hypotheses, "true"])
        errors.append((np.array([found[h] - found["true"] for h in hypotheses]).T, owners, share))
    return fit_blend(rows, {h: _PRIORS[h] for h in hypotheses}, errors)


def fit_blend(rows, priors, errors):
    """Scores whose softmax weighs rival estimates. Each of ``errors`` has theirs for one figure,
    the rows that those are of, and how much that figure counts."""
    start, say = (
        np.array([*priors.values()]),
        (rows.weight / rows.weight.mean()).to_numpy()[:, None],
    )

    def slopes_of_absolute_error(scores, _):
        weights, slopes = softmax(scores + start, axis=1), 0
        for each, owners, share in errors:
            error = np.sum(each * weights[owners], axis=1, keepdims=True)
            moves = share * error / np.hypot(error, 0.02) * (each - error)
            slopes += np.array([np.bincount(owners, m) for m in moves.T]).T
        return say * slopes * weights, np.broadcast_to(say / 50, weights.shape)

    settings = {"num_iterations": 70, "learning_rate": 0.1, "num_leaves": 4}
    settings |= {"objective": slopes_of_absolute_error, "num_class": len(priors)}
    scores = grown(rows, np.zeros(len(rows)), None, **settings)
    return {h: s | {"constant": priors[h]} for h, s in zip(priors, scores, strict=True)}


def fit_weights_by_record(rows, hypotheses):
    """With late labels, a hypothesis is trusted as far as it has been right on that stream."""
    errors = np.array([rows[f"accuracy:{h}"] - rows["accuracy:true"] for h in hypotheses])
    misses, say = np.array([rows[f"{h} missed"] for h in hypotheses]), rows.weight.to_numpy()

    def loss(x):
        error = np.sum(errors * softmax(x[:-1, None] - 10 * x[-1] * misses, axis=0), axis=0)
        return np.average(np.hypot(error, 0.01), weights=say) + 1e-4 * x @ x

    *priors, slope = minimize(loss, np.r_[np.zeros(len(hypotheses)), 2], tol=1e-7).x
    pairs = zip(hypotheses, priors, strict=True)
    return {h: {"constant": prior, "slopes": {f"{h} missed": -10 * slope}} for h, prior in pairs}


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


def fit_severity(rows, errors):
    excess = np.sqrt(np.maximum(errors**2 - (rows["accuracy:margin"] / 2) ** 2, 0)) + 0.005
    return grown(rows, excess, rows.weight, objective="gamma")[0]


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


def fit_view(view, rows):
    """Severity is fitted to the errors, and the ranges to both, on families that were left out."""
    hypotheses = [*HYPOTHESES, *["remedy"] * (view == "adapted")]
    folds, is_shifted = folds_of(rows, INNER_FOLDS), (rows["shift"] == "feature").to_numpy()
    weigh = fit_weights_by_record if view == "late labels" else fit_weights
    weights, severity = {h: np.zeros(len(rows)) for h in hypotheses}, np.zeros(len(rows))
    for own in (folds == k for k in range(INNER_FOLDS)):
        fitted = {"weights": weigh(rows[~own & is_shifted], hypotheses)}
        for h, w in weights_of(Policy({view: fitted}), view, rows[own]).items():
            weights[h][own] = w
    value, truth, *_ = blended(rows, weights, "accuracy")
    for own in (folds == k for k in range(INNER_FOLDS)):
        fitted = {"severity": fit_severity(rows[~own], (value - truth)[~own])}
        severity[own] = Policy({view: fitted}).severity(view, columns(rows[own]))
    return {
        "weights": weigh(rows[is_shifted], hypotheses),
        "severity": fit_severity(rows, value - truth),
        "reach": {
            metric: [fit_reach(rows, weights, severity, metric, side) for side in (-1, 1)]
            for metric in (*METRICS, SHARE)
        },
    }


def needs_policy(rows, view):
    """The rows whose ranges the engine takes from the policy."""
    is_open = (rows["shift"] == "feature") | (rows.surprise > 0)
    return rows[(rows.view == view) & (is_open | (rows["shift"] == "label") & (view == "outputs"))]


def sure_from(sureness, is_right, say):
    order = np.argsort(-sureness)
    precision = np.cumsum((say * is_right)[order]) / np.cumsum(say[order])
    return max(sureness[order][precision >= _CAUSE_PRECISION].min(initial=1), 0.6)


def fit_cause(rows):
    """A cause is named only where it was right nine times in ten, on families left out."""
    rows = rows[rows.cause.isin(["population", "measurement"])]
    is_measurement, say = (rows.cause == "measurement").to_numpy(), rows.weight.to_numpy()

    def fitted(kept):
        return grown(rows[kept], is_measurement[kept], say[kept], objective="binary")[0]

    folds, chances = folds_of(rows, INNER_FOLDS), np.zeros(len(rows))
    for own in (folds == k for k in range(INNER_FOLDS)):
        chances[own] = expit(score(fitted(~own), columns(rows[own])))

    return {
        "score": fitted(slice(None)),
        "unclear": [
            1 - sure_from(1 - chances, ~is_measurement, say),
            sure_from(chances, is_measurement, say),
        ],
    }


def fit_rate(rows):
    rows = rows[(rows["shift"] == "feature") & (rows.changed > 0)]
    # A remedy that changes few rows matters little, and its gain per row is mostly luck.
    say = rows.weight * np.sqrt(rows.changed)
    # With fewer and larger steps, the trees' own randomness decides too many close cases.
    settings = {"num_iterations": 1400, "learning_rate": 0.0125, "num_leaves": 12}
    # What it gains on a made-up shift says even less of a real one.
    say *= np.where(rows.set.isin(["planted", "simulated"]), 0.5, 1)
    return grown(rows, rate_of(rows), say, **settings)[0]


def rate_of(rows):
    return (rows.true_gain / rows.changed).clip(-1, 1).to_numpy()


def fit_gain(rows):
    """Also gives each row's rate from trees that never saw its family, and those they favour.

    The ranges are fitted to those, and for each task's most promising remedy alone, which luck
    flatters.
    """
    folds, rates = folds_of(rows, _GAIN_FOLDS), np.zeros(len(rows))
    for own in (folds == k for k in range(_GAIN_FOLDS)):
        rates[own] = Policy({"gain": {"rate": fit_rate(rows[~own])}}).rate(columns(rows[own]))
    is_open = ~np.any([*objections(columns(rows)).values()], axis=0) & (rows["shift"] == "feature")
    tried = rows.assign(rate=rates, promise=(rates - 0.1) * rows.changed)[is_open]
    best = tried.loc[tried.groupby(KEY).promise.idxmax()].query("promise > 0")
    terms, truth = rate_terms(best.rate.to_numpy(), columns(best)).T, rate_of(best)

    def line(loss):
        def total(coefficients):
            losses, slopes = loss(truth - terms @ coefficients)
            return best.weight @ losses, -terms.T @ (best.weight * slopes)

        return _solve(total, np.array([0.0, 1, 0]))

    lines = {
        "low": line(lambda excess: _pinball(excess, 1 - _GAIN_TAILS[0])),
        "high": line(lambda excess: _pinball(excess, _GAIN_TAILS[1])),
        "cautious": line(_lopsided),
        "error": np.sqrt(np.average((truth - best.rate) ** 2, weights=best.weight * best.changed)),
    }
    # The lower end is then set so that claims of a gain lose as seldom as is promised.
    lows = terms @ lines["low"]
    claims = best.iloc[np.argsort(-lows)]
    lost = np.cumsum(claims.weight * (claims.true_gain < -0.005)) / np.cumsum(claims.weight)
    lines["low"][0] -= np.sort(lows)[::-1][lost <= _FALSE_CLAIMS].min(initial=1)
    words = rows[rows.remedy == "new words"]
    floor = QuantileRegressor(quantile=0.1, alpha=0).fit(words[["sureness"]], rate_of(words))
    lines["words"] = {"constant": floor.intercept_, "slopes": {"sureness": floor.coef_[0]}}
    return {"rate": fit_rate(rows)} | lines, rates, rows.index.isin(best.index)


def fit_new_class(rows):
    """As a cause is, a class is announced only where that was right nine times in ten, on families
    left out. Its share's range is fitted to those that are at least suspected."""

    def fitted(rows):
        has_one = rows["new:share"] > 0
        # A class that no row shows could only teach the trees to guess.
        shown = rows[rows["new:auc"] > 0.75]
        say = rows.weight * np.where(has_one & ~rows.index.isin(shown.index), 0.2, 1)
        settings = {"num_iterations": 250, "num_leaves": 8, "min_data_in_leaf": 10}
        errors = shown[[*NEW_SHARES]].clip(0.01, 0.9).to_numpy() - shown[["new:share"]].to_numpy()
        priors = dict.fromkeys(NEW_SHARES, 0)
        found = {
            "score": grown(rows, has_one, say, objective="binary", **settings)[0],
            "weights": fit_blend(shown, priors, [(errors, np.arange(len(shown)), 1)]),
            "slope": grown(shown, np.log(shown["new:slope"]), shown.weight, num_iterations=60)[0],
            "reach": [1, 1],
            "error": {"constant": 0},
        }
        shares = Policy({"new class": found}).new_share(columns(shown))[1]
        gaps = np.abs(logit(shown["new:share"]) - logit(shares)) + 0.05
        return found | {"error": grown(shown, gaps, shown.weight, objective="gamma")[0]}

    folds, (chances, shares, highs) = folds_of(rows, _GAIN_FOLDS), np.zeros((3, len(rows)))
    for own in (folds == k for k in range(_GAIN_FOLDS)):
        policy, numbers = Policy({"new class": fitted(rows[~own])}), columns(rows[own])
        chances[own] = policy.odds_of_new_class(numbers)
        _, shares[own], highs[own] = policy.new_share(numbers)
    truth = rows["new:share"].to_numpy()
    # The table has far more new classes than users meet.
    say = rows.weight.to_numpy() * np.where(truth > 0, _NEW_CLASS_RATE, 1 - _NEW_CLASS_RATE)
    say /= rows.weight.groupby(truth > 0).transform("sum").to_numpy()
    gaps = (logit(truth.clip(1e-3)) - logit(shares)) / (logit(highs) - logit(shares))
    reach = np.quantile(gaps[(truth > 0) & (chances > 0.5)], [0.05, 0.95]) * [-1, 1]
    return fitted(rows) | {
        "cut": sure_from(chances, truth > 0, say),
        "reach": reach,
    }


def _lopsided(excess):
    price = np.where(excess < 0, _PRICE_OF_LOSS, 1)
    return price * excess**2 / 2, price * excess


def fit_policy(estimates, remedies, novelty):
    gain, rates, is_best = fit_gain(remedies)
    fitted = {"gain": gain, "new class": fit_new_class(novelty)}
    # Only remedies that might be applied are ever judged.
    is_likely = (is_best | (rates > 0.3)) & remedies["accuracy:true"].notna()
    adapted = remedies.assign(gain=rates * remedies.changed)[is_likely]
    adapted["weight"] /= np.sqrt(adapted.groupby(KEY).weight.transform("size"))
    fitted["adapted"] = fit_view("adapted", adapted)
    for view in ("features", "outputs", "late labels"):
        fitted[view] = fit_view(view, needs_policy(estimates, view))
    fitted["cause"] = fit_cause(needs_policy(estimates, "features"))
    return Policy(_rounded(fitted))


def _rounded(value):
    if isinstance(value, dict):
        return {name: _rounded(item) for name, item in value.items()}
    if isinstance(value, list | np.ndarray):
        return [_rounded(item) for item in value]
    return value if isinstance(value, str | int) else float(f"{value:.4g}")
