"""The interpolate command."""


def interpolate() -> int:
    raise NotImplementedError
