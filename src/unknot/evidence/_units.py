"""A column in another unit. A real change seldom has just a unit's factor, and the same shape."""

import numpy as np

from unknot._typing import Floats
from unknot.data._sampling import FEWEST_ROWS
from unknot.evidence._moved_column import ColumnFault, MovedColumn
from unknot.learners._bins import fill_grid, lie_on_grid

_DECIMAL = np.array([1e2, 1e3, 1e4, 1e5, 1e6, 1e9, 1e12])
_OF_TIME = np.array([60, 1440, 3600, 86_400])
_OTHERS = np.array([
    1.6, 1.609344, 2.2, 2.20462, 2.54, 3.28084, 3.6, 3.78541, 4.184, 7, 10, 10.7639, 12, 16, 18,
    18.016, 24, 25.4, 28.3495, 30.48, 38.67, 52, 88.4, 365, 453.592,
])  # fmt: skip
_TEMPERATURES = ((5 / 9, -160 / 9), (9 / 5, 32), (1, -273.15), (1, 273.15))
_LOOSELY, _CLOSELY, _EXACTLY = 0.4, 0.12, 0.02
"""Tolerances, as logarithms of ratios. The population may have moved a little as well."""
_SUSPECT_FACTOR, _CLEAR, _APART, _UNREPAIRED = 5.0, 3.0, 0.95, 0.01
_WARMEST, _ROUGHLY_ALIKE = 1_500, 0.2


def unit_fault(column: MovedColumn) -> ColumnFault | None:
    if not len(column.quantiles):
        return None
    whole = _by_factor(column, column.values) or _by_temperature(column)
    return whole or _in_some_rows(column) or _by_spread(column) or _suspected(column)


def _in_some_rows(column: MovedColumn) -> ColumnFault | None:
    """A second heap of values, well clear of the first. A longer tail would run on from it."""
    beyond = column.values[column.is_beyond(column.values) & (column.values != 0)]
    if len(beyond) < max(FEWEST_ROWS, 0.02 * len(column.values)) or len(column.quantiles) < 3:
        return None
    sizes, own = np.quantile(np.abs(beyond), [0.1, 0.9]), np.abs(column.bins.values)
    is_clear = sizes[0] > _CLEAR * own.max() or _CLEAR * sizes[1] < own.min()
    fault = _by_factor(column, beyond) if is_clear else None
    return fault if fault and abs(np.log(fault.scale)) > np.log(_OF_TIME[0] - 1) else None


def _by_spread(column: MovedColumn) -> ColumnFault | None:
    """A hundredfold factor that brings it back to the reference's range, if not to its shape."""
    if column.matching is None or not column.bins.are_edges:
        return None
    power = np.round(np.log10(column.matching[0]))
    scale = float(10**power)
    if abs(power) < 2 or abs(np.log(column.matching[0] / scale)) > _LOOSELY:
        return None
    is_back = column.is_beyond(scale * column.values).mean() < 1 - _APART
    if is_back and column.distance_after(scale, 0.0) < _ROUGHLY_ALIKE:
        return _certain(column, column.values, scale, 0.0)
    return None


def _log_ratios(column: MovedColumn, values: Floats) -> Floats:
    """Of the reference's quantiles to these values'. None at all, if the shapes differ."""
    old, new = column.quantiles, column.quantiles_of(values)
    # Near 0, the slightest move changes a ratio.
    usable = (np.abs(old) > 0.3 * np.median(np.abs(old))) & (old * new > 0)
    if usable.sum() < max(np.count_nonzero(old) / 2, 1):
        return np.empty(0)
    # Few quantiles show no shape. The values must then have left the reference's range.
    if len(np.unique(new[usable])) < 3 and column.is_beyond(values[values != 0]).mean() < 0.8:
        return np.empty(0)
    ratios = np.log(old[usable] / new[usable])
    slack = _LOOSELY + 3 * np.sqrt(1 / len(values))
    return ratios if np.abs(ratios - np.median(ratios)).max() < slack else np.empty(0)


