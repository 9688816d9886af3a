"""Anderson acceleration of a fixed-point iteration."""

import numpy as np

from unknot._typing import Floats


class Ascent:
    """Accelerates an iteration whose plain step never lowers some objective.

    A leap beyond the plain step is kept only if the objective does not fall by more than
    ``noise``. Leaps may grow while they succeed, and shrink when one fails.
    """

    def __init__(self, size: int, noise: float) -> None:
        self._mixer, self._noise = _Anderson(size), noise
        self._reach, self._length = 4.0, 0.0

    def propose(self, image: Floats, residual: Floats) -> Floats:
        """The next point, given the plain iteration's next point and its (weighted) residual."""
        leap = self._mixer.mix(image, residual) - image
        length = float(np.ptp(leap))
        self._length = min(length, self._reach)
        return image + leap * (self._reach / max(length, self._reach))

    def accepts(self, value: float, previous: float) -> bool:
        if value >= previous - self._noise - 1e-15 * abs(previous) or not self._length:
            self._reach = max(self._reach, 2 * self._length)
            return True
        self._reach = max(self._length / 4, 0.1)
        self._mixer.reset()
        return False


class _Anderson:
    """Proposes the affine mix of recent iterates whose residuals cancel best."""

    def __init__(self, size: int, depth: int = 12) -> None:
        self._moves, self._changes = np.empty((depth, size)), np.empty((depth, size))
        self._gram = np.empty((depth, depth))
        self.reset()

    def reset(self) -> None:
        self._count = 0
        self._last: tuple[Floats, Floats] | None = None

    def mix(self, image: Floats, residual: Floats) -> Floats:
        last, self._last = self._last, (image, residual)
        if last is None:
            return image
        slot = self._count % len(self._gram)
        self._count += 1
        held = min(self._count, len(self._gram))
        change = residual - last[1]
        length = np.sqrt(_dot(change, change)) or 1.0
        self._moves[slot], self._changes[slot] = (image - last[0]) / length, change / length
        changes = self._changes[:held]
        self._gram[slot, :held] = self._gram[:held, slot] = _dot(changes, changes[slot])
        gram = self._gram[:held, :held] + 1e-8 * np.eye(held)
        mix = np.linalg.solve(gram, _dot(changes, residual))
        return image - np.einsum("i,ij->j", mix, self._moves[:held])


def _dot(rows: Floats, vector: Floats) -> Floats:
    # Not BLAS, whose threads would keep spinning on the cores that the next sweep needs.
    return np.einsum("...j,j->...", rows, vector)
