"""A monitor's alerts on nights of 400 real rows, beside NannyML's and a plain limit.

    python benchmarks/alerts.py faults [--nannyml PYTHON] [--families NAME ...]
    python benchmarks/alerts.py quiet [--years 1]
    python benchmarks/alerts.py drift

Each table is shuffled, and split into rows to train boosted trees on, a reference, and a pool that
the nights are drawn from. What counts as broken was chosen on the families in TUNED.
`drift` keeps a table's own order instead. PYTHON is as for monitoring.py.
"""

import argparse
import json
import os
import subprocess
import tempfile
import warnings
from copy import copy
from pathlib import Path

import numpy as np
import pandas as pd
from _tasks import SHARED, field
from _timing import header, row

import unknot

NIGHT, REFERENCE, TRAINING, DELAY, TRIALS = 400, 8_000, 6_000, 7, 20
TUNED = ("acs", "bank", "hotels")


def labelled(table, label, positive=None, drop=()):
    y = table.pop(label)
    return table.drop(columns=list(drop)), y if positive is None else y == positive


def everyday(name):
    return pd.read_csv(SHARED / f"data/everyday/{name}.csv.gz")


def downpours():
    table = field.read("rain_australia.csv.gz").sort_values("Date", kind="stable")
    return table.drop(columns=["Date", "RISK_MM", "RainTomorrow"]), table.RISK_MM > 15


def adult():
    table = field.read("adult.data.gz", header=None, skipinitialspace=True, na_values="?")
    return labelled(table.add_prefix("c"), "c14", ">50K", ["c2"])


TWO_CLASSES = {
    "acs": lambda: (lambda X, y: (X.drop(columns="year"), y == 1))(*field.acs()),
    "bank": lambda: (lambda X, y: (X, y == "yes"))(*field.bank()),
    "hotels": lambda: (lambda X, y: (X, y == 1))(*field.hotels()),
    "adult": adult,
    "credit": lambda: labelled(
        field.read("credit_default.csv.gz"), "default-payment-next-month", 1, ["ID"]
    ),
    "diabetes": lambda: (lambda X, y: (X, y == 1))(*field.diabetes()),
    "downpours": downpours,
    "electricity": lambda: labelled(field.read("electricity.csv.gz"), "class", 1),
    "passengers": lambda: labelled(everyday("passengers"), "Satisfaction", "satisfied"),
}
OTHERS = {
    "cuts": lambda: labelled(everyday("diamonds"), "cut"),
    "car prices": lambda: labelled(everyday("used_cars"), "price"),
}
HELD_OUT = [name for name in TWO_CLASSES if name not in TUNED]


