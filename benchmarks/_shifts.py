"""The shifts that the policy is fitted on: natural ones, other splits of them, and planted ones.

A family is one data set. Whatever is made from its rows stays in its family, so that leaving a
family out leaves out all of them.
"""

import zlib
from dataclasses import dataclass, replace
from itertools import groupby, permutations

import numpy as np
import pandas as pd
from _embeddings import embedded_families
from _tasks import families, field, held_out, other_splits, research
from scipy.special import softmax
from scipy.stats import rankdata

SCORED = ("everyday", "instruments", "field", "research")
"""The sets that the manual reports. Their tasks keep their full size."""
_SOURCE_ROWS, _TARGET_ROWS, _FEWEST_ROWS = 2_500, 2_000, 50
_SAME_DATA = {"mnist": "digits", "usps": "digits", "amazon": "office"}


@dataclass(frozen=True)
class Shifted:
    kind: str
    family: str
    name: str
    X: pd.DataFrame
    y: np.ndarray
    X_target: pd.DataFrame
    y_target: np.ndarray
    cause: str = ""
    """Where it is known."""
    sample_domain: np.ndarray | None = None

    @property
    def rng(self):
        return np.random.default_rng(zlib.crc32(f"{self.family} {self.name}".encode()))

    def take(self, kind, name, source, target, **changes):
        """A smaller task from these positions among the source's rows, then the target's."""
        X, y = pd.concat([self.X, self.X_target]), np.r_[self.y, self.y_target]
        source = self.rng.permutation(source)[:_SOURCE_ROWS]
        target = self.rng.permutation(target[np.isin(y[target], y[source])])[:_TARGET_ROWS]
        sides = [(X.iloc[rows].reset_index(drop=True), y[rows]) for rows in (source, target)]
        task = Shifted(kind, self.family, f"{self.name}, {name}", *sides[0], *sides[1], self.cause)
        return replace(task, **changes)

    @property
    def sides(self):
        return np.split(np.arange(len(self.y) + len(self.y_target)), [len(self.y)])


def natural():
    sets = {
        "everyday": families.tasks("everyday"),
        "instruments": families.tasks("instruments"),
        "field": field.tasks(),
        "research": research(),
    }
    for kind, tasks in sets.items():
        for task in tasks:
            yield _shifted(kind, task, _cause(kind, task))


def _shifted(kind, task, cause):
    family = _SAME_DATA.get(task.name, task.name) if task.family == "label-shift" else task.family
    rows = task.X, np.asarray(task.y), task.X_target, np.asarray(task.y_target)
    return Shifted(kind, family, task.name, *rows, cause, getattr(task, "sample_domain", None))


def _cause(kind, task):
    if task.family == "label-shift":
        return "class_mix"
    if kind == "instruments" or task.family in ("gas", "digits", "office"):
        return "measurement"
    return "" if task.family in ("cytometry", "occupancy", "vowels", "room") else "population"


def _converted():
    """Tasks of other kinds: numbers cut into classes, and new classes taken out."""
    for name in ("everyday_regression", "instrument_regression"):
        for task in families.tasks(name):
            cuts = np.quantile(task.y, [0.5] if len(task.name) % 2 else [1 / 3, 2 / 3])
            y, y_target = (np.searchsorted(cuts, side) for side in (task.y, task.y_target))
            cause = "measurement" if name.startswith("instrument") else "population"
            yield replace(_shifted("converted", task, cause), y=y, y_target=y_target)
    yield from (_shifted("converted", task, "") for task in families.tasks("new_classes"))
    yield from (_shifted("converted", task, "") for task in held_out())


def _resplit(task):
    source, target = task.sides
    rng = task.rng
    if task.cause != "class_mix":
        yield task.take("reversed", "reversed", target, source)
    if task.cause == "measurement" or rng.random() < 0.3:
        yield task.take("skewed", "skewed", source, target[_thinned(task.y_target, rng)])
    if task.sample_domain is not None and task.cause == "measurement":
        domains = rng.permutation(np.unique(task.sample_domain))[:4]
        for old, new in zip(domains, np.roll(domains, 1), strict=True):
            sides = (source[task.sample_domain == each] for each in (old, new))
            yield task.take("domains", f"{old} to {new}", *sides)


