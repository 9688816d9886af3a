"""Read labelled sources and a target into the frames that an estimator takes."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from unknot._errors import InputError
from unknot._labels import MISSING
from unknot._progress import track
from unknot._typing import Array, Floats, Ints
from unknot.data._arguments import Declared, is_target
from unknot.data._cells import as_text
from unknot.data._feature import Feature
from unknot.data._origins import Origins, read_times
from unknot.data._role_steps import ROW_ID, Role, explain
from unknot.data._roles import is_id_name
from unknot.data._sampling import sample_rows
from unknot.io import _classes
from unknot.io._amounts import Task, find_task, read_source_amounts
from unknot.io._classes import Labels, Spellings
from unknot.io._roles import find_role
from unknot.io._schema import Schema, TableEncoder, match_columns
from unknot.io.tables._open import open_table
from unknot.io.tables._table import Dialect, Table, TableRows, caution
from unknot.outcomes._amounts import Amounts

FIT_ROWS = 50_000
_FIT_VALUES = 50_000_000
_MOST_DOMAINS = 1000


@dataclass(frozen=True)
class Reading:
    """What the user says about the columns. Each is a name or a position."""

    label: str | None = None
    domain: str | None = None
    ids: Sequence[str] = ()
    drop: Sequence[str] = ()
    features: Sequence[str] = ()
    exact_labels: bool = False
    max_rows: int = FIT_ROWS
    dialect: Dialect = field(default_factory=Dialect)
    text: Sequence[str] = ()
    task: Task | None = None
    """None leaves it to the labels."""
    expects_classes: bool = False
    """Whether the command, or another option, settles labels that could be either."""
    time: str | None = None
    group: str | None = None
    date_order: str | None = None


@dataclass(frozen=True)
class SourceTables:
    tables: list[Table]
    schema: Schema
    classes: list[str]
    domain_names: list[str]
    counts: Ints
    """Labelled rows of each domain and class, in the whole files."""
    X: pl.DataFrame
    codes: Ints
    domains: Ints
    weights: Floats
    places: list[str]
    """From ``X`` on, these describe the rows sampled for fitting."""
    set_aside: dict[str, str]
    missing: dict[str, int]
    amounts: Floats | None = None
    """In regression, the sampled rows' outcomes. There are then no ``classes``, and one count."""
    times: Array | None = None
    groups: Array | None = None

    @property
    def origins(self) -> dict[str, Any]:
        """For the default adapters' ``fit``. One source with times is cut into periods."""
        names = np.array(self.domain_names, object)
        names = np.where(is_target(names), [f"({name})" for name in names], names)
        if len(set(names)) < len(names):
            names = np.array([f"{n + 1}: {name}" for n, name in enumerate(names)], object)
        is_cut = self.times is not None and len(names) == 1
        domains = None if is_cut else names.astype(str)[self.domains]
        return {"sample_domain": domains, "sample_time": self.times, "groups": self.groups}

    @property
    def y(self) -> Array:
        return _classes.typed(self.classes)[self.codes] if self.amounts is None else self.amounts

    def declared(self, *, standardise: bool = False) -> Declared:
        """``X`` for an estimator's ``fit``, with the roles that the options settled."""
        return Declared(self.X, {f.name: f.kind for f in self.schema.features}, standardise)


@dataclass(frozen=True)
class TargetTable:
    encoder: TableEncoder
    count: int
    X: pl.DataFrame
    positions: Ints
    lines: Ints
    """``X``, ``positions`` and ``lines`` describe the rows sampled for fitting."""

    @property
    def table(self) -> Table:
        return self.encoder.table

    def including(self, rows: Ints) -> "TargetTable":
        """With these rows in its sample too."""
        if len(positions := np.union1d(self.positions, rows)) == len(self.positions):
            return self
        taken = self.table.take(positions, self.encoder.columns)
        X = TableEncoder(self.encoder.schema, self.table).encode(taken)
        return replace(self, X=X, positions=positions, lines=taken.lines)

    def read_labels(self, classes: Sequence[str]) -> Labels | None:
        """Every row's label, for scoring. Nothing else here reads them."""
        return _classes.read_target_labels(self.table, self.encoder.label, classes)


def _label_column(table: Table, wanted: str | None) -> str:
    if table.label and (wanted is None or table.sparse or not table.locate(wanted)):
        if wanted and not table.find(wanted):
            table.note(f"the labels are in {table.label!r}.")
        return table.label
    if wanted is None:
        raise InputError(f"{table.name}: name the column to predict with --label. " + table.choices)
    try:
        return table.require(wanted, "--label")
    except InputError as error:
        hint = "" if table.suggest(wanted) else " An unlabelled file goes after --target."
        raise InputError(f"{error}{hint}") from None


