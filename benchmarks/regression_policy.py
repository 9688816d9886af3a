"""Refit the regression policy from its table of evidence, and write it into the package.

    python benchmarks/regression_policy.py

`regression.py` scores it, each family with a policy that was fitted without it.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from fit_policy import written
from scipy.optimize import brentq, linprog, minimize
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from unknot.estimate._regression_policy import RegressionPolicy
from unknot.remedies._transfer import TRANSFERS

TABLE = Path(__file__).parent / "evidence/regression.csv.gz"
POLICY = Path(__file__).parents[1] / "src/unknot/estimate/regression.json"
SPREADS = (0, 0.25, 0.5, 1, 1.5, 2, 3, 5, 10, 20, 50)
"""The table has the coverage of intervals that are widened by each of these."""

OUTPUTS = ["level_moved", "spread_moved", "outputs_moved"]
FEATURES = [*OUTPUTS, "relied_on_moved", "largest_move", "remoteness"]
INPUTS = {
    "outputs": OUTPUTS,
    "features": FEATURES,
    "late labels": ["level_moved", "relied_on_moved", "surprise"],
    "adapter": [*FEATURES, "disagreement"],
    "adapted": ["headroom", "log_change", "remoteness_left", "disagreement_left", "left"],
}
TRANSFER = ["remoteness", "outputs_shifted", "narrowest", "others_moved"]
TAIL, COVERAGE = 0.03, 0.9
"""With tails of 3% on the rows that they are fitted on, ranges hold 90% of families left out."""
SLOPES = np.array([[0, 1], [0.5, 1.5], [1, 1.6]])
"""Of a range's ends and middle against the severity. A milder shift never gets a wider range."""
LOSS_WEIGHT = 2
MADE_UP = {"planted": 0.3, "other split": 0.7, "stream": 0.5}
"""The say of these kinds of row, beside 1 for a natural shift."""


def load():
    return pd.read_csv(TABLE)


def weights_of(rows):
    """A family with many rows has more say, but not in proportion."""
    weights = rows.kind.map(MADE_UP).fillna(1)
    weights /= np.sqrt(weights.groupby(rows.family).transform("sum"))
    weights *= rows.get("say", 1)
    return (weights / weights.sum()).to_numpy()


def line(x, y, weights, level, slopes=(-np.inf, np.inf)):
    """The intercept and slope of a quantile, from the dual of its linear programme."""
    x, y, weights = (each[np.isfinite(y)] for each in (x, y, weights))
    bounds = np.outer(weights, [level - 1, level])
    found = linprog(-y, A_eq=[np.ones(len(x)), x], b_eq=[0, 0], bounds=bounds)
    slope = np.clip(-found.eqlin.marginals[1], *slopes)
    return [np.quantile(y - slope * x, level, weights=weights, method="inverted_cdf"), slope]


def design_of(rows, names, limits):
    return np.column_stack([np.ones(len(rows)), *(rows[n].clip(*limits[n]) for n in names)])


def fit_view(view, rows, limits):
    """No sign of shift may lower the error, and each is shrunk so that they share the credit."""
    names, weights, y = INPUTS[view], weights_of(rows), rows["true mae"].to_numpy()
    design = design_of(rows, names, limits)

    def loss(x):
        return weights @ np.hypot(design @ x - y, 0.1) + 0.03 * x[1:] @ x[1:]

    bounds = [(None, None), *[(0, None)] * len(names)]
    x = minimize(loss, np.full(len(bounds), 0.1), method="L-BFGS-B", bounds=bounds, tol=1e-10).x
    severity = np.maximum(design @ x, 0)
    ends = {}
    for name, power in {"mae": 1, "rmse": 1, "bias": 1.5, "r2": 2}.items():
        levels = TAIL, 0.5, 1 - TAIL * (2 if name == "bias" else 1)  # The bias has one tail.
        ends[name] = [
            line(severity, rows[f"true {name}"].to_numpy(), weights, level, power * slopes)
            for level, slopes in zip(levels, SLOPES, strict=True)
        ]
    ends["mae"][1] = [0.0, 1.0]
    covered, floor = rows[[f"covered {s:g}" for s in SPREADS]].to_numpy(), 0.05

    # Shifts that were made up are tamer than real ones, and would make the intervals too narrow.
    real = weights * ~rows.kind.isin(["planted", "other split"]).to_numpy()

    def shortfall(scale):
        spreads = scale * np.sqrt(np.expm1(2 * (severity + floor)))
        return COVERAGE - real / real.sum() @ [
            np.interp(s, SPREADS, c) for s, c in zip(spreads, covered, strict=True)
        ]

    scale = brentq(shortfall, 0, 100) if shortfall(0) > 0 else 0.0
    return {
        "severity": dict(zip(["1", *names], x.tolist(), strict=True)),
        "ends": ends,
        "widening": [floor, scale],
    }


def fit_transfer(rows, limits):
    """Whether standardising gains, with each shift weighted by how much that matters."""
    half, whole = (rows[rows.remedy == name] for name in TRANSFERS)
    falls = [
        np.log1p((each.gain / np.exp(each["true mae"])).to_numpy().clip(-0.8, 4))
        for each in (half, whole)
    ]
    design, weights = design_of(whole, TRANSFER, limits), weights_of(whole)
    stakes = weights * np.minimum(np.abs(falls[1]), 0.3)
    model = LogisticRegression(tol=1e-8).fit(design[:, 1:], falls[1] > 0, stakes / stakes.mean())
    chance = model.predict_proba(design[:, 1:])[:, 1]
    fitted = {
        "score": dict(zip(["1", *TRANSFER], [*model.intercept_, *model.coef_[0]], strict=True))
    }
    # Each remedy starts where it overtakes the more cautious choice, with losses counted heavily.
    worth = [np.where(fall < 0, LOSS_WEIGHT * fall, fall) for fall in falls]
    cuts = np.linspace(0.2, 0.95, 76)
    for name, own, lead in zip(
        TRANSFERS, (half, whole), np.diff(worth, axis=0, prepend=0), strict=True
    ):
        totals = expit((chance - cuts[:, None]) / 0.05) @ (weights * lead)
        rate = (own.gain / own.change.clip(1e-6)).clip(-1, 1).to_numpy()
        rates = [line(chance, rate, weights, level) for level in (TAIL, 0.5, 1 - TAIL)]
        fitted[name] = {"least_chance": cuts[totals.argmax()], "rates": rates}
    return fitted


def fit_policy(table):
    rows = table[~table.is_quiet]
    names = sorted({*TRANSFER, *(name for names in INPUTS.values() for name in names)})
    # Beyond 4, remoteness tells only how few rows there were for so many columns.
    limits = {name: rows[name].quantile([0, 0.99]).clip(upper=4).tolist() for name in names}
    remedies = rows[rows.view == "adapted"]
    fitted = {"limits": limits, "transfer": fit_transfer(remedies, limits)}
    # An adapted model's estimate is for shifts that are about as clear as those acted on.
    chance = RegressionPolicy(fitted).chance_of_gain(remedies)
    likely = remedies.assign(say=chance**2)[chance > 1 / 3]
    for view in INPUTS:
        own = likely if view == "adapted" else rows[rows.view == view]
        fitted[view] = fit_view(view, own, limits)
    return RegressionPolicy(rounded(fitted))


def rounded(value):
    if isinstance(value, dict):
        return {name: rounded(item) for name, item in value.items()}
    return [*map(rounded, value)] if isinstance(value, list) else round(float(value), 4) + 0.0


if __name__ == "__main__":
    POLICY.write_text(written(fit_policy(load()).fitted) + "\n")
