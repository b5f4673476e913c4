"""The two ways in which a call can fail."""

from collections.abc import Iterator
from contextlib import contextmanager

LONGEST_LINE, MOST_LINES = 2000, 200


class InputError(ValueError):
    """The input is wrong. The message names the item, the cause and the remedy."""

    def __init__(self, message: object = "") -> None:
        # A message may quote a file, whose text must neither flood nor command a terminal.
        lines = str(message).split("\n")
        if len(lines) > MOST_LINES:
            lines[MOST_LINES - 2 : -1] = ["..."]
        super().__init__("\n".join(map(_legible, lines)))


class ConvergenceError(RuntimeError):
    """The input was valid, but an iteration did not reach its tolerance."""


@contextmanager
def naming(item: str) -> Iterator[None]:
    """Say which item an `InputError` from within is about."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{item}: {error}") from None


def _legible(line: str) -> str:
    """Escaped, and without the middle if it is long, since the remedy comes last."""
    if not _shortened(line).isprintable():
        line = "".join(c if c.isprintable() else repr(c)[1:-1] for c in _shortened(line))
    return _shortened(line)


def _shortened(line: str) -> str:
    return line if len(line) <= LONGEST_LINE else f"{line[:400]} ... {line[-300:]}"
