"""Runs other libraries' readers in a process of their own, since a damaged file can crash them."""

import json
import os
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterable
from io import BufferedReader
from pathlib import Path
from typing import Any, cast

import numpy as np

from ..errors import InputError
from .raw_mesh import Arrays

DAMAGED = "it is cut short, damaged or declares wrong sizes, so copy or export it again"


def read(
    module: str, path: Path, *arguments: str, library: str, may_be_packed: bool, start: int = 2
) -> tuple[dict[str, Any], dict[str, Arrays]]:
    """The facts, and the arrays by role and name, from ``module.read(path, *arguments)``.

    That function returns a dictionary for JSON and a list of (role, name, memoryview). It gets
    `start` seconds of processor time, and more as the file is larger.
    """
    size = path.stat().st_size
    seconds = start + size // (100_000 if may_be_packed else 2_000_000)
    memory = 2**30 + (1100 if may_be_packed else 50) * size  # zlib packs 1,032 bytes into one
    program = Path(__file__).with_name("_reading_process.py")
    command = [program, seconds, memory, module, path.absolute(), *arguments]
    environment = {
        # With this process's search path, the child needs neither `site` (-S) nor its folder (-P).
        "PYTHONPATH": os.pathsep.join(filter(None, map(str, sys.path))),
        "OPENBLAS_NUM_THREADS": "1",  # each thread's buffer would count against the memory
    }
    arrays: dict[str, Arrays] = defaultdict(dict)
    with subprocess.Popen(
        [sys.executable, "-SP", *map(str, command)],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | environment,
    ) as process:
        try:
            output = cast(BufferedReader, process.stdout)
            line = output.readline()
            facts = json.loads(line) if line.startswith(b"{") and line.endswith(b"}\n") else {}
            for role, name, code, shape in facts.get("arrays", ()):
                arrays[role][name] = np.empty(shape, code.replace("c", "b"))
                output.readinto(arrays[role][name].data)
        except BaseException:  # a notebook's interrupt reaches only this process
            process.kill()
            raise
    if "import_error" in facts:
        raise ImportError(f"this format needs {library}: {facts['import_error']}")
    if process.returncode != 0 or not facts:
        raise InputError(f"{library}'s reader stopped on it; {DAMAGED}")
    return facts, arrays


def read_fields(
    path: Path, variable: str, requests: Iterable[str], *, hdf5: bool
) -> tuple[dict[str, Any], dict[str, Arrays]]:
    """Numeric fields of an HDF5 group or a MATLAB struct; see `_field_process.read`."""
    form, library = ("hdf5", "HDF5") if hdf5 else ("v7", "SciPy")
    arguments = (form, variable, *requests)
    return read("_field_process", path, *arguments, library=library, may_be_packed=True, start=20)
