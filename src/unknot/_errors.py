"""The error and the warnings that unknot raises."""


class InputError(ValueError):
    """The input cannot be used. The message names the cause and the remedy."""


class ModelUnavailableError(InputError):
    """A pretrained model cannot be fetched or loaded. The message says what to do."""


class QuotingMessage(str):
    """A warning that quotes a user's cells. Files that may be passed on get ``discreet``."""

    discreet: str

    def __new__(cls, text: str, discreet: str = "") -> "QuotingMessage":
        message = super().__new__(cls, text)
        message.discreet = discreet
        return message


class UnknotWarning(UserWarning):
    """A result was computed, but there is a reason to trust it less."""


class TruncationWarning(UnknotWarning):
    """Some texts are longer than an encoder reads."""


class ConvergenceWarning(UnknotWarning):
    """A solver stopped before it reached its tolerance."""


class DataWarning(UnknotWarning):
    """The rows given to ``fit`` weaken the result. Refits on resampled rows ignore these."""


class RareClassWarning(DataWarning):
    """A class has very few source rows."""


class IdentifiabilityWarning(DataWarning):
    """A class looks like a mixture of others, so their proportions cannot be told apart."""


class ScaleWarning(DataWarning):
    """The source and the target seem to be on different scales by mistake."""


class AssumptionWarning(UnknotWarning):
    """The shift is of a kind that the chosen method or its intervals assume away."""


class SelectionWarning(UnknotWarning):
    """The target rows that have a label were not drawn at random."""
