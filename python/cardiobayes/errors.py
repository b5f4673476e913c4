"""The two ways in which a call can fail."""


class InputError(ValueError):
    """The input is wrong. The message names the item, the cause and the remedy."""


class ConvergenceError(RuntimeError):
    """The input was valid, but an iteration did not reach its tolerance."""
