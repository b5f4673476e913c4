"""Compiled objects that can be pickled, copied and carried through a fork."""

import os
from collections.abc import Callable
from typing import Any


class Compiled:
    """A compiled object, with the call that makes it. Call this to get the object.

    Only the call is pickled. Each process makes its own object when it first needs it: a worker
    may have another instruction set, and a fork may copy a lock that another thread holds.

    Parameters
    ----------
    make, arguments : a module's function, and arguments that nothing will change
    made : what ``make(*arguments)`` gives, if that is at hand
    """

    def __init__(self, make: Callable[..., Any], *arguments: Any, made: Any = None) -> None:
        self._call = (make, *arguments)
        self._made = {} if made is None else {os.getpid(): made}

    def __call__(self) -> Any:
        made = self._made.get(process := os.getpid())
        if made is None:
            make, *arguments = self._call
            made = self._made.setdefault(process, make(*arguments))
        return made

    def take(self) -> Any:
        """Give up the object, if there is one, to a caller that will change it."""
        return self._made.pop(os.getpid(), None)

    def __reduce__(self) -> tuple[Any, ...]:
        return Compiled, self._call
