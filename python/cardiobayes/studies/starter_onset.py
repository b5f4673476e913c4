"""Where a starter case file looks for the onset.

The earliest points can lie far from it: it may be on an unmapped surface, and noise hides the
first breakthrough in a fast layer. So sites round them are tried in a rough fit of the model.
"""

import math
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from .._checks import Floats
from ..anatomy.aha import NAMES, aha_segments
from ..anatomy.patch import SurfacePatch
from ..anatomy.projection import Projector
from ..errors import InputError
from ..forward.sources import Onset
from .heart import Heart
from .model import ActivationModel
from .observations import Observations

RADII = (20.0, 15.0, 10.0, 5.0)  # mm; a smaller ball is tried where the surface is too tangled
SEARCH_RADIUS, SITE_SPACING = 40.0, 10.0  # mm
FINALISTS, STEPS = 3, 4  # finalists are per surface
TIE = 1.25  # a smaller ratio of errors decides nothing, since fibres are themselves a guess
_RIGHT = "right_endocardium"


class _Trial(NamedTuple):
    error: float  # the mean absolute residual in ms, which wrong annotations sway little
    surface: str
    site: Floats
    xi: Floats


class Proposal(NamedTuple):
    onset: dict[str, object]  # the keys of `map.onset`
    reason: str
    doubts: list[str]


def propose_onset(model: ActivationModel, observations: Observations | None) -> Proposal:
    """The model's own onset is not used."""
    heart, doubts = model.heart, []
    if trials := _search(model, observations) if observations else []:
        best, *rivals = trials
        surface, place = best.surface, best.site
        reason = (
            f"Of the sites within {SEARCH_RADIUS:.0f} mm of the earliest points, this centre "
            f"explains the map best in a rough fit, to {best.error:.1f} ms on average."
        )
        doubts = [
            f"An onset on {rival.surface!r} at {rival.site.round(1).tolist()} fits nearly as well "
            f"as the one on {surface!r} ({rival.error:.1f} against {best.error:.1f} ms); choose "
            "by what you know of the beat."
            for rival in rivals
            if rival.error < TIE * best.error and math.dist(rival.site, place) > SITE_SPACING / 4
        ]
    else:
        surface, place, reason = _anatomical(heart)
    centre = Projector(heart.points, heart.surfaces[surface])(place[None]).position[0].round(1)
    for radius in RADII:
        with suppress(InputError):
            SurfacePatch(heart.points, heart.surfaces[surface], centre, radius)
            ball = {"surface": surface, "centre": centre.tolist(), "radius": radius}
            return Proposal(ball, reason, doubts)
    doubts.append("The onset is fixed, since the surface is too tangled there for a region.")
    return Proposal({"position": centre.tolist()}, reason, doubts)


