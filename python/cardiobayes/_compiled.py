"""Compiled objects that can be pickled, copied and carried through a fork."""

import os
from collections.abc import Callable
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class Compiled(Generic[T]):
    """A compiled object, with the call that makes it. Call this to get the object.

    Only the call is pickled. Each process makes its own object when it first needs it: a worker
    may have another instruction set, and a fork may copy a lock that another thread holds.

    Parameters
    ----------
    make, arguments : a module's function, and arguments that nothing will change
    made : what ``make(*arguments)`` gives, if that is at hand
    """

    def __init__(self, make: Callable[..., T], *arguments: Any, made: T | None = None) -> None:
        self._make, self._arguments = make, arguments
        self._made = {} if made is None else {os.getpid(): made}

    def __call__(self) -> T:
        made = self._made.get(process := os.getpid())
        if made is None:
            made = self._made.setdefault(process, self._make(*self._arguments))
        return made

    def take(self) -> T | None:
        """Give up the object, if there is one, to a caller that will change it."""
        return self._made.pop(os.getpid(), None)

    def __reduce__(self) -> tuple[Any, ...]:
        return Compiled, (self._make, *self._arguments)


class Argument(Generic[T]):
    """A large argument of a `Compiled`, which need not be kept twice. Call this to get it."""

    def __init__(self, value: T) -> None:
        self.keep(value)

    def __call__(self) -> T:
        return self._read()

    def keep(self, value: T) -> None:
        self._read: Callable[[], T] = lambda: value

    def leave_to(self, read: Callable[[], T]) -> None:
        """Forget the value, which `read` gives back from the compiled object."""
        self._read = read

    def __reduce__(self) -> tuple[Any, ...]:
        return Argument, (self(),)
