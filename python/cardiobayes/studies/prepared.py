"""A surrogate of the whole prior, which needs no map and so can be built before a procedure."""

from collections.abc import Callable, Sequence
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
from .observations import Observations
from .onsets import numbered
from .progress import Progress, stage

FORMAT_VERSION = 1
MOST_TERMS = 20_000
MOST_HELD_OUT = 150
RANK = 64


@dataclass(frozen=True)
class PreparedSurrogate:
    """The times of every surface node that each map's beat reaches, from its first onset."""

    surrogate: Surrogate
    nodes: list[Ints]  # for each map, sorted; end to end they are its outputs
    names: list[str]  # of its inputs
    fingerprint: str  # of the model that it stands for

    def save(self, path: PathLike, *, overwrite: bool = True) -> None:
        arrays = self.surrogate.arrays() | {"names": self.names, "fingerprint": self.fingerprint}
        arrays |= {"nodes": np.concatenate(self.nodes), "counts": [len(n) for n in self.nodes]}
        save_arrays(path, "prepared surrogate", FORMAT_VERSION, arrays, overwrite)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        with loading_arrays(path, "prepared surrogate", FORMAT_VERSION) as arrays:
            surrogate = Surrogate.from_arrays(arrays)
            nodes = _checks.indices("nodes", arrays["nodes"], 2**31 - 1)
            counts = _checks.indices("counts", arrays["counts"], nodes.size + 1).ravel()
            whole = surrogate.errors is not None and surrogate.modes is not None
            shapes = nodes.shape, arrays["names"].shape, counts.sum()
            if shapes != ((surrogate.outputs,), (surrogate.dim,), nodes.size) or not whole:
                raise ValueError("its parts do not match")
            each = np.split(nodes, np.cumsum(counts)[:-1])
            return cls(surrogate, [*each], arrays["names"].tolist(), str(arrays["fingerprint"]))

    def at(self, maps: Sequence[Observations]) -> Surrogate:
        """The same, read off at the points of all maps."""
        whole, ends = self.surrogate, np.cumsum([len(nodes) for nodes in self.nodes])[:-1]

        def read(rows: Floats | None) -> Floats:
            assert rows is not None
            parts = zip(maps, np.hsplit(rows, ends), self.nodes, strict=True)
            return np.hstack([points.interpolate(part, nodes) for points, part, nodes in parts])

        return Surrogate(
            whole.indices, whole.weights, modes=read(whole.modes), errors=read(whole.errors)
        )

    def check_stands_for(self, model: ActivationModel) -> None:
        if self.fingerprint != model.fingerprint():
            raise InputError(
                "the surrogate was built for another mesh, surfaces, fibres, ranges, fast layer "
                "or onsets; prepare it again from this case"
            )


def reached_nodes(model: ActivationModel) -> list[Ints]:
    """The surface nodes that each map's wave reaches."""
    heart, found = model.heart, []
    nodes = np.unique(np.vstack([heart.boundary, *heart.surfaces.values()]))
    for beat in range(len(model.case.maps)):
        with naming(f"{numbered('map', beat)}.onset"):
            with_times = np.isfinite(model.times(np.zeros((1, model.dim)), nodes, beat=beat)[0])
        if not with_times.any():
            raise InputError("no wave leaves the onset; move it onto tissue that conducts")
        found.append(nodes[with_times])
    return found


def check_unknowns(model: ActivationModel) -> None:
    if model.dim == 0:
        raise InputError("the case has no unknowns; give a speed a range, or the onset a region")


def build_surrogate(
    model: ActivationModel,
    nodes: list[Ints],
    seed: int,
    threads: int | None,
    progress: Progress | None,
) -> PreparedSurrogate:
    check_unknowns(model)
    runs = max(200, 20 * model.dim)
    rng = np.random.default_rng([_checks.seed(seed), 0])
    strata = rng.permuted(np.tile(np.arange(runs), (model.dim, 1)), axis=1).T
    xi = 2 * (strata + rng.random(strata.shape)) / runs - 1  # a Latin hypercube
    times = finite_times(model, xi, nodes, threads, stage(progress, "Solving across the prior"))
    surrogate = fit(xi, np.hstack(times), min(runs // 5, MOST_HELD_OUT), threads)
    return PreparedSurrogate(surrogate, nodes, model.names, model.fingerprint())


def finite_times(
    model: ActivationModel,
    xi: Floats,
    nodes: list[Ints],
    threads: int | None,
    progress: Callable[[int, int], None] | None,
) -> list[Floats]:
    """For each map, (samples, its nodes)."""
    found: list[Floats] = []

    def report(done: int, planned: int) -> None:
        if progress:
            progress(len(found) * planned + done, len(nodes) * planned)

    for beat, wanted in enumerate(nodes):
        found.append(model.times(xi, wanted, threads, report, beat=beat))
        cut_off = np.isinf(found[-1]).any(axis=1)
        if cut_off.any():
            places = [
                np.asarray(s.position)[0].round(1).tolist()
                for s in model.sources(xi[cut_off], beat)
            ]
            raise InputError(
                f"the onset's region includes {' or '.join(map(str, places))}, which is blocked or "
                "cut off from the rest; choose a region within one piece of live tissue"
            )
    return found


def fit(xi: Floats, times: Floats, held_out: int, threads: int | None) -> Surrogate:
    """A surrogate of the highest order, from 2 to 8, that keeps the basis affordable.

    It is validated on the last `held_out` runs.
    """
    runs, dim = xi.shape
    order = max(k for k in range(2, 9) if k == 2 or comb(dim + k, k) <= MOST_TERMS)
    last = np.arange(runs - held_out, runs)
    return Surrogate.fit(
        xi, times, order, rank=max(RANK, 3 * dim // 2), validation=last, threads=threads
    )