class Family:
    def __init__(self, name, in_order=False):
        X, y = (TWO_CLASSES | OTHERS)[name]()
        self.rng = np.random.default_rng(0)
        start = self.rng.permutation(max(TRAINING + REFERENCE, int(0.3 * len(y)) * in_order))
        order = np.r_[start, len(start) : len(y)] if in_order else self.rng.permutation(len(y))
        X = X.loc[:, X.iloc[order[:TRAINING]].nunique() > 1]
        self.X, self.y = X.iloc[order].reset_index(drop=True), np.asarray(y)[order]
        self.is_amount, self.pool = name == "car prices", np.arange(len(start), len(y))
        self.model = field.plain(X, self.is_amount).fit(self.X[:TRAINING], self.y[:TRAINING])
        self.outputs, self.held = self.scored(self.X), np.arange(REFERENCE) + TRAINING
        self.rules, self.threshold = ["recall drops 0.1", "broken"], None
        if self.is_amount:
            self.rules = ["mae rises 20%", "rmse rises 20%", "r2 drops 0.05", "broken"]
        elif self.y.dtype == bool:  # As many rows are flagged as are positive.
            self.threshold = float(np.quantile(self.outputs[self.held], 1 - self.y.mean()))

    def scored(self, X):
        if self.is_amount:
            return self.model.predict(X)
        return self.model.predict_proba(X)[:, 1 if self.y.dtype == bool else slice(None)]

    def monitor(self, held=None):
        task = "regression" if self.is_amount else "classification"
        scores, X, y = self.rows(self.held if held is None else held)
        return unknot.Monitor(self.threshold, alerts=self.rules, task=task).fit(scores, y, X)

    def rows(self, rows):
        return self.outputs[rows], self.X.iloc[rows], self.y[rows]

    def night(self, pool=None):
        return self.rows(self.rng.choice(self.pool if pool is None else pool, NIGHT, False))

    def columns_that_matter(self):
        """The three whose shuffling moves the model's scores most."""
        X, before = self.X.iloc[self.held[:2000]], self.outputs[self.held[:2000]]
        moves = {
            name: np.abs(self.scored(X.assign(**{name: X[name][::-1].to_numpy()})) - before).mean()
            for name in X
        }
        return sorted(moves, key=moves.get)[-3:]

    def faults(self):
        """Each kind of fault, with ways to spoil a night's columns. The model reads them so."""
        kinds = {"Defaulted": [], "Emptied": [], "Rescaled": []}
        for name in self.columns_that_matter():
            cells, is_number = self.X[name], pd.api.types.is_numeric_dtype(self.X[name])
            for value in (0, cells.median()) if is_number else ("unknown", cells.mode()[0]):
                kinds["Defaulted"].append((name, lambda old, value=value: value))
            kinds["Emptied"].append((name, lambda old: old.where(np.zeros(len(old), bool))))
            for factor in (100, 0.01, 10) * is_number:
                kinds["Rescaled"].append((name, lambda old, factor=factor: old * factor))
        return kinds

    def spoilt(self, name, change):
        _, X, y = self.night()
        X = X.assign(**{name: change(X[name])})
        return self.scored(X), X, y

    def misjoined(self):
        scores, X, y = self.night()
        return self.rng.permutation(scores), X, y

    def fallen(self):
        """50 positives. Some found ones swap labels with unflagged rows, which takes 0.2 off."""
        sides = (self.pool[self.y[self.pool] == side] for side in (True, False))
        rows = [self.rng.choice(s, n, False) for s, n in zip(sides, (50, NIGHT - 50), strict=True)]
        scores, X, y = self.rows(self.rng.permutation(np.concatenate(rows)))
        recall = np.mean(self.outputs[self.pool][self.y[self.pool]] >= self.threshold)
        lost = y & (scores >= self.threshold) & (self.rng.random(NIGHT) < 0.2 / recall)
        gained = self.rng.choice(np.flatnonzero(~y & (scores < self.threshold)), lost.sum(), False)
        y = y & ~lost
        y[gained] = True
        return scores, X, y


def first_alert(monitor, nights, start, rule, has_labels):
    """The number of nights until the rule fires."""
    monitor = copy(monitor)
    for count, (scores, X, y) in enumerate(nights, 1):
        found = monitor.observe(scores, start + count, X, y if has_labels else None)
        if any(alert.rule == rule for alert in found.alerts):
            return count
    return np.inf


def peer_alerts(python, family, nights):
    parts = [family.rows(family.held), *nights]
    log = pd.concat(
        X.assign(score=scores, y=y.astype(int), night=number)
        for number, (scores, X, y) in enumerate(parts, -1)
    )
    with tempfile.TemporaryDirectory() as folder:
        log = log.assign(decision=(log.score >= family.threshold).astype(int))
        log.to_csv(path := Path(folder, "log.csv"), index=False)
        command = [python, Path(__file__).with_name("_nannyml_alerts.py"), path]
        environment = os.environ | {"NML_DISABLE_USAGE_LOGGING": "1"}
        done = subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE)
    return {name: np.array(alerts) for name, alerts in json.loads(done.stdout).items()}