def _search(model: ActivationModel, observations: Observations) -> list[_Trial]:
    """The site that explains the map best on each surface, best first."""
    # The most central of several early points, since the very earliest may be a wrong annotation.
    count = int(np.clip(len(observations.lat) // 50, 3, 200))
    early = observations.position[np.argsort(observations.lat)[:count]]
    place = early[np.linalg.norm(early[:, None] - early, axis=2).sum(axis=1).argmin()]
    heart, fit, winners = model.heart, _RoughFit(model, observations), []
    for surface, sites in _sites(heart, place).items():
        # Speeds that suit one surface would handicap the others.
        start = _Trial(np.inf, surface, sites[0], np.zeros(model.dim))
        for _ in range(STEPS):
            start = fit.step(start)
        trials = sorted((fit.step(start._replace(site=site)) for site in sites), key=_error)
        project = Projector(heart.points, heart.surfaces[surface])
        winners.append(min((fit.slide(t, project) for t in trials[:FINALISTS]), key=_error))
    return sorted((trial for trial in winners if np.isfinite(trial.error)), key=_error)


def _error(trial: _Trial) -> float:
    return trial.error


def _sites(heart: Heart, place: Floats) -> dict[str, list[Floats]]:
    """Evenly spread nodes, nearest first. Where surfaces overlap, the smallest has the node."""
    free = np.linalg.norm(heart.points - place, axis=1) < SEARCH_RADIUS
    sites: dict[str, list[Floats]] = {}
    for name in sorted(heart.surfaces, key=lambda name: len(heart.surfaces[name])):
        nodes = np.unique(heart.surfaces[name])
        points = heart.points[nodes[free[nodes]]]
        free[nodes] = False
        points = points[np.argsort(np.linalg.norm(points - place, axis=1))]
        while len(points) and name != "base":
            sites.setdefault(name, []).append(points[0])
            points = points[np.linalg.norm(points - points[0], axis=1) > SITE_SPACING]
    return sites


class _RoughFit:
    """Gauss-Newton steps on the speeds, held towards the middle of their priors."""

    def __init__(self, model: ActivationModel, observations: Observations) -> None:
        self._model, self._observations = model, observations
        self._nodes = np.unique(observations.nodes)
        self._at = model.medium.sites(self._nodes)

    def slide(self, trial: _Trial, project: Projector) -> _Trial:
        """Fit the site too, along its surface."""
        best = moving = trial
        for _ in range(STEPS):
            moving = self.step(moving, reach=SITE_SPACING / 2)
            moving = self.step(moving._replace(site=project(moving.site[None]).position[0]))
            best = min(best, moving, key=_error)
        return best

    def step(self, trial: _Trial, reach: float = 0.0) -> _Trial:
        """The site may move by up to `reach` mm along each axis."""
        model, observations, xi = self._model, self._observations, trial.xi
        nudge, count = 1e-4, len(xi) + 3
        nudged = np.vstack([xi, xi + nudge * np.eye(count, len(xi))])
        zones = model.zone_speeds(model.speeds(nudged))
        with model.medium.solver(model.laws["anisotropy"].middle) as solver:
            solution = solver.linearise(zones[0], Onset(trial.site))
        times = solution.times[tuple(self._at.T) if self._at.ndim == 2 else self._at]
        with np.errstate(invalid="ignore"):
            residual = observations.lat - observations.interpolate(times, self._nodes)
        reached = np.isfinite(residual)
        if reached.mean() < 0.5:
            return trial._replace(error=np.inf)
        shifts = reach * np.eye(count)[:, None, -3:]
        changes = solution.jvp((zones[1:] - zones[0]) / nudge, positions=shifts, at=self._at)
        slopes = observations.interpolate(changes, self._nodes).T[reached]
        # Removing the means fits the map's unknown time zero.
        slopes -= slopes.mean(axis=0)
        residual = residual[reached] - residual[reached].mean()
        hold = 3 * max(residual.var(), 1e-6)  # a uniform variable's variance is a third
        now = np.pad(xi, (0, 3))
        normal = slopes.T @ slopes + hold * np.eye(count)
        moved = (now + np.linalg.solve(normal, slopes.T @ residual - hold * now)).clip(-1, 1)
        error = float(np.abs(residual - slopes @ (moved - now)).mean())
        return _Trial(error, trial.surface, trial.site + reach * moved[-3:], moved[:-3])


def _anatomical(heart: Heart) -> tuple[str, Floats, str]:
    surfaces = heart.surfaces
    if {"endocardium", _RIGHT} <= surfaces.keys():
        with suppress(InputError):
            centres = aha_segments(heart.points, surfaces["endocardium"], surfaces[_RIGHT]).centres
            septal = centres[[NAMES.index("mid anteroseptal"), NAMES.index("mid inferoseptal")]]
            reason = "The right side of the mid-septum, as in left bundle branch block."
            return _RIGHT, heart.points[septal].mean(axis=0), reason
    surface = "endocardium" if "endocardium" in surfaces else next(iter(surfaces))
    reason = "Arbitrary, since no map shows the way. Move it to where the beat starts."
    return surface, heart.points[surfaces[surface]].mean(axis=(0, 1)), reason
