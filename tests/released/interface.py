"""Describe the public interface: python interface.py > interface.json, with a release's code."""

import contextlib
import dataclasses
import inspect
import io
import json
import tempfile
from importlib import import_module

import numpy as np
import polars as pl
import typer

from unknot.cli._app import app, run

MODULES = ["unknot", "unknot.adapt", "unknot.bounds", "unknot.transport", "unknot.deep"]
TABLES = "source.csv --target target.csv --label animal"
COMMANDS = {
    "adapt": f"adapt {TABLES}",
    "adapt with a method": f"adapt {TABLES} --method em",
    "adapt images": "adapt source.npz --target target.npz --label y --network mlp --steps 2",
    "diagnose": f"diagnose {TABLES} --by site",
    "proportions": f"proportions {TABLES}",
}
# Their keys come from the data, or name the parts of a method.
OPEN_ENDED = {"set_aside", "missing_cells"}


def arguments(function):
    return [
        [p.name, p.kind.name, None if p.default is p.empty else _spell(p.default)]
        for p in inspect.signature(function).parameters.values()
    ]


def _spell(default):
    return repr(default) if isinstance(default, str | int | float | tuple | None) else "..."


def members(cls):
    """What unknot itself gives the class: each method's arguments, and None for an attribute."""
    ours = [base for base in cls.__mro__ if base.__module__.startswith("unknot")]
    names = {name for base in ours for name in vars(base)}
    if dataclasses.is_dataclass(cls):
        names |= {field.name for field in dataclasses.fields(cls)}
    found = {}
    for name in sorted(names):
        member = getattr(cls, name, None)
        if name == "__init__" or not (name.startswith("_") or name.endswith("_request")):
            found[name] = arguments(member) if callable(member) else None
    return found


def names(module):
    found = {}
    for name in import_module(module).__all__:
        value = getattr(import_module(module), name)
        if inspect.isclass(value):
            found[name] = members(value)
        elif inspect.isfunction(value):
            found[name] = {"__call__": arguments(value)}
        else:
            found[name] = dict.fromkeys(value) if isinstance(value, dict | tuple) else {}
    return found


def flags():
    return {
        name: sorted(
            flag
            for parameter in command.params
            for flag in (*parameter.opts, *parameter.secondary_opts)
            if flag.startswith("-")
        )
        for name, command in typer.main.get_command(app).commands.items()
    }


def summary(command):
    """Run one of ``COMMANDS`` on small files, in the current folder."""
    rng = np.random.default_rng(0)
    for name, share in (("source", 0.5), ("target", 0.85)):
        is_dog = rng.random(120) < share
        size = rng.normal(size=120) + 3 * is_dog
        dog = 1 / (1 + np.exp(4.5 - 3 * size))
        columns = {"size": size, "proba_cat": 1 - dog, "proba_dog": dog}
        columns |= {"site": rng.choice(["a", "b"], 120), "animal": np.where(is_dog, "dog", "cat")}
        pl.DataFrame(columns).write_csv(f"{name}.csv")
        np.savez(name, X=rng.integers(256, size=(120, 8, 8), dtype=np.uint8), y=is_dog * 1)
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        assert run([*COMMANDS[command].split(), "--json"]) == 0
    return outline(json.loads(printed.getvalue()))


def outline(value):
    """The fields of a summary, with the JSON type of each."""
    if isinstance(value, dict):
        return {key: {} if key in OPEN_ENDED else outline(item) for key, item in value.items()}
    if isinstance(value, list):
        return [outline(item) for item in value[:1]]
    return {type(None): None, bool: "boolean", str: "text"}.get(type(value), "number")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        summaries = {command: summary(command) for command in COMMANDS}
    released = {"names": {m: names(m) for m in MODULES}, "flags": flags(), "summaries": summaries}
    print(json.dumps(released))
