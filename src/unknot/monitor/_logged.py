"""A model's outputs as people log them: probabilities, one score, percentages or classes."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from decimal import Decimal
from numbers import Real
from typing import Any, Literal, Self

import numpy as np
from scipy.special import expit, softmax

from unknot._errors import DataWarning, InputError
from unknot._labels import MISSING, as_labels, describe, encode, find_classes, is_missing
from unknot._storable import storable
from unknot._typing import Array, Floats, Ints
from unknot.bounds._output_columns import Logged, as_written, order_problem
from unknot.bounds._outputs import column_classes, name_columns
from unknot.data._containers import count_rows
from unknot.data._sampling import FEWEST_ROWS
from unknot.outcomes._batch import Batch
from unknot.outcomes._metrics import label_mass

_TYPICAL, _SLACK, _MOST_BEYOND, _LARGEST_LOGIT = 0.99, 1e-6, 0.1, 30


class CellError(InputError):
    """A row of outputs cannot be used. A reader of files can say where that row is."""

    def __init__(self, row: int, column: int | None, problem: str) -> None:
        super().__init__(f"Row {row} of outputs: {problem}")
        self.row, self.column, self.problem = row, column, problem

    def __reduce__(self) -> tuple[Callable[..., Any], tuple[Any, ...]]:
        return type(self), (self.row, self.column, self.problem)


@storable("monitor.log_format")
@dataclass(frozen=True, eq=False)
class LogFormat:
    """What the reference's outputs were, so that every later batch is read alike.

    Attributes
    ----------
    unit : {"fraction", "percent", "raw", "unscaled", "class"}
        A raw score, such as a margin, is squashed around ``centre`` and then calibrated. Unscaled
        ones, a column per class and never negative, are divided by their sum.
    threshold : float or None
        In the score's unit, except that a percentage is kept as a fraction.
    columns : tuple of str
        The names of the reference's columns, in class order, if it had any.
    """

    classes: Array
    positive: int | None
    threshold: float | None
    unit: Literal["fraction", "percent", "raw", "unscaled", "class"]
    has_decisions: bool
    centre: float = 0.0
    spread: float = 1.0
    columns: tuple[str, ...] = ()

    @classmethod
    def learn(
        cls, logged: Logged, classes: Array, positive: Any, threshold: Any, decided: bool
    ) -> Self:
        """``logged`` has its columns in class order."""
        values, index = logged.values, _positive_index(classes, positive)
        if threshold is not None:
            if not isinstance(threshold, Real | Decimal) or not np.isfinite(float(threshold)):
                raise InputError(f"The threshold must be a number, but is {threshold!r}.")
            if decided:
                raise InputError("Give a threshold or the decisions that were made, not both.")
            if index is None:
                raise InputError(
                    f"A threshold needs two classes, but there are {len(classes)}. "
                    "Give the decisions that were made instead."
                )
            threshold = float(as_written(np.array(threshold)))
        log = cls(classes, index, threshold, "class", decided, columns=logged.names)
        if values.ndim == 1 and not _are_numbers(values):
            if threshold is not None:
                raise InputError("A threshold needs scores, but the outputs are classes.")
            return log
        if values.ndim == 1 and threshold is None and _are_among(values, classes):
            return log
        return log._with_unit(_numbers(values))

    def _with_unit(self, numbers: Floats) -> Self:
        """Only how a score is calibrated depends on its unit, unless it also has to decide."""
        if numbers.ndim == 1 and self.positive is None:
            raise InputError(
                f"One score cannot rank {len(self.classes)} classes "
                f"({describe(self.classes.tolist())}). Give a score for each class, or the "
                "predicted classes."
            )
        is_percent = numbers.ndim == 2 and _sum_to_100(numbers)
        if numbers.ndim == 2 and not self.takes_likeliest:
            shares = numbers / (100 if is_percent else 1)
            is_usual = shares.min() >= -_SLACK and not len(_miss_one(shares))
            if not is_usual and self.has_decisions:
                unit: Any = "raw" if numbers.min() < 0 else "unscaled"
                return replace(self, unit=unit, spread=max(numbers.std() / _LARGEST_LOGIT, 1.0))
            numbers = numbers if is_usual else numbers[:, self.positive or 0]
        low, middle, high = np.quantile(numbers, [1 - _TYPICAL, 0.5, _TYPICAL], method="nearest")
        # Where the scores must be probabilities, a stray cell is an error, named when it is read.
        least, most = (low, high) if self.takes_likeliest else (numbers.min(), numbers.max())
        if numbers.ndim == 1 and (least < -_SLACK or most > 1 + _SLACK):
            is_percent = least >= 0 and 10 < numbers.max() <= 100
            if not is_percent and self.takes_likeliest:
                raise InputError(
                    f"The scores run from {numbers.min():g} to {numbers.max():g}, so they are not "
                    "probabilities. Give the threshold at which the system decides."
                )
            if not is_percent:
                spread = float(high - low) / 8 or 1.0
                return replace(self, unit="raw", centre=float(middle), spread=spread)
        threshold = self.threshold and self.threshold / (100 if is_percent else 1)
        if threshold and not is_percent and not 0 <= threshold <= 1:
            raise InputError("The threshold must lie between 0 and 1, as the scores do.")
        unit = "percent" if is_percent else "fraction"
        return replace(self, unit=unit, threshold=threshold, centre=float(middle))

    @property
    def takes_likeliest(self) -> bool:
        return self.threshold is None and not self.has_decisions

    def read(self, values: Array, decisions: Any = None) -> Batch:
        """``values`` has its columns in class order."""
        if self.has_decisions != (decisions is not None):
            raise InputError(
                "Give the decisions for the reference and for every batch, or for none: "
                f"the reference had {'them' if self.has_decisions else 'none'}."
            )
        if self.unit == "class":
            if values.ndim == 2 or (values.dtype.kind == "f" and np.any(values % 1 > 0)):
                raise InputError("The reference had predicted classes, so every batch needs those.")
            decided = self._codes(values, "outputs")
            outputs = label_mass(decided, len(self.classes))
        else:
            scores, outputs, whole = self._scores(values)
            decided = outputs.argmax(axis=1)
            if self.threshold is not None and self.positive is not None:
                cut = self.threshold
                if values.dtype.kind == "f" and values.dtype.itemsize < 8:
                    # A score is at the threshold if its own precision cannot tell them apart.
                    with np.errstate(over="ignore"):
                        cut = float(as_written(np.array(cut * whole, values.dtype))) / whole
                decided = np.where(scores >= cut, self.positive, 1 - self.positive)
        if decisions is not None:
            decided = self._codes(one_per_row(decisions, len(outputs), "decisions"), "decisions")
        return Batch.of(outputs, decided, self.positive or 0, self.unit != "class")

    def _codes(self, labels: Array, name: str) -> Ints:
        codes = encode(labels, self.classes, name)
        if (missing := codes == MISSING).any():
            raise InputError(f"{name} has no class in row {missing.argmax()}. Remove that row.")
        return codes

    def _scores(self, values: Array) -> tuple[Floats, Floats, int]:
        """What the threshold is compared with, each class's probability, and what stood for 1."""
        numbers = _numbers(values)
        if numbers.ndim == 2:
            if numbers.shape[1] != len(self.classes):
                raise InputError(
                    f"outputs has {numbers.shape[1]} columns, but there are {len(self.classes)} "
                    f"classes ({describe(self.classes.tolist())}). Give a column for each."
                )
            whole = 100 if _sum_to_100(numbers) else 1
            if self.unit == "unscaled":
                shares = numbers.clip(0) + 1e-300
                return numbers, shares / shares.sum(axis=1, keepdims=True), 1
            if self.unit == "raw" and self.has_decisions:
                return numbers, softmax(numbers / self.spread, axis=1), 1
            if self.threshold is None or (
                self.unit != "raw" and not len(_miss_one(numbers / whole))
            ):
                numbers = _fractions(numbers, whole)
                return numbers[:, self.positive or 0].copy(), _summing_to_one(numbers), whole
            numbers = numbers[:, self.positive or 0]
        are_classes = values.dtype.kind in "biu" and self.unit == "fraction" and np.ptp(numbers)
        if self.positive is None or (are_classes and self.takes_likeliest):
            raise InputError("The reference had probabilities, so every batch needs those.")
        is_shrunk = len(numbers) >= 30 and np.ptp(numbers) and numbers.max() <= 1 < self.centre
        if self.unit == "percent" and is_shrunk:
            raise InputError("The reference's scores are percentages, but none here is above 1.")
        whole = 100 if self.unit == "percent" else 1
        if self.unit == "raw":
            chances = expit((numbers - self.centre) / self.spread)
        elif self.takes_likeliest:
            chances = _fractions(numbers, whole)
        else:
            chances = _ranked_within(numbers, whole)
        pair = [1 - chances, chances] if self.positive else [chances, 1 - chances]
        return numbers / whole, np.column_stack(pair), whole


