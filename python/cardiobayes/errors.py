"""The two ways in which a call can fail."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """The input is wrong. The message names the item, the cause and the remedy."""


class ConvergenceError(RuntimeError):
    """The input was valid, but an iteration did not reach its tolerance."""


@contextmanager
def naming(item: str) -> Iterator[None]:
    """Say which item an `InputError` from within is about."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{item}: {error}") from None
