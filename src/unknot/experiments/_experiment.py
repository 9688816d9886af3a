"""Experiment files: a grid of scenarios, networks, methods and seeds, in TOML."""

import itertools
import tomllib
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from unknot._errors import InputError
from unknot._labels import describe
from unknot.experiments._run import Run
from unknot.experiments._scenarios import SCENARIOS

FIGURES = {
    "source_accuracy": "source accuracy, %",
    "target_accuracy": "target accuracy, %",
    "source_risk": "source risk",
    "target_risk": "target risk",
    "marginal_distance": "marginal distance",
    "wrr": "source risk + marginal distance",
    "label_distance": "label distance",
    "label_entanglement": "label entanglement",
    "oracle_bound": "oracle bound",
    "joint_minus_marginal": "joint minus marginal distance",
}

# The keys of each level of a file, with their types. A list in a list means an array of that type.
_SETTINGS: dict[str, Any] = {
    "epochs": int,
    "steps": int,
    "batch_size": int,
    "learning_rate": int | float,
    "schedule": str,
    "augment": bool,
    "balanced": bool,
    "options": dict,
    "protocol": str,
    "shuffle": bool,
    "mixed_precision": bool,
    "rows": int,
}
_AXES = {"scenarios": [str], "networks": [str], "methods": [str | dict], "seeds": [int]}
_METHOD_KEYS = _SETTINGS | {"method": str, "label": str}
_GRID_KEYS = _SETTINGS | _AXES | {"row": str, "published": [int | float]}
_QUICK_KEYS = _SETTINGS | {"seeds": [int]}
_FILE_KEYS = _GRID_KEYS | {"title": str, "report": [str], "plot": [str], "data_dir": str}
_FILE_KEYS |= {"grid": [dict], "quick": dict, "show_pairs": bool}

_SMOKE = {"steps": 8, "batch_size": 16, "rows": 128}
_QUICK_SUBSTITUTES = {
    "conv1": "small_cnn",
    "conv2": "small_cnn",
    "office-home": "office-caltech",
    "portraits": "two-digits",
    "cifar10c": "cifar10-weather",
    **{f"cifar10c-{name}": "cifar10-fog" for name in ("fog", "frost", "snow")},
}


@dataclass(frozen=True)
class Entry:
    """A run and the cell of the table that it counts toward."""

    run: Run
    row: str
    column: str
    published: float | None = None


@dataclass(frozen=True)
class Experiment:
    title: str
    entries: tuple[Entry, ...]
    report: tuple[str, ...]
    """The figures to tabulate."""
    plot: tuple[str, ...]
    """The figures to draw over training."""
    show_pairs: bool
    """Whether to draw the first run's entangled pairs of images."""
    data_dir: Path | None

    @property
    def runs(self) -> list[Run]:
        return list({entry.run.name: entry.run for entry in self.entries}.values())


def read_experiment(path: Path, *, scale: str = "paper") -> Experiment:
    """Read and check a file.

    The scale "quick" applies its ``[quick]`` table and smaller stand-ins,
    and "smoke" cuts that to a few steps on a few rows.
    """
    try:
        file = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        _check_keys(file, _FILE_KEYS, "the top level")
        _check_keys(file.get("quick", {}), _QUICK_KEYS, "[quick]")
        report = file.get("report", ["target_accuracy", "label_entanglement"])
        plot = file.get("plot", ["target_accuracy", "label_entanglement"])
        _check_names([*report, *plot], FIGURES, "figure")
        entries = [
            entry
            for number, grid in enumerate(file.get("grid", [{}]), 1)
            for entry in _expand(file, grid, f"grid {number}", scale)
        ]
        distinct = _distinct(entries)
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, InputError) as error:
        raise InputError(f"{path}: {error}") from None
    title = file.get("title", path.stem) + ("" if scale == "paper" else f" ({scale} scale)")
    data_dir = path.parent / Path(file["data_dir"]).expanduser() if "data_dir" in file else None
    show_pairs = file.get("show_pairs", False)
    return Experiment(title, distinct, tuple(report), tuple(plot), show_pairs, data_dir)


