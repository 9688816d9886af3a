"""The features that are watched for shift, and how far the model relies on each."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from unknot._storable import storable
from unknot._typing import Floats, Ints
from unknot.data._columns import Columns
from unknot.data._containers import as_frame
from unknot.data._feature import Feature
from unknot.data._matrix import Matrix
from unknot.learners._additive import additive_effects, bin_means
from unknot.learners._bins import Bins
from unknot.learners._embedding import Topics
from unknot.outcomes._batch import UNSEEN

MOST_FEATURES = 100
_IMITATED_CLASSES = 6


class Binned(NamedTuple):
    """The fields of a `Batch` that hold its watched features."""

    bins: Ints
    values: Floats


@storable("learners.watched")
@dataclass(frozen=True, eq=False)
class Watched:
    """The encoding, and for each watched feature its bins and its importance to the model."""

    columns: Columns
    bins: list[Bins]
    importances: Floats

    @classmethod
    def learn(
        cls, columns: Columns, dense: Floats, outputs: Floats, required: Collection[str] = ()
    ) -> Self:
        """The model itself may be unknown, so importances are from one that imitates it."""
        features = columns.features
        bins = [Bins.learn(feature, dense[:, j]) for j, feature in enumerate(features)]
        binned = np.transpose([b.apply(dense[:, j], features[j]) for j, b in enumerate(bins)])
        common = np.argsort(-outputs.mean(axis=0), kind="stable")[:_IMITATED_CLASSES]
        scores = np.log(outputs[:, common] + 1e-2)
        scores = scores[:, :1] - scores[:, 1:] if len(common) == 2 else scores
        scores -= scores.mean(axis=0)
        kept: Ints = np.arange(len(bins))
        if len(bins) > MOST_FEATURES:
            alone = np.array([bin_means(b, scores)[b].var(axis=0).sum() for b in binned.T])
            alone[[feature.name in required for feature in features]] = np.inf
            kept = np.sort(np.argsort(-alone, kind="stable")[:MOST_FEATURES])
        effects = additive_effects(binned[:, kept], scores)
        sizes = np.array(
            [e[b].var(axis=0).sum() for e, b in zip(effects, binned.T[kept], strict=True)]
        )
        # Only the categories that have a bin are kept, since any other may name a person.
        named = {bins[j].feature.name: bins[j].feature for j in kept}
        features = [named.get(f.name) or replace(f, categories=()) for f in features]
        columns = replace(columns, features=features, medians=np.zeros(len(features)))
        return cls(columns, [bins[j] for j in kept], sizes / (sizes.sum() + 1e-300))

    @property
    def names(self) -> list[str]:
        return [bins.feature.name for bins in self.bins]

    def absent(self, X: Any) -> list[str]:
        """The watched features that a frame lacks."""
        if self.columns.input_names is None or (frame := as_frame(X)) is None:
            return []
        given = set(map(str, frame.columns))
        return [name for name in self.names if name not in given]

    def read(self, X: Any, n_rows: int) -> Binned:
        """From a user's rows. ``X`` may lack some features, or be None."""
        columns, wanted = self.columns, set(self.names) - set(self.absent(X))
        if X is None or not wanted:
            return self.binned([], np.empty((n_rows, 0)))
        if columns.input_names is not None and as_frame(X) is not None:
            columns = replace(columns, features=[f for f in columns.features if f.name in wanted])
        return self.binned(columns.features, columns.encode(X, owner="the monitor").dense)

    def binned(self, features: Sequence[Feature], dense: Floats) -> Binned:
        """From rows that are encoded as ``features``."""
        return binned(self.bins, features, dense)


@storable("learners.binning")
@dataclass(frozen=True, eq=False)
class Binning:
    """Bins an adapter's encoded rows. Its ``features`` end with any ``topics``."""

    bins: list[Bins]
    features: list[Feature]
    topics: Topics | None = None

    def of(self, X: Matrix) -> Ints:
        dense = np.hstack([X.dense, self.topics.of(X)]) if self.topics else X.dense
        return binned(self.bins, self.features, dense).bins


def binned(watched: Sequence[Bins], features: Sequence[Feature], dense: Floats) -> Binned:
    shape, places = (len(dense), len(watched)), {f.name: j for j, f in enumerate(features)}
    found = Binned(np.full(shape, UNSEEN, np.int8, "F"), np.zeros(shape, np.float32, "F"))
    for own, bins in enumerate(watched):
        if (j := places.get(bins.feature.name)) is not None:
            found.bins[:, own] = bins.apply(dense[:, j], features[j])
            found.values[:, own] = dense[:, j].clip(-1e38, 1e38)
    return found
