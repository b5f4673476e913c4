"""What decides the last bits of a result, and how a process on another machine is held to it.

Our core, NumPy's loops and OpenBLAS each choose vector instructions when they are loaded, and each
choice rounds differently. A Markov chain turns that into other draws.
"""

import platform
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version

import numpy as np

from .. import __version__
from .._native import LEVELS, instruction_set
from ..errors import InputError


@dataclass(frozen=True)
class Arithmetic:
    software: str
    level: str  # of our core
    used: tuple[str, ...]  # of NumPy's optional instruction sets
    unused: tuple[str, ...]
    kernels: str  # OpenBLAS's, or "" for another library

    @property
    def settings(self) -> dict[str, str]:
        """The environment in which a processor that can do as much does just this."""
        return {
            "CARDIOBAYES_SIMD": self.level,
            "NPY_DISABLE_CPU_FEATURES": ",".join(self.unused),
            "OPENBLAS_CORETYPE": self.kernels,
        }

    def settings_to_match(self, driver: "Arithmetic") -> dict[str, str]:
        """What a new process on this machine needs in order to round as the driver does."""
        if self.software != driver.software:
            raise InputError(
                f"a worker has {self.software}, and this process has {driver.software}; start "
                "both from one environment"
            )
        if LEVELS.index(self.level) < LEVELS.index(driver.level) or {*driver.used} - {*self.used}:
            lowered = " ".join(f"{name}={value}" for name, value in self.settings.items() if value)
            raise InputError(
                "a worker's processor lacks instructions that this process uses, so results would "
                f"depend on where they ran; start this one on such a machine, or with {lowered}"
            )
        return {k: value for k, value in driver.settings.items() if value != self.settings[k]}


@cache
def arithmetic() -> Arithmetic:
    """This process's."""
    from threadpoolctl import threadpool_info

    features = np.show_config(mode="dicts")["SIMD Extensions"]
    kernels = [p["architecture"] for p in threadpool_info() if p["internal_api"] == "openblas"]
    return Arithmetic(
        f"cardiobayes {__version__}, NumPy {np.__version__} and SciPy {version('scipy')} "
        f"for {platform.system()} on {platform.machine()}",
        instruction_set,
        tuple(features.get("found", ())),
        tuple(features.get("not found", ())),
        min(kernels, default=""),
    )