def read_sources(
    paths: Sequence[str | os.PathLike[str]],
    reading: Reading,
    seed: int,
    target_path: str | os.PathLike[str] | None = None,
) -> SourceTables:
    """The target, if given, only helps to tell ids from categories. Its labels are not read."""
    hints = [name for name in (reading.label, reading.domain) if name]
    first = open_table(paths[0], reading.dialect, hints)
    outline = Schema((), tuple(first.columns), first.named, _label_column(first, reading.label))
    tables = [first, *(open_table(path, reading.dialect, outline.expected) for path in paths[1:])]
    if first.sparse:  # A feature that is zero throughout one file may appear in the next.
        columns = dict.fromkeys(name for table in tables for name in table.columns)
        outline = replace(outline, columns=tuple(columns))
    names = [match_columns(outline, table) for table in tables]

    def each(column: str, option: str) -> list[tuple[Table, str]]:
        pairs = zip(tables, names, strict=True)
        return [(table, own.get(column) or table.require(column, option)) for table, own in pairs]

    assert outline.label is not None
    classes, parts, amounts = _read_labels(each(outline.label, "--label"), reading)
    sizes, codes, width = [*map(len, parts)], np.concatenate(parts), max(len(classes), 1)

    domain = reading.domain and first.require(reading.domain, "--domain")
    if domain:
        domain_names, domains = _split_domains(_spellings(each(domain, "--domain")))
    else:
        domain_names = [table.name for table in tables]
        domains = np.repeat(np.arange(len(tables), dtype=np.int32), sizes)
    strata = np.where(codes == MISSING, MISSING, domains * width + codes)
    counts = np.bincount(strata[strata >= 0], minlength=len(domain_names) * width)

    size = _fit_size(reading.max_rows, len(outline.columns))
    chosen, weights = sample_rows(strata, size, seed)
    starts = np.cumsum([0, *sizes])
    samples = [
        table.take(chosen[(start <= chosen) & (chosen < stop)] - start)
        for table, start, stop in zip(tables, starts, starts[1:], strict=False)
    ]
    target = open_table(target_path, reading.dialect, outline.expected) if target_path else None
    share = len(chosen) / len(strata)
    schema, set_aside = _choose_features(outline, reading, domain, samples, names, share, target)

    def cells(option: str, wanted: str) -> pl.Series:
        columns = (own for _, own in each(first.require(wanted, option), option))
        parts = [as_text(rows.cells[own]) for rows, own in zip(samples, columns, strict=True)]
        return pl.concat(parts).str.strip_chars()

    places = [rows.table.place(line) for rows in samples for line in rows.lines]
    blocks, missing = [], Counter[str]()
    for rows in samples:
        encoder = TableEncoder(schema, rows.table)
        blocks.append(encoder.encode(rows))
        missing.update(encoder.finish())
    place_of = places.__getitem__
    times = _times(cells("--time", reading.time), reading, place_of) if reading.time else None
    groups = cells("--group", reading.group).replace("", None).to_numpy() if reading.group else None
    return SourceTables(
        tables=tables,
        schema=schema,
        classes=classes,
        domain_names=domain_names,
        counts=counts.reshape(len(domain_names), width),
        X=pl.concat(blocks),
        codes=codes[chosen],
        domains=domains[chosen],
        weights=weights,
        places=places,
        set_aside=set_aside,
        missing=dict(missing),
        amounts=None if amounts is None else amounts[chosen],
        times=times,
        groups=groups,
    )


def read_origins(table: Table, rows: Ints, reading: Reading) -> Origins:
    """Of those rows of one table, by ``--domain``, ``--time`` and ``--group``."""
    domains = times = groups = None
    if reading.domain:
        written = Spellings.read(table, table.require(reading.domain, "--domain"))
        names, codes = _split_domains([written])
        domains = np.array(names, object)[codes[rows]]
    if reading.time:
        taken = table.take(rows, [column := table.require(reading.time, "--time")])
        cells = as_text(taken.cells[column]).str.strip_chars()
        times = _times(cells, reading, lambda row: taken.place(row, column))
    if reading.group:
        taken = table.take(rows, [column := table.require(reading.group, "--group")])
        groups = as_text(taken.cells[column]).str.strip_chars().replace("", None).to_numpy()
    return Origins.of(len(rows), domains, times, groups)


def _times(cells: pl.Series, reading: Reading, place: Callable[[int], str]) -> Array:
    if (is_empty := cells == "").any():
        where = place(is_empty.arg_true()[0])
        raise InputError(f"{where}: {reading.time!r} is empty, but --time needs it in every row.")
    return read_times(cells, reading.date_order, place)


def _spellings(columns: list[tuple[Table, str]]) -> list[Spellings]:
    return [Spellings.read(*own) for own in track(columns, f"Reading {columns[0][1]}")]


def _read_labels(
    columns: list[tuple[Table, str]], reading: Reading
) -> tuple[list[str], list[Ints], Floats | None]:
    """The classes and each source's codes. Amounts have no classes, and all the code 0."""
    task = reading.task or ("classification" if reading.exact_labels else None)
    if (task or find_task(columns, reading.expects_classes)) == "regression":
        parts, (table, name) = [read_source_amounts(*own) for own in columns], columns[0]
        amounts = np.concatenate(parts)
        Amounts.learn(amounts[~np.isnan(amounts)], f"{table.name}: column {name!r}")
        return [], [np.where(np.isnan(y), MISSING, 0) for y in parts], amounts
    written = _spellings(columns)
    classes = _classes.find_classes(written, exact=reading.exact_labels, is_told=bool(reading.task))
    labels = [_classes.match_labels(column, classes) for column in written]
    for column, part in zip(written, labels, strict=True):
        if (part.codes == MISSING).all():
            raise InputError(f"{column.table.name} has no labels. Pass it as the --target instead.")
        _classes.warn_of_unlabelled(part)
    return classes, [part.codes for part in labels], None