def _expand(file: dict[str, Any], grid: dict[str, Any], place: str, scale: str) -> Iterator[Entry]:
    _check_keys(grid, _GRID_KEYS, place)
    grid = _override({"seeds": [0], "networks": ["small_cnn"]} | file, grid)
    quick = scale != "paper"
    overrides, substitutes = (file.get("quick", {}), _QUICK_SUBSTITUTES) if quick else ({}, {})
    overrides = _override(overrides, _SMOKE if scale == "smoke" else {})
    for axis in _AXES:
        if not grid.get(axis):
            raise InputError(f"{place} has no {axis}. Add a line such as {axis} = [...].")
    scenarios = [substitutes.get(name, name) for name in grid["scenarios"]]
    networks = [substitutes.get(name, name) for name in grid["networks"]]
    _check_names(scenarios, SCENARIOS, "scenario")
    published = grid.get("published") if not quick else None
    if published and len(published) != len(grid["methods"]):
        raise InputError(f"published in {place} needs one figure for each method.")

    for scenario, network in itertools.product(scenarios, networks):
        # A stand-in goes under its own title, never under that of the data it stands in for.
        title = (scenario in grid["scenarios"] and grid.get("row")) or SCENARIOS[scenario].title
        for position, method in enumerate(grid["methods"]):
            given = {"method": method} if isinstance(method, str) else method
            _check_keys(given, _METHOD_KEYS, f"a method of {place}")
            if "method" not in given:
                raise InputError(f'a method of {place} has no name. Add method = "...".')
            merged = _override(_override(grid, given), overrides)
            settings = {key: merged[key] for key in _SETTINGS if key in merged}
            for seed in merged["seeds"]:
                run = Run(scenario, network, given["method"], seed, **settings)
                _check_run(run)
                figure = published[position] if published else None
                yield Entry(run, f"{title}, {network}", given.get("label", run.method), figure)


def _override(outer: dict[str, Any], inner: dict[str, Any]) -> dict[str, Any]:
    """The inner table wins. Either of its lengths, epochs or steps, replaces both outer ones."""
    replaced = {"epochs", "steps"} if inner.keys() & {"epochs", "steps"} else set()
    return {key: value for key, value in outer.items() if key not in replaced} | inner


def _distinct(entries: list[Entry]) -> tuple[Entry, ...]:
    places: dict[tuple[object, ...], Entry] = {}
    for entry in entries:
        place = entry.row, entry.column, entry.run.scenario, entry.run.seed
        if places.setdefault(place, entry).run != entry.run:
            raise InputError(
                f"two different settings share the column {entry.column!r} of {entry.row}. "
                'Give each its own label = "...".'
            )
    return tuple(places.values())


def _check_run(run: Run) -> None:
    try:
        from unknot.deep.methods import make_method
        from unknot.deep.networks._architectures import NETWORKS
        from unknot.deep.training._plan import PROTOCOLS
    except ModuleNotFoundError as error:
        raise InputError(str(error)) from None
    _check_names([run.network], NETWORKS, "network")
    make_method(run.method, run.options)
    if run.protocol is not None:
        _check_names([run.protocol], PROTOCOLS, "protocol")
    if run.rows is not None and run.rows < 2:
        raise InputError(f"rows must be at least 2, not {run.rows}.")


def _check_keys(table: dict[str, Any], kinds: dict[str, Any], place: str) -> None:
    for key, value in table.items():
        if key not in kinds:
            raise InputError(f"{place} has an unknown key {key!r}. Use {describe(kinds, 30)}.")
        kind = kinds[key]
        if isinstance(kind, list):
            if not (isinstance(value, list) and all(isinstance(item, kind[0]) for item in value)):
                raise InputError(f"{key} in {place} must be an array of {_spelled(kind[0])}.")
        elif not isinstance(value, kind):
            raise InputError(f"{key} in {place} must be of type {_spelled(kind)}, not {value!r}.")


def _spelled(kind: Any) -> str:
    return getattr(kind, "__name__", str(kind))


def _check_names(names: list[str], known: Collection[str], noun: str) -> None:
    for name in names:
        if name not in known:
            raise InputError(f"there is no {noun} {name!r}. Choose from {describe(known, 30)}.")
