"""What the analysis of one target arrives at."""

from dataclasses import dataclass, replace
from typing import Literal, Self

from unknot._typing import Floats
from unknot.learners._reference import Reference
from unknot.shift._adapted import Adapted, Guesses
from unknot.shift._shift import Cause
from unknot.shift.measurement._repair import Repair

Remedy = Literal["class mix", "repair", "gaps", "realignment", "blend", "self-training", "labels"]

_AFTER_REPAIR = 0.03


@dataclass(frozen=True)
class Finding:
    """A cause, the model with its remedies, and the guesses of the target's labels."""

    cause: Cause
    model: Adapted
    guesses: Guesses
    remedies: tuple[Remedy, ...]
    mix: Floats
    """The target's class mix."""
    label_p_value: float | None = None
    repaired: tuple[int, ...] = ()

    @classmethod
    def left_alone(cls, cause: Cause, reference: Reference, guesses: Guesses, mix: Floats) -> Self:
        """A user's model is still averaged with ours, where held-out rows favour that."""
        model = reference.at_its_best.model
        remedies: tuple[Remedy, ...] = () if model is reference.model else ("blend",)
        return cls(cause, Adapted(model), guesses, remedies, mix)

    def behind(self, repair: Repair, *remedies: Remedy) -> Self:
        """The same finding for rows that have yet to be repaired."""
        guesses = self.guesses
        accounts = {name: Adapted(each, repair) for name, each in guesses.accounts.items()}
        return replace(
            self,
            model=Adapted(self.model, repair),
            guesses=replace(
                guesses, accounts=accounts, allowance=max(guesses.allowance, _AFTER_REPAIR)
            ),
            remedies=tuple(dict.fromkeys(remedies + self.remedies)),
            repaired=(*repair.rescalings, *self.repaired),
        )
