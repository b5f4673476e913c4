"""A surrogate of the whole prior, which needs no map and so can be built before a procedure."""

from collections.abc import Callable
from dataclasses import dataclass
from math import comb
from typing import Self

import numpy as np

from .. import _checks
from .._archive import PathLike, loading_arrays, save_arrays
from .._checks import Floats, Ints
from ..errors import InputError, naming
from ..inference.surrogate import Surrogate
from .model import ActivationModel
from .progress import Progress, stage

FORMAT_VERSION = 1
MOST_TERMS = 20_000
RANK = 64


@dataclass(frozen=True)
class PreparedSurrogate:
    """The times of every surface node that the wave reaches, with the onset at time zero."""

    surrogate: Surrogate
    nodes: Ints  # of its outputs, sorted
    names: list[str]  # of its inputs
    fingerprint: str  # of the model that it stands for

    def save(self, path: PathLike) -> None:
        arrays = self.surrogate.arrays()
        arrays |= {"nodes": self.nodes, "names": self.names, "fingerprint": self.fingerprint}
        save_arrays(path, "prepared surrogate", FORMAT_VERSION, arrays)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        with loading_arrays(path, "prepared surrogate", FORMAT_VERSION) as arrays:
            surrogate = Surrogate.from_arrays(arrays)
            nodes = _checks.indices("nodes", arrays["nodes"], 2**31 - 1)
            if nodes.shape != (surrogate.outputs,) or surrogate.errors is None:
                raise ValueError("its parts do not match; build it again")
            return cls(surrogate, nodes, arrays["names"].tolist(), str(arrays["fingerprint"]))

    def check_stands_for(self, model: ActivationModel) -> None:
        if self.fingerprint != model.fingerprint():
            raise InputError(
                "the surrogate was built for another mesh, surfaces, fibres, speed ranges, fast "
                "layer or onset region; prepare it again from this case"
            )


def reached_nodes(model: ActivationModel) -> Ints:
    """The surface nodes that the wave reaches."""
    heart = model.heart
    nodes = np.unique(np.vstack([heart.boundary, *heart.surfaces.values()]))
    with naming("map.onset"):
        with_times = np.isfinite(model.times(np.zeros((1, model.dim)), nodes)[0])
    if not with_times.any():
        raise InputError("no wave leaves the onset; move it onto tissue that conducts")
    return nodes[with_times]


def build_surrogate(
    model: ActivationModel, nodes: Ints, seed: int, threads: int | None, progress: Progress | None
) -> PreparedSurrogate:
    if model.dim == 0:
        raise InputError("the case has no unknowns; give a speed a range, or the onset a region")
    runs = max(200, 20 * model.dim)
    rng = np.random.default_rng([_checks.seed(seed), 0])
    strata = rng.permuted(np.tile(np.arange(runs), (model.dim, 1)), axis=1).T
    xi = 2 * (strata + rng.random(strata.shape)) / runs - 1  # a Latin hypercube
    times = finite_times(model, xi, nodes, threads, stage(progress, "Solving across the prior"))
    return PreparedSurrogate(
        fit(xi, times, runs // 5, threads), nodes, model.names, model.fingerprint()
    )


def finite_times(
    model: ActivationModel,
    xi: Floats,
    nodes: Ints,
    threads: int | None,
    progress: Callable[[int, int], None] | None,
) -> Floats:
    times = model.times(xi, nodes, threads, progress)
    cut_off = np.isinf(times).any(axis=1)
    if cut_off.any():
        raise InputError(
            f"the onset's region includes {model.onsets(xi[cut_off])[0].round(1).tolist()}, which "
            "is blocked or cut off from the rest; choose a region within one piece of live tissue"
        )
    return times


def fit(xi: Floats, times: Floats, held_out: int, threads: int | None) -> Surrogate:
    """A surrogate of the highest order, from 2 to 8, that keeps the basis affordable.

    It is validated on the last `held_out` runs.
    """
    runs, dim = xi.shape
    order = max(k for k in range(2, 9) if k == 2 or comb(dim + k, k) <= MOST_TERMS)
    last = np.arange(runs - held_out, runs)
    return Surrogate.fit(xi, times, order, rank=RANK, validation=last, threads=threads)
