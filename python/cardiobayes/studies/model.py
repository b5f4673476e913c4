"""The paper's model: from a point of the box [-1, 1]^dim to speeds, an onset and times."""

from collections.abc import Callable
from hashlib import sha256

import numpy as np
from numpy.typing import ArrayLike

from .. import _checks
from .._checks import Floats, Ints
from ..anatomy.fibres import anisotropy_tensors
from ..anatomy.grid import Grid
from ..anatomy.mesh import Mesh
from ..anatomy.patch import SurfacePatch
from ..errors import InputError, naming
from ..forward.eikonal import Eikonal
from ..forward.sources import Onset
from ..inference.priors import Prior
from .case import Case, OnsetRegion, Recording, Speed
from .fast_layer import layer_basis
from .heart import Heart

FASTEST = 20.0  # m/s; anything above was given in another unit


class ActivationModel:
    """Its variables are the unknown speeds, then the onset's two coordinates if it is unknown.

    A speed's variable is its logarithm, scaled: times go as 1 / speed, which is closer to a
    polynomial in that. The prior is tilted to stay uniform in speed or in D.
    """

    def __init__(self, case: Case) -> None:
        if len(case.maps) != 1 or not isinstance(case.maps[0], Recording):
            raise InputError(f"the case has {len(case.maps)} maps; give exactly one cb.Recording")
        if case.prior not in ("speed", "D"):
            raise InputError(f"prior is {case.prior!r}; give 'speed' or 'D'")
        self.case, self.recording = case, case.maps[0]
        self.heart = Heart(case)
        ranges = {f"speed.{n}": _range(f"tissue {n!r}", t.speed) for n, t in case.tissues.items()}
        self.layer = case.fast_layer and layer_basis(self.heart, case.fast_layer)
        if case.fast_layer and self.layer:
            bounds = _range("fast_layer", case.fast_layer.speed)
            ranges |= {f"fast_layer.{k + 1}": bounds for k in range(len(self.layer.centres))}
        self.speed_names = list(ranges)
        self.bounds = np.array(list(ranges.values()))
        self._free = np.flatnonzero(self.bounds[:, 0] < self.bounds[:, 1])
        self.names = [self.speed_names[k] for k in self._free]

        onset = self.recording.onset
        self.patch = None
        if isinstance(onset, OnsetRegion):
            triangles = self.heart.surface(onset.surface, "the onset")
            with naming("the onset's region"):
                self.patch = SurfacePatch(self.heart.points, triangles, onset.centre, onset.radius)
            self.names += ["onset.u", "onset.v"]
        else:
            self._site = _checks.finite("the onset's position", onset, (3,))
        self.dim = len(self.names)

        tilt = np.zeros(self.dim)
        log_ratio = np.log(self.bounds[self._free, 1] / self.bounds[self._free, 0])
        tilt[: len(self._free)] = log_ratio if case.prior == "D" else log_ratio / 2
        self.prior = Prior(tilt)
        self._prepare_solver()

    def speeds(self, xi: Floats) -> Floats:
        """(samples, speed_names): each tissue's, then the layer's at each centre."""
        speeds = np.tile(self.bounds[:, 0], (len(xi), 1))
        low, high = self.bounds[self._free].T
        speeds[:, self._free] = low * (high / low) ** ((xi[:, : len(low)] + 1) / 2)
        return speeds

    def onsets(self, xi: Floats) -> Floats:
        """(samples, 3)"""
        return self.patch(xi[:, -2:]) if self.patch else np.tile(self._site, (len(xi), 1))

    def layer_speeds(self, speeds: Floats, weights: Floats) -> Floats:
        """The basis functions blend D, which goes as the square of the speed."""
        return np.sqrt(speeds[:, len(self.heart.tissue_names) :] ** 2 @ weights.T)

    def zone_speeds(self, speeds: Floats) -> Floats:
        """(samples, zones): each tissue, then each triangle or voxel of the layer."""
        tissues = speeds[:, : len(self.heart.tissue_names)]
        return (
            np.hstack([tissues, self.layer_speeds(speeds, self._blend)]) if self.layer else tissues
        )

    def times(
        self,
        xi: Floats,
        nodes: Ints,
        threads: int | None = None,
        progress: Callable[[int, int], None] | None = None,
    ) -> Floats:
        """(samples, nodes), with the onset at time zero."""
        times = np.empty((len(xi), len(nodes)))
        at = nodes if self._voxels is None else self._voxels[nodes]
        rows = max(16, 2**23 // (len(self._blend) + 1))  # keeps the table of speeds small

        def report(done: int) -> None:
            if progress:
                progress(first + done, len(xi))

        for first in range(0, len(xi), rows):
            batch = xi[first : first + rows]
            speeds, onset = self.zone_speeds(self.speeds(batch)), Onset(self.onsets(batch))
            times[first : first + rows] = self.solver.solve(
                speeds, onset, at=at, threads=threads, progress=report
            )
            report(len(batch))
        return times

    def fingerprint(self) -> str:
        """A digest of all that the times depend on, and of the surfaces where they are wanted."""
        case, heart, onset = self.case, self.heart, self.recording.onset
        domain, layer, diffusion = heart.domain, case.fast_layer, case.diffusion
        parts: list[ArrayLike | None] = [heart.points, heart.tissue_of_cell, self.bounds]
        parts += domain.blocks if isinstance(domain, Mesh) else [domain.mask]
        parts += [heart.fibres, None if heart.fibres is None else case.anisotropy]
        parts += [diffusion and (diffusion.c0, diffusion.tau), *heart.surfaces.values()]
        if layer and self.layer:
            parts += [self.layer.triangles, self.layer.centres, layer.width]
        if isinstance(onset, OnsetRegion):
            parts += [heart.surface(onset.surface, "the onset"), onset.centre, onset.radius]
        else:
            parts.append(onset)
        digest = sha256()
        for part in parts:
            # Rounded, so that a last bit which differs between machines hardly ever matters.
            values = np.round(np.asarray(() if part is None else part, np.float64), 4) + 0.0
            digest.update(repr(values.shape).encode() + values.tobytes())
        return digest.hexdigest()

    def _prepare_solver(self) -> None:
        heart, layer, domain = self.heart, self.layer, self.heart.domain
        zones, tensors = heart.tissue_of_cell.copy(), None
        if heart.fibres is not None:
            ratio = _checks.positive("anisotropy", self.case.anisotropy, ())
            tensors = anisotropy_tensors(heart.fibres, ratio)
        self._voxels = np.argwhere(domain.mask) if isinstance(domain, Grid) else None
        self._blend = np.empty((0, 0))
        if layer and isinstance(domain, Grid):
            self._blend = layer.on_nodes
            zones[layer.nodes] = len(heart.tissue_names) + np.arange(len(layer.nodes))
            if tensors is not None:
                tensors[layer.nodes] = np.eye(3)
        elif layer and isinstance(domain, Mesh):
            if self.case.diffusion and domain.cells.shape[1] < 4:
                raise InputError("a surface mesh cannot have both a fast layer and diffusion")
            self._blend = layer.on_triangles
            count = len(layer.triangles)
            domain = Mesh(domain.points, [*domain.blocks, layer.triangles])
            zones = np.concatenate([zones, len(heart.tissue_names) + np.arange(count)])
            if tensors is not None:
                tensors = np.concatenate([tensors, np.broadcast_to(np.eye(3), (count, 3, 3))])
        self.solver = Eikonal(
            domain,
            None if tensors is None else heart.spread(tensors, 0),
            self.case.diffusion,
            zones=heart.spread(zones, 0),
        )


def _range(owner: str, speed: Speed) -> tuple[float, float]:
    values = _checks.finite(f"the speed of {owner}", speed)
    if values.shape == () and 0 <= values <= FASTEST:
        return float(values), float(values)
    if values.shape == (2,) and 0 < values[0] <= values[1] <= FASTEST:
        return values[0], values[1]
    raise InputError(
        f"the speed of {owner} is {values.tolist()}; give [lowest, highest] in m/s, above 0 and at "
        f"most {FASTEST:g}, or one known speed"
    )
