"""The annotate command."""


def annotate() -> int:
    raise NotImplementedError