def _thinned(y, rng):
    classes = rng.permutation(np.unique(y))
    rare = np.isin(y, classes[: max(len(classes) // 2, 1)])
    return ~rare | (rng.random(len(y)) < rng.uniform(0.1, 0.5))


def _planted(task):
    """The source in two halves, with one known change in the second."""
    rng = task.rng
    same = task.take("planted", "none", *np.array_split(rng.permutation(len(task.y)), 2))
    X, y = same.X_target, same.y_target

    def changed(name, cause, rows=slice(None), X=X):
        rows = {"X_target": X[rows].reset_index(drop=True), "y_target": y[rows]}
        return replace(same, name=f"{task.name}, {name}", cause=cause, **rows)

    yield replace(same, cause="none")
    yield changed("class mix", "class_mix", _thinned(y, rng))
    for hidden in rng.permutation(classes := np.unique(same.y))[: 2 * (len(classes) > 3)]:
        known = same.y != hidden
        source = {"X": same.X[known].reset_index(drop=True), "y": same.y[known]}
        yield replace(changed(f"new class {hidden}", "population"), **source)
    readings = [c for c in X if pd.api.types.is_numeric_dtype(X[c]) and X[c].nunique() > 10]
    if not readings:
        return
    for strength in (rng.uniform(0.5, 2), rng.uniform(3, 12)):
        columns = rng.choice(readings, rng.integers(1, 4))
        index = X[columns].rank(pct=True).fillna(0.5).to_numpy() @ rng.normal(size=len(columns))
        chances = np.minimum((1.3 * rankdata(index) / len(index)) ** strength, 1)
        yield changed(f"selected {strength:.1f}", "population", rng.random(len(y)) < chances)
    some = list(rng.permutation(readings)[: max(1, int(len(readings) * rng.choice([0.3, 1, 1])))])
    values, size = X[some].astype(float), rng.uniform(0.3, 1.5)
    gains, offsets = size * rng.normal(rng.normal(0, 0.5, (2, 1)), size=(2, len(some)))
    drifted = (values - values.mean()) * np.exp(gains / 3) + values.mean() + offsets * values.std()
    rows = _thinned(y, rng) if rng.random() < 0.3 else slice(None)
    yield changed("recalibrated", "measurement", rows, X.assign(**drifted))
    # As in one night's rows: nearly all of one class, and not quite as that class was.
    is_kept = (y == rng.choice(y)) | (rng.random(len(y)) < rng.uniform(0.02, 0.2))
    nudged = values + rng.uniform(0.1, 0.5) * offsets / size * values.std()
    yield changed("one class", "", is_kept, X.assign(**nudged))
    # Often the column that says most of the label, since a fault elsewhere changes nothing.
    ties = X[readings].rank().corrwith(pd.Series(y == y[0])).abs().fillna(0)
    column = X[ties.idxmax() if rng.random() < 0.7 else rng.choice(readings)].astype(float)
    partly = rng.random(len(y)) < rng.choice([0.2, 0.5, 1])
    faults = column * 1000, column / 100, column.mask(partly, -999), column.mask(partly)
    yield changed("broken", "measurement", X=X.assign(**{column.name: faults[rng.integers(4)]}))
    if rng.random() < 0.4:
        noisy = values + size * rng.normal(size=values.shape) * values.std().to_numpy()
        yield changed("noisy", "measurement", X=X.assign(**noisy))
    if len(readings) > max(5, X.shape[1] / 2):  # Each reading picks up some of its neighbour's.
        values = X[readings].astype(float)
        standard = ((values - values.mean()) / values.std()).fillna(0).to_numpy()
        leaked = rng.uniform(0.2, 0.8) * (np.roll(standard, 1, axis=1) + rng.uniform(0.5, 2))
        smeared = rng.uniform(0.6, 1.2) * (values + leaked * values.std().to_numpy())
        yield changed("smeared", "measurement", X=X.assign(**smeared))


def _simulated(seed):
    """Smooth rules whose rows really move, which can look like a fault; and clusters that drift."""
    rng = np.random.default_rng(seed)
    n, width = int(rng.choice([200, 400, 800, 1500])), int(rng.choice([2, 3, 4, 6, 12, 25, 60]))
    n_classes = int(rng.choice([2, 2, 2, 3, 5]))
    mixing = np.eye(width) + rng.choice([0, 0, 0.5]) * rng.normal(size=(width, width)) / width**0.5
    moved = rng.permutation(width) < rng.choice([1, max(width // 2, 1), width, width])
    offsets = (
        moved * rng.uniform(0.4, rng.choice([2, 4])) * rng.normal(rng.choice([0, 1]), 0.6, width)
    )
    gains = np.exp(moved * rng.choice([0, 0.4]) * rng.normal(size=width))
    X, cause = rng.normal(size=(2 * n, width)) @ mixing, "population"
    story = ("rule", "rule", "skewed rule", "clusters", "clusters", "new cluster")[seed % 6]
    if story.endswith("rule"):
        slopes = rng.normal(rng.choice([0, 1]), 1, (width, n_classes)) * (np.arange(n_classes) > 0)
        slopes *= np.where(moved, rng.choice([1, 3]), 1)[:, None]
        slopes *= rng.uniform(1.5, 6) / (X @ slopes).std(axis=0).max()
        X[n:] = X[n:] * gains + offsets
        chances = softmax(X @ slopes + rng.normal(0, 1, n_classes), axis=1)
        y = (chances.cumsum(axis=1) > rng.random((2 * n, 1))).argmax(axis=1)
        X = np.where(moved, np.exp(X / 2), X) if story == "skewed rule" else X
    else:
        centres = rng.normal(size=(n_classes + 1, width)) * rng.uniform(2, 7) / (2 * width) ** 0.5
        mix = rng.dirichlet(np.full(n_classes, 8))
        later = rng.dirichlet(np.full(n_classes, 3)) if rng.random() < 0.4 else mix
        y = np.r_[rng.choice(n_classes, n, p=mix), rng.choice(n_classes, n, p=later)]
        if story == "new cluster":
            y[n:][rng.random(n) < rng.uniform(0.1, 0.35)] = n_classes
        X += centres[y]
        if seed % 5 == 0:  # Two clusters to a class.
            X += rng.permuted(centres, axis=1)[y] * rng.choice([-0.5, 0.5], (2 * n, 1))
        if story == "clusters":
            X[n:], cause = X[n:] * gains + offsets, "measurement"
    source, target = (pd.DataFrame(side).add_prefix("x") for side in (X[:n], X[n:]))
    family = f"simulated {seed // 6 % 10}"
    return Shifted("simulated", family, f"{story} {seed}", source, y[:n], target, y[n:], cause)


def _simulated_texts(seed):
    """Two topics that share some telling words. The second may have another class mix."""
    rng = np.random.default_rng(seed)
    n, shared, length = int(rng.choice([400, 900])), rng.uniform(0.1, 0.6), rng.choice([3, 8, 20])
    noise, n_words = rng.uniform(0.1, 0.35), int(rng.choice([2, 10, 60]))

    def texts(topic, share):
        y = (rng.random(n) < share).astype(int)
        owners = np.where(rng.random((n, length)) < shared, "any", topic)
        tells = np.where(rng.random((n, length)) < noise, 1 - y[:, None], y[:, None])
        tells = np.where(rng.random((n, length)) < 0.5, "plain", np.array(["bad", "good"])[tells])
        spellings = rng.integers(n_words, size=(n, length)).astype(str)
        words = np.char.add(np.char.add(owners, tells), spellings)
        lines = [f"I found that it was, on day {rng.integers(99)}, " + " ".join(w) for w in words]
        return pd.DataFrame({"text": lines}), y

    sides = *texts("book", 0.5), *texts("pan", rng.choice([0.5, 0.5, 0.7, 0.9]))
    return Shifted(
        "simulated", f"simulated texts {seed % 4}", f"texts {seed}", *sides, "population"
    )


def _texts():
    for task in field.text_tasks():
        yield (task := _shifted("text", task, "population"))
        source, target = task.sides
        yield task.take("skewed", "skewed", source, target[_thinned(task.y_target, task.rng)])
    yield from map(_simulated_texts, range(24))


def embedded():
    """Pairs of domains: whole, or with a skewed target, or with only a few of the classes."""
    for family, view, domains in embedded_families():
        for turn, (old, new) in enumerate(permutations(domains, 2)):
            sides = (part for name in (old, new) for part in domains[name])
            rows = (pd.DataFrame(x).add_prefix("x") if x.ndim == 2 else x for x in sides)
            task = Shifted("embedded", family, f"{view} {old}-{new}", *rows)
            (source, target), rng = task.sides, task.rng
            if turn % 3 == 0:
                yield task
            elif turn % 3 == 1:
                yield task.take("embedded", "skewed", source, target[_thinned(task.y_target, rng)])
            if turn % 3 and len(classes := np.unique(task.y)) > 5:
                few = np.isin(task.y, rng.permutation(classes)[: rng.integers(2, 6)])
                yield task.take("embedded", "few classes", source[few], target)


def _every_shift():
    for _, tasks in groupby(natural(), lambda task: task.family):
        tasks = list(tasks)
        for task in tasks:
            yield task
            yield from _resplit(task)
        yield from _planted(largest := max(tasks, key=lambda task: len(task.y)))
        if largest.cause == "population":
            yield from (_shifted("resplit", task, "population") for task in other_splits(largest))
    for task in _converted():
        yield task.take("converted", "converted", *task.sides)
    yield from map(_simulated, range(300))
    yield from _texts()
    yield from embedded()


def every_shift():
    return filter(_is_usable, _every_shift())


def _is_usable(task):
    return min(len(task.y), len(task.y_target)) >= _FEWEST_ROWS and len(set(task.y)) > 1


def _hiding(task, name):
    """The source loses up to half of its classes. They may be rarer in the target."""
    rng, (source, target) = replace(task, name=f"{task.name} {name}").rng, task.sides
    classes = rng.permutation(np.intersect1d(task.y, task.y_target))
    hidden = classes[: rng.choice([1, rng.integers(1, len(classes) // 2 + 1)])]
    is_kept = ~np.isin(task.y_target, hidden) | (rng.random(len(target)) < rng.choice([0.4, 1, 1]))
    task = task.take("hidden", name, source, target[is_kept])
    known = ~np.isin(task.y, hidden)
    return replace(task, X=task.X[known].reset_index(drop=True), y=task.y[known])


def _halves(task):
    halves = np.array_split(task.rng.permutation(len(task.y)), 2)
    skewed = halves[1][_thinned(task.y[halves[1]], task.rng)]
    yield task.take("halves", "half", *halves)
    yield task.take("halves", "skewed half", halves[0], skewed)


def _with_new_classes():
    yield from (_shifted("new classes", task, "") for task in families.tasks("new_classes"))
    for _, tasks in groupby(natural(), lambda task: task.family):
        tasks = [task for task in tasks if len(np.intersect1d(task.y, task.y_target)) > 2]
        for task in tasks[:4]:
            yield from (_hiding(task, f"hides {k}") for k in range(2 + 2 * _is_drift(task)))
        for half in _halves(max(tasks, key=lambda task: len(task.y))) if tasks else ():
            yield from (half, _hiding(half, "hides 0"), _hiding(half, "hides 1"))
    for seed in range(240):
        yield from _look_alikes(seed)
    for task in map(_simulated, range(303, 1_500, 6)):
        if len(set(task.y)) > 2:
            yield from (task, replace(_hiding(task, "hides"), kind="simulated"))


def _look_alikes(seed):
    """Plain clusters, in which noise, wild rows or an outbreak could pass for a new class."""
    rng = np.random.default_rng([seed, 1])
    n_classes, n = int(rng.choice([2, 3, 3, 5])), int(rng.choice([300, 600, 1200]))
    width = n_classes + int(rng.choice([0, 1, 5, 15]))
    centres = rng.uniform(2, 4.5) * np.eye(n_classes + 1, width + 1)[:, : width + seed % 2]
    mix = later = rng.dirichlet(np.full(n_classes, 10))
    if (story := ("noise", "wild rows", "outbreak", "a part drifts")[seed // 2 % 4]) == "outbreak":
        rare, common = rng.uniform(0.02, 0.15), rng.uniform(0.3, 0.85)
        mix, later = (
            np.r_[np.full(n_classes - 1, (1 - s) / (n_classes - 1)), s] for s in (rare, common)
        )
    y = np.r_[rng.choice(n_classes, n, p=mix), rng.choice(n_classes, n, p=later)]
    noise = rng.normal(size=(2 * n, centres.shape[1]))
    noise[n:] *= {
        "noise": rng.uniform(1.15, 2),
        "wild rows": np.where(rng.random((n, 1)) < rng.uniform(0.02, 0.15), rng.uniform(2, 5), 1),
    }.get(story, 1)
    if story in ("outbreak", "a part drifts"):
        part = 1 if story == "outbreak" else rng.random((n, 1)) < rng.uniform(0.2, 0.6)
        noise[n:] += (
            part * rng.uniform(0, 0.7) * rng.normal(rng.choice([0, 1]), 0.5, noise.shape[1])
        )
    with_new = np.where(
        (np.arange(2 * n) >= n) & (rng.random(2 * n) < rng.uniform(0.08, 0.4)), -1, y
    )
    for name, labels in [("", y), (" and a new class", with_new)][: 1 + (seed % 6 == 1)]:
        source, target = (
            pd.DataFrame(x).add_prefix("x") for x in np.split(centres[labels] + noise, 2)
        )
        sides = source, labels[:n], target, labels[n:]
        yield Shifted("simulated", f"simulated {seed // 8 % 10}", f"{story}{name} {seed}", *sides)


def _is_drift(task):
    return task.cause == "measurement"


def with_new_classes():
    """Targets with a class that the source lacks: alone, with a new class mix, and with drift.

    Some of the same targets come without it too.
    """
    return filter(_is_usable, _with_new_classes())


def streams():
    yield from (("streams", stream) for stream in families.streams())
    yield from (("field streams", stream) for stream in field.streams())


def _by_a_column(task, count=5):
    """A task's table, with a column of a few values for its sources. The last is the target."""
    X, y = pd.concat([task.X, task.X_target], ignore_index=True), np.r_[task.y, task.y_target]
    for name in task.rng.permutation(list(X)):
        sizes = X[name].value_counts()
        if X[name].nunique() <= 60 and len(levels := sizes.index[sizes >= 200][:count]) >= 4:
            sites = pd.Index(task.rng.permutation(levels.to_numpy())).get_indexer(X[name])
            yield name, X.drop(columns=name)[sites >= 0], y[sites >= 0], sites[sites >= 0]
            return


def _in_turn(family, name, X, y, sites, turns, is_amount):
    """Each of the last few sites as the target of all the others."""
    for site in np.unique(sites)[-turns:]:
        rng, is_target = np.random.default_rng(int(site)), sites == site
        source = rng.permutation(np.flatnonzero(~is_target))[: 2 * _SOURCE_ROWS]
        target = np.flatnonzero(is_target & (is_amount or np.isin(y, y[source])))
        target = rng.permutation(target)[:_TARGET_ROWS]
        sides = [(X.iloc[rows].reset_index(drop=True), y[rows]) for rows in (source, target)]
        yield Shifted("further", family, f"{name} {site}", *sides[0], *sides[1], "", sites[source])


def _several_sources(is_amount):
    if is_amount:
        names = "everyday_regression", "instrument_regression"
        tasks = [_shifted(name, task, "") for name in names for task in families.tasks(name)]
    else:
        tasks = [task for task in natural() if task.kind != "research"]
    for family, found in groupby(tasks, lambda task: task.family):
        own = list(found)
        named = [task for task in own if task.sample_domain is not None]
        for task in named:
            yield replace(task, kind="several_sources")
            X, y = pd.concat([task.X, task.X_target]), np.r_[task.y, task.y_target]
            sites = np.r_[
                pd.factorize(task.sample_domain)[0] + 1, np.zeros(len(task.y_target), int)
            ]
            yield from _in_turn(family, task.name, X, y, sites, 3, is_amount)
        for parts in () if named else _by_a_column(max(own, key=lambda task: len(task.y))):
            yield from _in_turn(family, *parts, 2, is_amount)


def several_sources(is_amount=False):
    """The tasks that have several sources, each also with other targets, and tables cut so."""
    return filter(_is_usable, _several_sources(is_amount))
