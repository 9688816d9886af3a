"""The features that a monitor watches, and how far the model relies on each."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor

from unknot._storable import storable
from unknot._typing import Floats, Ints
from unknot.data._columns import Columns
from unknot.data._containers import as_frame
from unknot.data._sampling import sample_rows
from unknot.estimate.monitoring._batch import UNSEEN
from unknot.shift.population._bins import Bins

MOST_FEATURES = 100
_IMITATED_ROWS, _IMITATED_CLASSES = 4_000, 10


@storable("estimate.watched")
@dataclass(frozen=True, eq=False)
class Watched:
    """The encoding, and for each watched feature its bins and its importance to the model."""

    columns: Columns
    bins: list[Bins]
    importances: Floats

    @classmethod
    def learn(cls, columns: Columns, dense: Floats, outputs: Floats) -> Self:
        importances = _importances(dense, outputs)
        kept = np.sort(np.argsort(-importances, kind="stable")[:MOST_FEATURES])
        bins = [Bins.learn(columns.features[j], dense[:, j]) for j in kept]
        # Only the categories that have a bin are kept, since any other may name a person.
        binned = {each.feature.name: each.feature for each in bins}
        features = [binned.get(f.name) or replace(f, categories=()) for f in columns.features]
        columns = replace(columns, features=features, medians=np.zeros(len(features)))
        return cls(columns, bins, importances[kept])

    @property
    def names(self) -> list[str]:
        return [bins.feature.name for bins in self.bins]

    def absent(self, X: Any) -> list[str]:
        """The watched features that a frame lacks."""
        if self.columns.input_names is None or (frame := as_frame(X)) is None:
            return []
        given = set(map(str, frame.columns))
        return [name for name in self.names if name not in given]

    def read(self, X: Any, n_rows: int) -> Ints:
        """Each row's bin of each watched feature. ``X`` may lack some, or be None."""
        binned = np.full((n_rows, len(self.bins)), UNSEEN, np.int8)
        columns, wanted = self.columns, set(self.names) - set(self.absent(X))
        if X is None or not wanted:
            return binned
        if columns.input_names is not None and as_frame(X) is not None:
            columns = replace(columns, features=[f for f in columns.features if f.name in wanted])
        encoded = dict(
            zip(columns.names, columns.encode(X, owner="the monitor").dense.T, strict=True)
        )
        for j, bins in enumerate(self.bins):
            if bins.feature.name in wanted:
                binned[:, j] = bins.apply(encoded[bins.feature.name])
        return binned


def _importances(dense: Floats, outputs: Floats) -> Floats:
    """The model itself is unknown, so these are from trees that imitate its outputs."""
    rows = sample_rows(len(dense), _IMITATED_ROWS, seed=0).rows
    common = np.argsort(-outputs.mean(axis=0))[:_IMITATED_CLASSES]
    # Ranks keep a long tail from absorbing the trees' random cuts. A missing cell ranks last.
    ranks = np.column_stack([np.sort(column).searchsorted(column) for column in dense[rows].T])
    trees = ExtraTreesRegressor(10, min_samples_leaf=5, max_features=0.5, random_state=0)
    trees.fit(ranks, np.log(outputs[np.ix_(rows, common)] + 1e-3))
    return trees.feature_importances_.clip(0)
