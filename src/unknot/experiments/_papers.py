"""The experiment files that ship with the package: the tables and figures of Koç et al."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from unknot._errors import InputError
from unknot._labels import describe
from unknot.experiments._experiment import Experiment, read_experiment

_FOLDER = Path(__file__).with_name("papers")


def names() -> list[str]:
    return sorted((path.stem for path in _FOLDER.glob("*.toml")), key=lambda n: (n[0], len(n), n))


def paper_experiment(name: str, scale: str, only: Sequence[str] = ()) -> Experiment:
    """The experiment called ``name``, cut to the scenarios, networks and methods in ``only``."""
    if name not in names():
        known = describe([*names(), "jcpot"], 30)
        raise InputError(f"There is nothing called {name!r} to reproduce. Choose from {known}.")
    experiment = read_experiment(_FOLDER / f"{name}.toml", quick=scale == "quick")
    entries, unused = experiment.entries, set(only)
    for axis in ("scenario", "network", "method"):
        if wanted := set(only) & {getattr(run, axis) for run in experiment.runs}:
            entries = tuple(entry for entry in entries if getattr(entry.run, axis) in wanted)
            unused -= wanted
    if unused or not entries:
        rows = dict.fromkeys(f"{run.scenario} {run.network}" for run in experiment.runs)
        raise InputError(
            f"No run of {name} matches {describe(unused or only)}. It has {describe(rows, 30)}."
        )
    return replace(experiment, entries=entries)
