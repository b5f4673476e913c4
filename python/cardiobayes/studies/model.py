"""The paper's model: from a point of the box [-1, 1]^dim to speeds, onsets and times."""

from collections.abc import Callable, Sequence
from hashlib import sha256

import numpy as np
from numpy.typing import ArrayLike

from .._checks import Floats, Ints
from ..anatomy.grid import Grid
from ..anatomy.mesh import Mesh
from ..errors import InputError
from ..forward.sources import Onset
from ..inference.priors import Prior
from .case import Case, ErrorModel, FastLayer, OnsetRegion
from .fast_layer import layer_basis
from .heart import Heart
from .laws import RATIO, SPEED, Law, law_of
from .medium import Medium
from .onsets import sites_of

MOST_UNKNOWNS = 150


class ActivationModel:
    """Its variables are the unknown speeds, anisotropy and delays, then two coordinates for each
    onset that is unknown."""

    def __init__(self, case: Case) -> None:
        if case.prior not in ("speed", "D"):
            raise InputError(f"prior is {case.prior!r}; give 'speed' or 'D'")
        if not isinstance(case.fast_layer, FastLayer | None):
            raise InputError(f"fast_layer is {case.fast_layer!r}; give a cb.FastLayer")
        if not isinstance(case.errors, ErrorModel):
            raise InputError(f"errors is {case.errors!r}; give a cb.ErrorModel")
        self.case, self.heart = case, Heart(case)
        power = 2 if case.prior == "D" else 1
        self.laws = {
            f"speed.{name}": law_of(f"the speed of tissue {name!r}", tissue.speed, SPEED, power)
            for name, tissue in case.tissues.items()
        }
        self.layer = layer_basis(self.heart, case.fast_layer) if case.fast_layer else None
        self._blend = np.empty((0, 0))
        if case.fast_layer and self.layer:
            law = law_of("the speed of fast_layer", case.fast_layer.speed, SPEED, power)
            self.laws |= {f"fast_layer.{k + 1}": law for k in range(len(self.layer.centres))}
            on_grid = isinstance(case.mesh, Grid)
            self._blend = self.layer.on_nodes if on_grid else self.layer.on_triangles
        self.speed_names = list(self.laws)

        ratio = Law(1, 1) if case.fibres is None else law_of("anisotropy", case.anisotropy, RATIO)
        self.sites = sites_of(self.heart, case.maps)
        self.laws |= {"anisotropy": ratio} | {f"{s.name}.delay": s.delay for s in self.sites}
        self.laws |= {
            f"{s.name}.{axis}": Law(-1, 1) for s in self.sites if s.patch for axis in "uv"
        }
        self.names = [name for name, law in self.laws.items() if not law.known]
        self.dim = len(self.names)
        if self.dim > MOST_UNKNOWNS:
            raise InputError(
                f"the case has {self.dim} unknowns, and the limit is {MOST_UNKNOWNS}; merge "
                "tissues, or give some their speed"
            )
        self.prior = Prior.joined([self.laws[name].prior for name in self.names])
        fixed = ratio.low if ratio.known else None
        self.medium = Medium.of(self.heart, self.layer, case.diffusion, fixed)
        self.solve_elsewhere: Callable[..., Floats] | None = None  # in place of `medium.solve`

    def values(self, xi: Floats, names: Sequence[str]) -> Floats:
        """(samples, names) of any quantities in `laws`, known or not."""
        found = np.empty((len(xi), len(names)))
        for k, name in enumerate(names):
            law = self.laws[name]
            found[:, k] = law.low if law.known else law.value(xi[:, self.names.index(name)])
        return found

    def speeds(self, xi: Floats) -> Floats:
        """(samples, speed_names): each tissue's, then the layer's at each centre."""
        return self.values(xi, self.speed_names)

    def ratios(self, xi: Floats) -> Floats:
        return self.values(xi, ["anisotropy"])[:, 0]

    def onsets(self, xi: Floats) -> Floats:
        """(samples, sites, 3)"""
        found = np.empty((len(xi), len(self.sites), 3))
        for k, site in enumerate(self.sites):
            if isinstance(site.given, OnsetRegion):
                assert site.patch is not None
                found[:, k] = site.patch(self.values(xi, [f"{site.name}.u", f"{site.name}.v"]))
            else:
                found[:, k] = site.given.position
        return found

    def sources(self, xi: Floats, beat: int) -> list[Onset]:
        """A beat's onsets, each a batch over the samples."""
        onsets = self.onsets(xi)
        return [
            Onset(onsets[:, k], self.values(xi, [f"{site.name}.delay"])[:, 0])
            for k, site in enumerate(self.sites)
            if site.beat == beat
        ]

    def layer_speeds(self, speeds: Floats, weights: Floats) -> Floats:
        """The basis functions blend D, which goes as the square of the speed."""
        return np.sqrt(speeds[:, len(self.heart.tissue_names) :] ** 2 @ weights.T)

    def zone_speeds(self, speeds: Floats) -> Floats:
        """(samples, zones): each tissue, then each triangle or voxel of the layer."""
        tissues = speeds[:, : len(self.heart.tissue_names)]
        return np.hstack([tissues, self.layer_speeds(speeds, self._blend)])

    def times(
        self,
        xi: Floats,
        nodes: Ints,
        threads: int | None = None,
        progress: Callable[[int, int], None] | None = None,
        *,
        beat: int | Sequence[Onset] = 0,
        medium: Medium | None = None,
    ) -> Floats:
        """(samples, nodes) of a map's beat, from its first onset's time, or of given onsets."""
        times = np.empty((len(xi), len(nodes)))
        rows = max(16, 2**23 // (len(self._blend) + 1))  # keeps the table of speeds small
        solve = medium.solve if medium else self.solve_elsewhere or self.medium.solve

        def report(done: int) -> None:
            if progress:
                progress(first + done, len(xi))

        for first in range(0, len(xi), rows):
            batch = xi[first : first + rows]
            if isinstance(beat, int):
                sources = self.sources(batch, beat)
            else:
                size = len(batch)
                sources = [
                    Onset(np.tile(o.position, (size, 1)), np.full(size, o.time)) for o in beat
                ]
            speeds = self.zone_speeds(self.speeds(batch))
            times[first : first + rows] = solve(
                speeds, self.ratios(batch), sources, nodes, threads, report
            )
            report(len(batch))
        return times

    def priors(self) -> dict[str, list[float]]:
        """The quartiles of each unknown's prior."""
        return {name: self.laws[name].quantiles([0.25, 0.5, 0.75]).tolist() for name in self.names}

    def fingerprint(self) -> str:
        """A digest of all that the times depend on, and of the surfaces where they are wanted."""
        case, heart = self.case, self.heart
        domain, layer, diffusion = heart.domain, case.fast_layer, case.diffusion
        bounds = [(law.low, law.high) for law in self.laws.values()]
        parts: list[ArrayLike | None] = [heart.points, heart.tissue_of_cell, bounds, heart.fibres]
        parts += domain.blocks if isinstance(domain, Mesh) else [domain.mask]
        parts += [(diffusion.c0, diffusion.tau) if diffusion else None, *heart.surfaces.values()]
        if layer and self.layer:
            parts += [self.layer.triangles, self.layer.centres, layer.width]
        for site in self.sites:
            given = site.given
            if isinstance(given, OnsetRegion):
                parts += [site.beat, heart.surface(given.surface, ""), given.centre, given.radius]
            else:
                parts += [site.beat, given.position]
        digest = sha256()
        for part in parts:
            # Rounded, so that a last bit which differs between machines hardly ever matters.
            values = np.round(np.asarray(() if part is None else part, np.float64), 4) + 0.0
            digest.update(repr(values.shape).encode() + values.tobytes())
        return digest.hexdigest()
