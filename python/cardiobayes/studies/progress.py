"""How a study tells its caller what it is doing."""

from collections.abc import Callable
from functools import partial

Progress = Callable[[str, int, int], None]  # the stage's name, steps done, steps planned


def stage(progress: Progress | None, name: str) -> Callable[[int, int], None] | None:
    return None if progress is None else partial(progress, name)
