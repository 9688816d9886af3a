"""The error and the warnings that unknot raises."""


class InputError(ValueError):
    """The input cannot be used. The message names the cause and the remedy."""


class UnknotWarning(UserWarning):
    """A result was computed, but there is a reason to trust it less."""


class ConvergenceWarning(UnknotWarning):
    """A solver stopped before it reached its tolerance."""