def read_reference(
    outputs: Any, labels: Array, classes: Any, decisions: Any, threshold: Any
) -> tuple[Array, Logged, bool]:
    """The classes, the outputs in their order, and whether that order is only assumed."""
    if len(found := find_classes(labels, "y")) < 2:
        raise InputError("y needs rows of at least two classes, to show how they are confused.")
    if (logged := read_logged(outputs)).values.ndim == 2:
        if classes is None and decisions is not None and len(found) < logged.values.shape[1]:
            return name_columns(logged, None, [labels, as_labels(decisions, "decisions")])
        return name_columns(logged, classes, [labels])
    if classes is not None:
        given = as_labels(classes, "classes")
        return column_classes(given, len(given), [labels]), logged, True
    values = logged.values[~is_missing(logged.values)]
    are_whole = _are_numbers(values) and len(found) > 2 and not np.any(values.astype(float) % 1)
    if threshold is None and (are_whole or not _are_numbers(values)):
        # A class may be decided though no labelled row has it. Labels spelt otherwise are no class.
        every = find_classes(as_labels([*{*found.tolist(), *values.tolist()}], "y"), "outputs")
        is_known = np.isin(encode(values, every, "outputs"), encode(found, every, "y"))
        spellings = {str(label).strip().casefold() for label in every.tolist()}
        if is_known.sum() > len(values) / 2 and len(spellings) == len(every):
            found = every if len(every) > len(found) else found
    return found, logged, True


