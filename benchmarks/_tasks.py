"""Adaptation tasks on real data: the 32 standard ones, and two further sets built from them.

The development tasks shaped `AutoAdapter`. The held-out tasks were first scored after its design
was fixed.
"""

import importlib.util
import os
import sys
from pathlib import Path

import numpy as np
from sklearn.datasets import load_breast_cancer, load_digits

SHARED = Path(os.environ.get("UNKNOT_SHARED", Path(__file__).parents[2] / "shared"))


def _import_real_tasks():
    path = SHARED / "real_tasks.py"
    if not path.is_file():
        sys.exit(f"{path} is missing: set UNKNOT_SHARED to the folder of real data.")
    spec = importlib.util.spec_from_file_location("real_tasks", path)
    sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


real = _import_real_tasks()
Task, baseline, skew = real.Task, real.baseline, real.skew


def _no_shift(name, sample, seed):
    X, y = sample
    order = np.random.default_rng(seed).permutation(len(y))
    return Task("no-shift", name, X[order[::2]], y[order[::2]], X[order[1::2]], y[order[1::2]])


def _pair(family, load, source, target, skew_seed=None):
    sample = load(target) if skew_seed is None else skew(*load(target), skew_seed)
    suffix = "" if skew_seed is None else "-skewed"
    return Task(family, f"{source}-{target}{suffix}", *load(source), *sample)


def _digits(name):
    kind, start = name.split("@")
    return getattr(real, kind)(slice(int(start), int(start) + 1500))


def _wine_grades(colour):
    """Three grades of quality in place of two."""
    path = real.DATA / f"wine_quality/winequality-{colour}.csv"
    table = np.loadtxt(path, delimiter=";", skiprows=1)
    return table[:, :-1], np.clip(table[:, -1], 5, 7).astype(int)


def _cancer():
    return load_breast_cancer(return_X_y=True)


def development():
    for pair in ((2, 1), (3, 1), (6, 1), (3, 2), (6, 3)):
        yield _pair("gas", real.gas, *pair)
    yield _pair("gas", real.gas, 1, 2, skew_seed=3)
    for seed, pair in enumerate(
        (("amazon", "Caltech10"), ("Caltech10", "amazon"), ("dslr", "webcam"))
    ):
        yield _pair("office", real.surf, *pair, skew_seed=seed)
    for pair in (("cleveland", "hungarian"), ("cleveland", "switzerland"), ("hungarian", "va")):
        yield _pair("heart", real.heart, *pair)
    yield _pair("heart", real.heart, "va", "cleveland")
    yield _pair("heart", real.heart, "hungarian", "cleveland", skew_seed=0)
    yield _pair("wine", real.wine, "red", "white", skew_seed=0)
    yield _pair("wine", real.wine, "white", "red", skew_seed=3)
    yield _pair("wine", _wine_grades, "white", "red")
    yield _pair("digits", _digits, "mnist@3000", "usps@2000", skew_seed=5)
    yield _pair("digits", _digits, "usps@2000", "mnist@3000", skew_seed=6)
    samples = {
        "white": real.wine("white"),
        "cleveland": real.heart("cleveland"),
        "gas2": real.gas(2),
        "Caltech10": real.surf("Caltech10"),
        "usps": _digits("usps@2000"),
    }
    for name, sample in samples.items():
        yield real.label_shift_only(name, *sample, seed=1)
        yield _no_shift(name, sample, seed=2)


def held_out():
    for pair in ((4, 1), (6, 2), (2, 4), (3, 6), (4, 3), (6, 4)):
        yield _pair("gas", real.gas, *pair)
    yield _pair("gas", real.gas, 2, 6, skew_seed=7)
    for seed, pair in enumerate(
        (("amazon", "webcam"), ("webcam", "amazon"), ("dslr", "Caltech10")), start=10
    ):
        yield _pair("office", real.surf, *pair, skew_seed=seed)
    for pair in (("hungarian", "cleveland"), ("cleveland", "va"), ("va", "hungarian")):
        yield _pair("heart", real.heart, *pair)
    yield _pair("heart", real.heart, "hungarian", "switzerland")
    yield _pair("wine", _wine_grades, "red", "white")
    yield _pair("wine", real.wine, "white", "red", skew_seed=0)
    yield _pair("digits", _digits, "mnist@9000", "usps@5000")
    yield _pair("digits", _digits, "usps@5000", "mnist@9000", skew_seed=8)
    samples = {
        "red": real.wine("red"),
        "gas3": real.gas(3),
        "mnist": _digits("mnist@9000"),
        "cancer": _cancer(),
        "optdigits": load_digits(return_X_y=True),
    }
    for name, sample in samples.items():
        yield real.label_shift_only(name, *sample, seed=4)
        yield _no_shift(name, sample, seed=5)


SETS = {"standard": real.tasks, "development": development, "held-out": held_out}