def faults(names, python):
    kinds = ["Defaulted", "Emptied", "Rescaled", "Misjoined"]
    header("Caught in two nights", "", *kinds, "Nights to a fall", "Quiet nights that fire")
    for name in names:
        family = Family(name)
        monitor, calm = family.monitor(), [family.night() for _ in range(60)]
        fired = [monitor.observe(s, k, X, y).alerts != [] for k, (s, X, y) in enumerate(calm)]
        trials = {
            kind: [[family.spoilt(*ways[k % len(ways)]) for _ in "12"] for k in range(TRIALS)]
            for kind, ways in family.faults().items()
            if ways
        } | {"Misjoined": [[family.misjoined() for _ in "12"] for _ in range(TRIALS)]}
        falls = [[family.fallen() for _ in range(8)] for _ in range(TRIALS)]

        def show(label, who, caught, delays, fired):
            cells = [f"{sum(caught[k])}/{TRIALS}" if k in caught else "–" for k in kinds]
            delay = f"{np.median(delays):g}".replace("inf", "over 8")
            row(label, who, *cells, delay, f"{sum(fired)}/{len(fired)}")

        caught = {
            kind: [first_alert(monitor, nights, 60, "broken", False) <= 2 for nights in own]
            for kind, own in trials.items()
        }
        delays = [first_alert(monitor, nights, 60, family.rules[0], True) for nights in falls]
        show(f"{name} ({family.y.mean():.0%} positive)", "unknot", caught, delays, fired)
        limit = monitor.metrics_["recall"].value - 0.1
        are_low = [
            [np.mean(scores[y] >= family.threshold) < limit for scores, _, y in nights]
            for nights in (calm, *falls)
        ]
        show("", "A limit, on labels", {}, delays_of(are_low[1:]), are_low[0])
        if python:
            every = [calm, *(nights for own in trials.values() for nights in own), *falls]
            peer = peer_alerts(python, family, [night for nights in every for night in nights])
            blind, end = peer["drift"] | peer["estimated"], 60 + 2 * TRIALS * len(trials)
            caught = dict(zip(trials, blind[60:end].reshape(-1, TRIALS, 2).any(2), strict=True))
            delays = delays_of(peer["realised"][end:].reshape(TRIALS, -1))
            show("", "NannyML", caught, delays, (blind | peer["realised"])[:60])


def delays_of(alerts):
    return [np.argmax(own) + 1 if any(own) else np.inf for own in alerts]


def quiet(names, years):
    """Each year has its own reference. Then each night's labels come, a week late."""
    columns = ["No labels", "Late labels", "A limit, on labels", "The shift test"]
    header("Nights with an alert", "Nights", *columns)
    for name in names:
        family, counts = Family(name), np.zeros(4, int)
        family.rules += ["new_class"] * (not family.is_amount)
        for _ in range(years):
            rows = family.rng.permutation(np.arange(TRAINING, len(family.y)))
            monitor, pool = family.monitor(rows[: REFERENCE // 2]), rows[REFERENCE // 2 :]
            nights, metric = [family.night(pool) for _ in range(365)], family.rules[0].split()[0]
            usual = monitor.metrics_[metric].value
            for k, (scores, X, _) in enumerate(nights):
                found = monitor.observe(scores, k, X)
                counts += [bool(found.alerts), 0, 0, found.shift.kind != "none"]
            for k, (scores, X, y) in enumerate(nights):
                figure = monitor.observe(scores, k, X, y).metrics[metric]
                value = figure.value if figure else usual
                # No alert depends on later nights, so this is what the run a week on would say.
                spans = [one.span for one in monitor.incidents()]
                counts[1] += any(k in span or k + DELAY in span for span in spans)
                counts[2] += value > 1.2 * usual if family.is_amount else value < usual - 0.1
        row(name, 365 * years, *counts)


def drift(names):
    columns = ["`broken`", "Its columns", "`new_class`", "The shift test"]
    header("Nights that fire, in order", "Nights", *columns)
    for name in names:
        family = Family(name, in_order=True)
        monitor = family.monitor().set_params(alerts=["broken", "new_class"])
        starts = family.pool[:-NIGHT:NIGHT][:60]
        nights = (family.rows(np.arange(start, start + NIGHT)) for start in starts)
        found = [monitor.observe(scores, k, X) for k, (scores, X, _) in enumerate(nights)]
        fired, new = (
            sum(any(alert.rule == rule for alert in own.alerts) for own in found)
            for rule in monitor.alerts
        )
        broken = {one.column or "the score" for one in monitor.incidents() if one.rule == "broken"}
        shifted = sum(own.shift.kind != "none" for own in found)
        row(name, len(found), fired, ", ".join(sorted(broken)) or "–", new, shifted)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=["faults", "quiet", "drift"])
    parser.add_argument("--families", nargs="+", choices=[*TWO_CLASSES, *OTHERS])
    parser.add_argument("--nannyml", metavar="PYTHON")
    parser.add_argument("--years", type=int, default=1)
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    if given.part == "faults":
        faults(given.families or HELD_OUT, given.nannyml)
    elif given.part == "quiet":
        quiet(given.families or [*HELD_OUT, *OTHERS], given.years)
    else:
        drift(given.families or [*TUNED, "diabetes", "downpours", "electricity"])