def read_target(
    path: str | os.PathLike[str], schema: Schema, reading: Reading, seed: int
) -> TargetTable:
    table = open_table(path, reading.dialect, schema.expected)
    encoder = TableEncoder(schema, table)
    for name in schema.ids:
        if name not in schema.columns:
            table.require(name, "--id")
    count = table.count_rows()
    size = _fit_size(reading.max_rows, len(schema.features))
    positions = sample_rows(count, size, seed).rows
    rows = table.take(positions, encoder.columns)
    # The tally is for the pass over every row; this one only has to fail early.
    trial = TableEncoder(schema, table)
    X = trial.encode(rows)
    trial.check()
    return TargetTable(encoder, count, X, positions, rows.lines)


def _fit_size(max_rows: int, width: int) -> int:
    return min(max_rows, _FIT_VALUES // width)


def _split_domains(columns: Sequence[Spellings]) -> tuple[list[str], Ints]:
    names = _classes.in_order({name for column in columns for name in column.names})
    if len(names) > _MOST_DOMAINS:
        raise InputError(
            f"{columns[0].table.name}: column {columns[0].column!r} would make {len(names):,} "
            f"sources, and the limit is {_MOST_DOMAINS:,}. Give --domain a site or batch column."
        )
    if "" in names:
        caution(f"Rows with no value for {columns[0].column!r} count as a source of their own.")
    position = {name: index for index, name in enumerate(names)}
    codes = [np.array([position[name] for name in c.names], np.int32)[c.codes] for c in columns]
    return [name or "(blank)" for name in names], np.concatenate(codes)


def _choose_features(
    outline: Schema,
    reading: Reading,
    domain: str | None,
    samples: Sequence[TableRows],
    names: Sequence[dict[str, str]],
    sampled_share: float,
    target: Table | None,
) -> tuple[Schema, dict[str, str]]:
    first = samples[0].table
    # An id column may be in the target alone.
    ids = [first.locate(name) or name for name in first.listed(reading.ids)]
    forced = [first.require(name, "--features") for name in first.listed(reading.features)]
    texts = [first.require(name, "--text") for name in first.listed(reading.text)]
    told = dict.fromkeys(ids, ROW_ID)
    told |= {
        first.require(name, "--drop"): "dropped on request" for name in first.listed(reading.drop)
    }
    if domain:
        told[domain] = "domain"
    for role, name in (("time", reading.time), ("group", reading.group)):
        if name:
            told.setdefault(first.require(name, f"--{role}"), role)
    if outline.label in (*forced, *texts, *told):
        raise InputError(
            f"{first.name}: {outline.label!r} is the label, so it cannot be a feature, an id, the "
            "domain or dropped. Remove it from that option."
        )
    for option, chosen in (("--features", forced), ("--text", texts)):
        if both := [name for name in chosen if name in told]:
            raise InputError(
                f"{both[0]!r} is in {option} and in --drop, --id or --domain. Pick one."
            )

    def role_of(name: str) -> Role:
        if name in texts:
            return Feature(name, "text")
        role: Role = Feature(name, "number")
        if not first.sparse:
            parts = [
                (rows, own[name]) for rows, own in zip(samples, names, strict=True) if name in own
            ]
            seen = _first_cells(target, name) if target and target.named and first.named else None
            role = find_role(name, parts, sampled_share, seen, forced=name in forced)
        if name in forced and isinstance(role, str):
            raise InputError(f"{first.name}: {name!r} cannot be a feature, as it holds {role}.")
        is_left_out = forced and name not in forced and isinstance(role, Feature)
        return "not in --features" if is_left_out else role

    roles = {n: told.get(n) or role_of(n) for n in outline.columns if n != outline.label}
    set_aside = {name: role for name, role in roles.items() if isinstance(role, str)}
    if not (features := [role for role in roles.values() if isinstance(role, Feature)]):
        raise InputError(
            f"{first.name} has no column to learn from.{explain(set_aside)} "
            "Name some with --features."
        )
    ids += [
        name
        for name in outline.columns
        if name not in (*ids, outline.label)
        and (set_aside.get(name) == ROW_ID or (is_id_name(name) and name not in (*told, *forced)))
    ]
    return replace(outline, features=tuple(features), ids=tuple(ids)), set_aside


def _first_cells(target: Table, name: str) -> Array | None:
    """What the target shows of a column that may be an id. Empty if it lacks the column."""
    if not (own := target.find(name)):
        return np.empty(0)
    return as_text(next(target.chunks([own])).cells[own]).to_numpy() if is_id_name(name) else None
