"""Starts the isolated readers by forking, which takes a small part of the time of a new Python."""

import faulthandler
import os
import subprocess
import sys
from importlib import import_module
from types import SimpleNamespace
from unittest.mock import patch

from cardiobayes.io import _reading_process, _vtk_process, isolated


class _Fork:
    """As much of `subprocess.Popen` as `isolated.read` uses."""

    def __init__(self, command, **_):
        readable, writable = os.pipe()
        self._pid = os.fork()
        if not self._pid:
            try:
                faulthandler.disable()
                os.dup2(writable, 1)
                os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
                _reading_process.main(*command[3:])
                sys.stdout.flush()
                os._exit(0)
            finally:
                os._exit(1)
        os.close(writable)
        self.stdout = os.fdopen(readable, "rb")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stdout.close()
        self.returncode = os.waitpid(self._pid, 0)[1]

    def kill(self):
        os.kill(self._pid, 9)


def install():
    with patch.dict(sys.modules, numpy=None):  # as in the real process
        for module in {"vtkFiltersCore", *(name for name, _ in _vtk_process.READERS.values())}:
            import_module(f"vtkmodules.{module}")
        loaded = {name: module for name, module in sys.modules.items() if "vtkmodules" in name}
    sys.modules.update(loaded)
    isolated.subprocess = SimpleNamespace(**vars(subprocess) | {"Popen": _Fork})
