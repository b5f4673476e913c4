"""Fast predictions of an S1-S2 study on a surface.

The drive's beat solves the eikonal equation. A premature beat is taken to follow the same paths,
which by Fermat's principle errs only at second order. Along a path its delay δ grows as

    dδ/dT = slowing(S2 + δ - refractory period),

for the drive's time T, so a beat that is delayed meets tissue that has had longer to recover.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from .._checks import Bools, Floats
from ..anatomy.mesh import Mesh
from ..forward.eikonal import Eikonal
from ..forward.sources import Onset
from .shell import Shell
from .sites import Sites
from .tissue_table import TissueEmulator, slowing

PARTS = 16  # of each path
STEP = 0.02  # of finite differences in the scores


@dataclass(frozen=True)
class Paced:
    """A `PacedMap` on a shell, with its intervals falling."""

    pacing: Floats
    sites: Sites
    s2: Floats
    lat: Floats
    sd: Floats | None

    @property
    def first(self) -> Floats:
        """Each site's time at the longest interval that has one."""
        return self.lat[np.isfinite(self.lat).argmax(axis=0), range(self.lat.shape[1])]


@dataclass(frozen=True)
class Paths:
    """From the pacing site to each site, cut into parts that take equal times."""

    times: Floats  # (sites,)
    places: csr_array  # (sites × parts, nodes): the mean over each part


class PacedWaves:
    """`anisotropy` and `conducts` are for each of the shell's triangles."""

    def __init__(self, shell: Shell, anisotropy: Floats | None, conducts: Bools) -> None:
        self._solver = Eikonal(Mesh(shell.points, shell.triangles), anisotropy)
        self._means = shell.cell_means()
        self._conducts = conducts

    def arrival(self, pacing: Floats) -> Floats:
        """At the nodes, for unit speed."""
        return self._solver.solve(1.0 * self._conducts, [Onset(pacing)], threads=1)

    def paths(self, nodal_speed: Floats, paced: Paced) -> Paths:
        """A time's derivative by a cell's log slowness is the time that its path spends there."""
        speed, rows = self._conducts * (self._means @ nodal_speed), paced.sites.matrix
        solution = self._solver.linearise(speed, [Onset(paced.pacing)])
        nodal = np.where(np.isfinite(solution.times), solution.times, 0)
        when, entries = self._means @ nodal, []
        for site, (nodes, weights) in enumerate(
            zip(rows.indices.reshape(-1, 3), rows.data.reshape(-1, 3), strict=True)
        ):
            spent = -speed * solution.vjp(weights, at=nodes).speed
            cells = np.union1d(np.flatnonzero(spent > 0), paced.sites.cell[site])
            cells = cells[np.argsort(when[cells])]
            # Cut the running total at equal marks. Each piece lies in one cell and one part.
            ends = np.cumsum(np.maximum(spent[cells], 1e-9))
            cuts = np.union1d(ends * (PARTS / ends[-1]), np.arange(PARTS + 1))
            middle = (cuts[1:] + cuts[:-1]) / 2
            cell = cells[np.searchsorted(ends, middle * (ends[-1] / PARTS)).clip(0, len(cells) - 1)]
            part = site * PARTS + middle.astype(int).clip(0, PARTS - 1)
            entries.append((np.diff(cuts), part, cell))
        shares, part, cell = map(np.concatenate, zip(*entries, strict=True))
        shape = len(entries) * PARTS, len(speed)
        return Paths(rows @ nodal, csr_array((shares, (part, cell)), shape=shape) @ self._means)


def paced_times(
    emulator: TissueEmulator, paths: Paths, scores: Floats, s2: Floats
) -> tuple[Floats, Floats]:
    """Times (levels, sites), and their slopes (levels, sites, parts, 5) by the paths' scores.

    Each part maps the delay at its start to that at its end, and the chain rule joins them.
    """
    varied = nudged((paths.places @ scores).reshape(-1, PARTS, 5))
    response, curves = emulator(varied), emulator.curves(varied)[..., None]
    spans = paths.times[:, None] / PARTS * response.speed[0] / response.speed
    steady = slowing(curves, emulator.s1 - response.refractory[..., None])

    def crossed(part: int, delay: Floats) -> Floats:
        """By the midpoint rule, (nudges, sites, levels)."""
        spare, gained = s2 + delay - response.refractory[:, :, part, None], np.zeros(())
        for _ in range(2):
            rate = slowing(curves[..., part, :], spare + gained / 2) - steady[:, :, part]
            gained = spans[:, :, part, None] * rate
        return delay + gained

    delay = np.zeros((len(paths.times), len(s2)))
    slopes = np.zeros((PARTS, 5, *delay.shape))
    for part in range(PARTS):
        after = crossed(part, delay)
        slopes[:part] *= np.clip(crossed(part, delay + 1)[0] - after[0], 0, 1)
        slopes[part], delay = differences(after), after[0]
    return paths.times + delay.T, slopes.transpose(3, 2, 0, 1) + np.moveaxis(
        differences(spans), 0, -1
    )


def nudged(scores: Floats) -> Floats:
    """The scores, and a copy with each one raised, along a new first axis."""
    return scores + STEP * np.eye(6, 5, -1).reshape(6, *[1] * (scores.ndim - 1), 5)


def differences(values: Floats) -> Floats:
    return (values[1:] - values[0]) / STEP
