"""Risks, entanglement and the bounds of Koç et al. (2025), as pure functions of arrays."""

from unknot.bounds._contraction import contract_classes
from unknot.bounds._diagnose import diagnose
from unknot.bounds._diagnosis import Diagnosis, Inequality
from unknot.bounds._gaussian import GaussianSplit, gaussian_distance, gaussian_map, gaussian_split
from unknot.bounds._gradual import GradualShift, gradual_shift
from unknot.bounds._joint import JointDistance, joint_distance, joint_minus_marginal
from unknot.bounds._losses import Loss
from unknot.bounds._where import EntangledPair

__all__ = [
    "Diagnosis",
    "EntangledPair",
    "GaussianSplit",
    "GradualShift",
    "Inequality",
    "JointDistance",
    "Loss",
    "contract_classes",
    "diagnose",
    "gaussian_distance",
    "gaussian_map",
    "gaussian_split",
    "gradual_shift",
    "joint_distance",
    "joint_minus_marginal",
]
