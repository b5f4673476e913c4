"""What conducts: the heart and its fast layer as one domain, divided into zones of one speed."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from .._checks import Bools, Floats, Ints
from .._native import thread_count
from .._threads import thread_pool
from ..anatomy.fibres import anisotropy_tensors
from ..anatomy.grid import Grid
from ..anatomy.mesh import Mesh
from ..anatomy.refine import refine
from ..errors import InputError
from ..forward.diffusion import Diffusion
from ..forward.eikonal import Eikonal
from ..forward.sources import Onset
from .fast_layer import LayerBasis
from .heart import Heart, spread


@dataclass(frozen=True, eq=False)
class Medium:
    """Arrays are flat, with a row for each cell or tissue voxel. Nodes are the heart's."""

    domain: Mesh | Grid
    zones: Ints  # each tissue, then each triangle or voxel of the layer
    fibres: Floats | None
    in_layer: Bools
    diffusion: Diffusion | None
    ratio: float | None  # the anisotropy, unless it differs from solve to solve
    voxels: Ints | None  # (nodes, children, axes): on a grid a node's time is its children's mean
    kept_zones: Ints | None = None  # with a block: the zone whose speed each of these takes, or -1
    is_refined: bool = False

    @classmethod
    def of(
        cls,
        heart: Heart,
        layer: LayerBasis | None,
        diffusion: Diffusion | None,
        ratio: float | None,
    ) -> Self:
        domain, zones, fibres = heart.domain, heart.tissue_of_cell.copy(), heart.fibres
        tissues = len(heart.tissue_names)
        if layer and isinstance(domain, Grid):
            zones[layer.nodes] = tissues + np.arange(len(layer.nodes))
        elif layer and isinstance(domain, Mesh):
            if diffusion and domain.cells.shape[1] < 4:
                raise InputError("a surface mesh cannot have both a fast layer and diffusion")
            count = len(layer.triangles)
            domain = Mesh(domain.points, [*domain.blocks, layer.triangles])
            zones = np.concatenate([zones, tissues + np.arange(count)])
            fibres = None if fibres is None else np.vstack([fibres, np.ones((count, 3))])
        voxels = np.argwhere(domain.mask)[:, None] if isinstance(domain, Grid) else None
        return cls(domain, zones, fibres, zones >= tissues, diffusion, ratio, voxels)

    def refined(self) -> Self:
        """The same medium at half the spacing."""
        domain, voxels, parent = self.domain, None, np.arange(len(self.zones))
        if isinstance(domain, Mesh):
            domain = refine(Mesh(domain.points, domain.blocks, cell_data={"parent": parent}))
            parent = domain.cell_data["parent"]
        else:
            assert self.voxels is not None
            axes, image = domain.mask.ndim, spread(domain, parent.astype(np.int32), -1)
            for axis in range(axes):
                image = image.repeat(2, axis)
            corner = domain.position(np.full(axes, -0.25))
            domain, parent = (
                Grid(image >= 0, domain.spacing / 2, corner, domain.axes),
                image[image >= 0],
            )
            voxels = 2 * self.voxels + np.argwhere(np.ones((2,) * axes))
        return replace(
            self,
            domain=domain,
            zones=self.zones[parent],
            fibres=None if self.fibres is None else self.fibres[parent],
            in_layer=self.in_layer[parent],
            voxels=voxels,
            is_refined=True,
        )

    def blocked(self, cells: Bools) -> Self:
        kept, zones = np.unique(np.where(cells, -1, self.zones), return_inverse=True)
        return replace(self, zones=zones, kept_zones=kept)

    def sites(self, nodes: Ints) -> Ints:
        """The nodes as the solver takes them."""
        if self.voxels is None:
            return nodes
        return self.voxels[nodes].reshape(-1, self.voxels.shape[2])

    def solve(
        self,
        speeds: Floats,
        ratios: Floats,
        sources: Sequence[Onset],
        nodes: Ints,
        threads: int | None,
        progress: Callable[[int], None],
    ) -> Floats:
        """(batch, nodes). The sources' positions and times are batches too."""
        at = self.sites(nodes)
        if self.kept_zones is not None:
            speeds = speeds[:, self.kept_zones] * (self.kept_zones >= 0)
        if self.ratio is not None:
            with self.solver(self.ratio) as solver:
                sized = self._sized(solver, sources)
                times = solver.solve(speeds, sized, at=at, threads=threads, progress=progress)
        else:

            def one(k: int) -> Floats:
                own = [Onset(np.asarray(s.position)[k], np.asarray(s.time)[k]) for s in sources]
                with self.solver(ratios[k]) as solver:
                    return solver.solve(speeds[k], self._sized(solver, own), at=at, threads=1)

            times = np.empty((len(speeds), len(at)))
            with thread_pool(thread_count(threads)) as pool:
                for k, row in enumerate(pool.map(one, range(len(speeds)))):
                    times[k] = row
                    progress(k + 1)
        return times if len(at) == len(nodes) else times.reshape(len(times), len(nodes), -1).mean(2)

    @contextmanager
    def solver(self, ratio: float) -> Iterator[Eikonal]:
        """A solver with that anisotropy, which no other thread changes meanwhile."""
        if self.ratio is not None:
            yield self._shared
            return
        try:
            solver = self._idle.pop()
        except IndexError:
            solver = self._prepared(ratio)
        else:
            solver.set_anisotropy(self._tensors(ratio))
        yield solver
        self._idle.append(solver)

    def __getstate__(self) -> dict[str, Any]:
        """Without the solvers, which hold nothing else."""
        return {k: v for k, v in vars(self).items() if k not in ("_shared", "_idle")}

    def _sized(self, solver: Eikonal, sources: Sequence[Onset]) -> Sequence[Onset]:
        """With diffusion a source's size is part of the model, so refinement must keep it."""
        if not (self.is_refined and self.diffusion):
            return sources
        return [replace(s, radius=2 * solver.onset_radius(s.position).mean()) for s in sources]

    @cached_property
    def _shared(self) -> Eikonal:
        assert self.ratio is not None
        return self._prepared(self.ratio)

    @cached_property
    def _idle(self) -> list[Eikonal]:
        return []

    def _prepared(self, ratio: float) -> Eikonal:
        zones = spread(self.domain, self.zones, 0)
        return Eikonal(self.domain, self._tensors(ratio), self.diffusion, zones=zones)

    def _tensors(self, ratio: float) -> Floats | None:
        if self.fibres is None:
            return None
        tensors = anisotropy_tensors(self.fibres, np.where(self.in_layer, 1.0, ratio))
        return spread(self.domain, tensors, 0)
