"""The program that `isolated.read` starts: runs one reader under limits, and prints what it read.

Arguments: seconds of processor time, bytes of memory, the reader's module, and the arguments of
its `read`. Output: one line of JSON, then the bytes of the arrays that it lists. This package is
not imported, which keeps the start short.
"""

import json
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path


def _limit_resources(seconds: int, memory: int) -> None:
    """Stop a reader that believes a huge declared size, or that loops at the end of a file."""
    with suppress(ImportError, ValueError, OSError):  # not on Windows, nor above a site's limits
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
        resource.setrlimit(resource.RLIMIT_DATA, (memory, memory))


def main(seconds: str, memory: str, module: str, *arguments: str) -> None:
    _limit_resources(int(seconds), int(memory))
    sys.path.append(str(Path(__file__).parent))  # last, or our vtk.py would pass for VTK
    try:
        facts, arrays = import_module(module).read(*arguments)
    except ImportError as error:
        facts, arrays = {"import_error": str(error)}, []
    listed = [(role, name, view.format, view.shape) for role, name, view in arrays]
    sys.stdout.buffer.write(json.dumps(facts | {"arrays": listed}).encode() + b"\n")
    for _, _, view in arrays:
        sys.stdout.buffer.write(view)


if __name__ == "__main__":
    main(*sys.argv[1:])
