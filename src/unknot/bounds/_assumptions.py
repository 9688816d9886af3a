"""The assumptions of Koç et al., evaluated for one model, and what they imply."""

from typing import Any

import numpy as np

from unknot.bounds._diagnosis import Diagnosis, Inequality
from unknot.bounds._losses import Geometry
from unknot.bounds._sample import Atoms


def label_shift_price(label_distance: float, geometry: Geometry) -> float:
    """δ(L + l)/l: the most that a label shift of δ can add to a bound."""
    return label_distance * (geometry.diameter + geometry.label_gap) / geometry.label_gap


def consequences(
    diagnosis: Diagnosis, source: Atoms, target: Atoms, geometry: Geometry
) -> dict[str, Inequality]:
    """The results whose conditions are met, by their number in the paper. The loss is a metric."""
    d: Any = diagnosis  # With every target label, no term is None.
    E_y, E_hat, W_f = d.label_entanglement, d.prediction_entanglement, d.marginal_distance
    U, B, delta = d.oracle_bound, d.label_shift_bound, d.label_distance
    kappa, joint_error, q = d.close_conditionals, d.low_joint_error, target.proportions
    price = label_shift_price(delta, geometry)
    results = {
        "Theorem 3.1 (a)": Inequality("E_y ≤ E_ŷ + λ + δ", E_y, E_hat + joint_error + delta),
        "Theorem 3.1 (b)": Inequality("E_ŷ ≤ E_y + λ + W_f", E_hat, E_y + joint_error + W_f),
        "Corollary 3.2 (a)": Inequality("U/3 ≤ B", U / 3, B),
        "Corollary 3.2 (b)": Inequality("B ≤ 3U", B, 3 * U),
        "Lemma B.1": Inequality("E_y ≤ λ + W_f", E_y, joint_error + W_f),
        "Corollary B.3": Inequality("U ≤ 2λ + 2W_f", U, 2 * (joint_error + W_f)),
        "Lemma 4.2": Inequality("λ ≤ 2κ + δ(L+l)/l", joint_error, 2 * kappa + price),
        "Lemma 4.3": Inequality("δ ≤ U", delta, U),
        "Lemma 4.4": Inequality("U ≤ 3(κ + δ(L+l)/l)", U, 3 * (kappa + price)),
    }
    present, class_rows = q > 0, source.counts.sum(axis=0)
    least, most = float(q[present].min()), float(q.max())
    class_losses = np.sum(source.counts * geometry.to_labels(source.points), axis=0)
    if class_rows[present].all():
        reweighted_risk = float(q[present] @ (class_losses[present] / class_rows[present]))
        results["Lemma 4.1"] = Inequality(
            "κ·q_min ≤ ε_p·q_max + ε_q + ε_r",
            kappa * least,
            d.source_risk * most + d.target_risk + reweighted_risk,
        )
    if delta <= 1e-12:
        results["Corollary 4.1 (a)"] = Inequality("λ ≤ 2κ", joint_error, 2 * kappa)
        results["Corollary 4.1 (b)"] = Inequality(
            "κ ≤ λ(1 + q_max)/q_min", kappa, joint_error * (1 + most) / least
        )
    return dict(sorted(results.items()))