def read_logged(outputs: Any) -> Logged:
    if (logged := Logged.read(outputs)).values.ndim not in (1, 2) or not logged.values.size:
        raise InputError(
            f"outputs has shape {logged.values.shape}. Pass a row of class probabilities, a score "
            "or a predicted class for each row."
        )
    return logged


def check_meaning(log: LogFormat, batch: Batch, y: Ints, remedy: str | None) -> None:
    """Stop where the labels show that the scores are not what they were taken for."""
    if not batch.has_scores:
        return
    if log.positive is not None and log.unit in ("fraction", "percent"):
        scores, is_flagged = batch.outputs[:, log.positive], batch.decisions == log.positive
        passed, is_missed = scores[~is_flagged], y[~is_flagged] == log.positive
        if (
            min(len(passed), is_flagged.sum()) >= FEWEST_ROWS
            and passed.min() >= 0.5
            and 0.5 < np.median(scores[is_flagged]) <= passed.max()
            and (not is_missed.any() or passed[is_missed].mean() <= passed.mean())
        ):
            raise InputError(
                "The scores are high whichever class was decided, so they are a confidence in the "
                "decision. Give the positive class's score: 1 minus the confidence, in the rows "
                "that were decided for the other class."
            )
        if scores.min() >= 0.5 and is_flagged.all() and log.takes_likeliest:
            message = (
                "No score is below a half, so every row counts as positive. If they are a "
                "confidence in the predicted class, give the positive class's score instead."
            )
            warnings.warn(message, DataWarning, stacklevel=4)
    if problem := order_problem(batch.outputs, y, log.classes):
        if remedy:
            raise InputError(f"{problem} {remedy}")
        warnings.warn(problem, DataWarning, stacklevel=4)


def one_per_row(values: Any, n_rows: int, name: str) -> Array:
    if len(array := as_labels(values, name)) != n_rows:
        raise InputError(f"{name} has {len(array):,} rows, but outputs has {n_rows:,}.")
    return array


