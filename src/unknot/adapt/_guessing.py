"""What an adapter keeps so that it can guess the labels of any rows of its target."""

from dataclasses import dataclass, replace
from typing import Any, Self

from unknot._storable import storable
from unknot.adapt._choice import Choice, numbers_for
from unknot.data._matrix import Matrix
from unknot.estimate import _policy
from unknot.estimate._estimation import Estimation
from unknot.estimate._guess import Guess, Guesser
from unknot.learners._blend import Blend
from unknot.outcomes._batch import Batch
from unknot.outcomes._tilting import agreement, log_odds_for_accuracy
from unknot.remedies._adapted import Predictor, batch_of


@storable("adapt.guessing")
@dataclass(frozen=True, eq=False)
class Guessing:
    """Two guesses, whose accuracies differ by the gain that the policy predicted.

    Attributes
    ----------
    model, remedied : the source's model on repaired rows, and that with a remedy if there is one.
    before, after : the guessers that judge each of them.
    """

    model: Predictor
    remedied: Predictor | None
    before: Guesser
    after: Guesser

    @classmethod
    def of(
        cls,
        model: Predictor,
        remedied: Predictor | None,
        estimation: Estimation,
        choice: Choice,
        judged: Batch | None,
    ) -> Self:
        """``judged`` is what the remedied model says of the estimation's rows."""
        before = after = estimation.guesser
        batch, guess, gain = estimation.batch, estimation.guess, choice.gain
        if choice.applied is None or judged is None or estimation.evidence.kind != "feature":
            return cls(model, remedied, before, after)

        def favouring(rows: Batch, accuracy: float) -> Guesser:
            odds = log_odds_for_accuracy(guess.posteriors, rows.decisions, accuracy, batch.weights)
            return replace(estimation.guesser, favour=odds)

        if choice.applied.remedy.cause == "measurement":
            # The model's own scores have drifted, and the remedy knows more than they do.
            policy = _policy.shipped()
            numbers = numbers_for(choice.applied, estimation) | {"gain": gain.value}
            weights = {name: float(w) for name, w in policy.weights("adapted", numbers).items()}
            after = replace(after, weights=weights, reaches=policy.reaches("adapted", numbers))
            posteriors = after.guess(batch, judged, estimation.evidence.guesses).posteriors
            before = favouring(
                batch, agreement(posteriors, judged.decisions, batch.weights) - gain.value
            )
        else:
            after = favouring(
                judged, agreement(guess.posteriors, batch.decisions, batch.weights) + gain.value
            )
        return cls(model, remedied, before, after)

    @classmethod
    def at_face_value(
        cls, model: Predictor, n_classes: int, n_source: float, allowance: float
    ) -> Self:
        guesser = Guesser.at_face_value(n_classes, n_source, allowance)
        return cls(model, None, guesser, guesser)

    def guess(self, X: Matrix, rows: Any, start: Blend, unadapted: bool = False) -> Guess:
        batch = batch_of(self.model, X, rows, start)
        if unadapted or self.remedied is None:
            return (self.before if unadapted else self.after).guess(batch)
        return self.after.guess(batch, batch_of(self.remedied, X, rows, start))