def _by_factor(column: MovedColumn, values: Floats) -> ColumnFault | None:
    if not len(ratios := _log_ratios(column, values)):
        return None
    ratio = float(np.median(ratios))
    relative_spread = column.spread / 2.5 / np.abs(column.quantiles).mean()
    exactly = min(_EXACTLY + 3 * column.noise * relative_spread, _CLOSELY)
    is_apart = column.bins.are_edges and column.is_beyond(values).mean() > _APART
    # Small factors lie so close together that one fits by chance, where everything has moved.
    is_alike = np.ptp(ratios) < 2 * exactly and column.has_moved_alone
    factors = np.r_[_DECIMAL, _OF_TIME, _OTHERS]
    misses = np.abs(np.log(factors) - abs(ratio))
    found = []
    for factor, miss in zip(factors[misses < _LOOSELY], misses[misses < _LOOSELY], strict=True):
        scale = float(factor if ratio > 0 else 1 / factor)
        tolerance = _LOOSELY if factor in _DECIMAL else _CLOSELY * (factor in _OF_TIME)
        tolerance = max(tolerance, exactly * (is_apart and is_alike))
        lands = miss < abs(ratio) / 2 and _lands_on_grid(column, values, scale, 0.0)
        if lands or miss < tolerance:
            # Square feet in whole numbers land on the tenths of square metres too.
            found.append((not lands or factor == 10, miss / (tolerance or _LOOSELY), scale))
    return _certain(column, values, min(found)[-1], 0.0) if found else None


def _by_temperature(column: MovedColumn) -> ColumnFault | None:
    values, new = column.values, column.quantiles_of(column.values)
    for scale, offset in (
        _TEMPERATURES if column.bins.are_edges and np.abs(new).max() < _WARMEST else ()
    ):
        before, after = (np.abs(q - column.quantiles).max() for q in (new, scale * new + offset))
        slack = column.spread * (_CLOSELY + column.noise)
        is_near = after < slack or (
            after < column.spread and _lands_on_grid(column, values, scale, offset)
        )
        if is_near and before > column.spread + 4 * after:
            return _certain(column, values, scale, offset)
    return None


def _suspected(column: MovedColumn) -> ColumnFault | None:
    ratios = _log_ratios(column, column.values)
    if not len(ratios) or abs(ratio := np.median(ratios)) < np.log(_SUSPECT_FACTOR):
        return None
    decimal = np.log(10) * np.round(ratio / np.log(10))
    scale = float(np.exp(decimal if abs(ratio - decimal) < _CLOSELY else ratio))
    return _certain(column, column.values, scale, 0.0)._replace(is_certain=False)


def _lands_on_grid(column: MovedColumn, values: Floats, scale: float, offset: float) -> bool:
    """Whether the values have the reference's decimal places once mapped, and only by that map."""
    step, distinct = column.bins.step, np.unique(values)
    if len(distinct) <= FEWEST_ROWS or not fill_grid(scale * distinct + offset, step):
        return False
    is_on_it = lie_on_grid(distinct, step)
    return bool(is_on_it.mean() < 0.6 or (is_on_it.all() and not fill_grid(distinct, step)))


def _certain(column: MovedColumn, values: Floats, scale: float, offset: float) -> ColumnFault:
    """Rows show the fault from halfway between the two units, or sooner where those overlap."""
    sizes = np.abs(values[values != 0])
    old, new = np.median(np.abs(scale * sizes + offset)), np.median(sizes)
    halfway, (low, high) = np.sqrt(old * new), np.quantile(sizes, [_UNREPAIRED, 1 - _UNREPAIRED])
    low = sizes.min(initial=low, where=sizes > np.abs(column.bins.values).max())
    limits = (float(min(halfway, low)), np.inf) if new > old else (0.0, float(max(halfway, high)))
    step = column.bins.step * _lands_on_grid(column, values, scale, offset)
    return ColumnFault(
        column.name, "unit", True, scale=scale, offset=offset, sizes=limits, step=step
    )
