"""A cache for one object's method, which does not keep that object from being pickled."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class Remembering(Generic[T]):
    """Keeps the last `size` answers, or all. A copy starts with none."""

    def __init__(self, method: Callable[..., T], size: int | None = None) -> None:
        self._method, self._size, self._cached = method, size, lru_cache(size)(method)

    def __call__(self, *arguments: Any) -> T:
        return self._cached(*arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        return Remembering, (self._method, self._size)
