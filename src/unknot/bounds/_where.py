"""Where entanglement comes from: which classes, and which pairs of rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from unknot._typing import Array, Floats, Ints
from unknot.bounds._coupling import Coupling, arc_entanglement, label_laws
from unknot.bounds._losses import Geometry


@dataclass(frozen=True)
class EntangledPair:
    """A source row and a target row that the plan joins although their labels differ.

    Attributes
    ----------
    source_row, target_row : int
        Their positions.
    source_label, target_label : object
        Their classes.
    mass : float
        What the plan moves between them.
    distance : float
        The loss between their two outputs.
    """

    source_row: int
    target_row: int
    source_label: Any
    target_label: Any
    mass: float
    distance: float


@dataclass(frozen=True)
class RowIndex:
    """What leads from a domain's atoms back to the caller's rows."""

    atoms: Ints
    codes: Ints

    def first(self, atom: int, label: int) -> int:
        members = np.flatnonzero(self.atoms == atom)
        return int(members[np.argmax(self.codes[members] == label)])


def class_mass(coupling: Coupling, target_counts: Floats) -> Floats:
    """The mass sent from each source class to each target class.

    Within an arc, equal labels are matched first and the rest in proportion.
    """
    p = label_laws(coupling.source.counts[coupling.rows])
    q = label_laws(target_counts[coupling.columns])
    kept = np.minimum(p, q)
    moved = np.maximum((p - kept).sum(axis=1), 1e-300)
    table = (p - kept).T @ ((q - kept) / moved[:, None] * coupling.mass[:, None])
    return table + np.diag(coupling.mass @ kept)


def most_entangled(
    coupling: Coupling,
    target_counts: Floats,
    geometry: Geometry,
    rows: tuple[RowIndex, RowIndex],
    classes: Array,
    limit: int = 12,
) -> list[EntangledPair]:
    """The arcs that add most to the entanglement; among equals, those with the closest outputs."""
    source, target = coupling.source, coupling.target
    shares = coupling.mass * arc_entanglement(coupling, geometry, target_counts)
    entangled = np.flatnonzero(shares > 1e-15)
    distances = np.zeros(len(shares))
    distances[entangled] = geometry.paired(
        source.points[coupling.rows[entangled]], target.points[coupling.columns[entangled]]
    )
    # Single precision lets shares that differ by rounding count as equal.
    ranking = np.lexsort((distances[entangled], -shares[entangled].astype(np.float32)))
    pairs, names = [], classes.tolist()
    for arc in entangled[ranking[:limit]]:
        i, j = coupling.rows[arc], coupling.columns[arc]
        excess = label_laws(source.counts[[i]])[0] - label_laws(target_counts[[j]])[0]
        sent, received = int(excess.argmax()), int(excess.argmin())
        pairs.append(
            EntangledPair(
                source_row=rows[0].first(source.ids[i], sent),
                target_row=rows[1].first(target.ids[j], received),
                source_label=names[sent],
                target_label=names[received],
                mass=float(coupling.mass[arc]),
                distance=float(distances[arc]),
            )
        )
    return pairs