def check_length(X: Any, n_rows: int) -> Any:
    if count_rows(X) != n_rows:
        raise InputError(f"X has {count_rows(X):,} rows, but outputs has {n_rows:,}.")
    return X


def _positive_index(classes: Array, positive: Any) -> int | None:
    names = classes.tolist()
    if positive is not None and positive not in names:
        raise InputError(f"The positive class {positive!r} is not among {describe(names)}.")
    if len(names) > 2:
        if positive is not None:
            raise InputError(
                f"With {len(names)} classes, metrics are macro averages: none is positive."
            )
        return None
    if positive is None:
        positive = find_classes(classes, "classes").tolist()[-1]
    return names.index(positive)


def _are_numbers(values: Array) -> bool:
    present = (x for x in values[:100] if x is not None)
    return values.dtype.kind in "biuf" or all(isinstance(x, Real | Decimal) for x in present)


def _are_among(values: Array, classes: Array) -> bool:
    distinct = values if values.dtype == object else np.unique(values).tolist()
    return set(distinct) <= set(classes.tolist())


def _numbers(values: Array) -> Floats:
    try:
        numbers = as_written(values)
    except (TypeError, ValueError):
        raise InputError("outputs must be numbers here: scores or class probabilities.") from None
    _refuse(~np.isfinite(numbers), numbers, "Fill it in, or remove the row.")
    return numbers


def _sum_to_100(numbers: Floats) -> bool:
    return bool(90 < np.median(numbers[:1000].sum(axis=1)) < 110)


def _fractions(numbers: Floats, whole: int) -> Floats:
    remedy = "Pass logits through softmax, and write every row and file in one unit."
    _refuse((numbers < -_SLACK) | (numbers > whole + _SLACK), numbers, remedy)
    return (numbers / whole).clip(0, 1)


def _ranked_within(numbers: Floats, whole: int) -> Floats:
    """As `_fractions`, but scores past either end keep their order, just inside it."""
    within = (numbers / whole).clip(0, 1)
    beyond = numbers / whole - within
    if not (is_beyond := np.abs(beyond) > _SLACK).any():
        return within
    if whole == 1 and is_beyond.mean() > _MOST_BEYOND:
        _refuse(is_beyond, numbers, "The reference's scores are. Write every file in one unit.")
    message = f"Some scores lie outside 0 to {whole}, unlike the reference's. They count as given."
    warnings.warn(message, DataWarning, stacklevel=6)
    return (within + _SLACK * (1 + beyond / (1 + np.abs(beyond)))) / (1 + 2 * _SLACK)


def _refuse(wrong: Array, numbers: Floats, remedy: str) -> None:
    if wrong.any():
        row, *column = np.argwhere(wrong)[0].tolist()
        cell = "" if np.isnan(value := numbers[(row, *column)]) else f"{value:g}"
        raise CellError(row, column[0] if column else 0, f"{cell!r} is not a probability. {remedy}")


def _miss_one(numbers: Floats) -> Ints:
    """The rows whose sum misses 1 by more than their own rounding allows."""
    gaps = np.abs(numbers.sum(axis=1) - 1)
    off = np.flatnonzero(gaps > 0.021)
    for step in (0.01, 0.1):
        is_rounded = (np.abs(numbers[off] / step - np.rint(numbers[off] / step)) < 1e-4).all(axis=1)
        off = off[~is_rounded | (gaps[off] > numbers.shape[1] * step / 2 + _SLACK)]
    return off


def _summing_to_one(numbers: Floats) -> Floats:
    sums, n_classes = numbers.sum(axis=1), numbers.shape[1]
    if len(off := _miss_one(numbers)):
        problem = f"the probabilities sum to {sums[off[0]]:.4g}, not 1."
        raise CellError(
            int(off[0]), None, f"{problem} Add the missing class, or give the decisions made."
        )
    if (inexact := np.abs(sums - 1) > _SLACK).any():
        numbers[inexact] = (numbers[inexact] + 1e-12) / (sums[inexact, None] + 1e-12 * n_classes)
    return numbers
