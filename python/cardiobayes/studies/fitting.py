"""A case's likelihood, and sampling under it with any stand-in for the solver."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._checks import Floats, Ints
from ..inference.hierarchical import Group, Hierarchical
from ..inference.sampling import Posterior, run_chains
from .mesh_error import (
    FINE_SOLVES,
    MOST_FINE_SOLVES,
    MeshLaw,
    affordable_refinement,
    fine_changes,
)
from .model import ActivationModel
from .model_error import AMPLITUDE, SmoothField
from .noise import Noise
from .observations import Observations, observe
from .onsets import joint_modes, numbered
from .prepared import finite_times, reached_nodes
from .progress import Progress, stage
from .stand_in import StandIn

JUDGING_DRAWS = 200
MOST_MEASUREMENTS = 3  # of the mesh's error, as the posterior moves


def evenly(count: int, most: int) -> Ints:
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


@dataclass(frozen=True)
class Fit:
    stand_in: StandIn
    likelihood: Hierarchical
    posterior: Posterior

    @property
    def xi(self) -> Floats:
        """(all draws, dim) in the prior's box."""
        return self.stand_in.outward(np.vstack(list(self.posterior.draws)))

    def sizes(self, beat: int, rows: Ints) -> tuple[Floats, Floats]:
        """A map's scale and amplitude at those draws. One if they are not inferred."""
        ones, found = np.ones(self.posterior.draws.shape[:2]), self.posterior.nuisance
        scale, amplitude = (found.get(f"{n}.{beat}", ones).ravel() for n in ("scale", "amplitude"))
        return scale[rows], amplitude[rows]

    def pressure(self) -> Floats:
        """For each variable, the share of draws against a side of the box that is not a bound."""
        box = self.stand_in
        return np.sum(
            [
                np.mean(side * self.posterior.draws > 0.9, axis=(0, 1))
                * (side * box.centre + box.half_width < 1 - 1e-9)
                for side in (-1, 1)
            ],
            axis=0,
        )

    @property
    def confined(self) -> bool:
        return bool(self.pressure().max() > 0.01)


class Fitting:
    """Holds what is estimated between runs of the sampler: outliers, noise and mesh error."""

    def __init__(
        self, model: ActivationModel, seed: int, threads: int | None, progress: Progress | None
    ) -> None:
        self.model, self.threads, self.progress = model, threads, progress
        self.rng = np.random.default_rng([seed, 1])
        self.reached = reached_nodes(model)
        self.maps: list[Observations] = []
        self.noise: list[Noise] = []
        for recording, nodes in zip(model.case.maps, self.reached, strict=True):
            self.maps.append(observe(model.heart, recording, nodes, seed, threads))
            outliers = model.case.errors.outliers
            self.noise.append(Noise.first_guess(self.maps[-1], recording.noise_sd, outliers))
        self.field = SmoothField.over(model, np.unique(np.concatenate(self.reached)))
        self.mesh_laws = [MeshLaw.none(model, len(points.lat)) for points in self.maps]
        self._measurements_left = MOST_MEASUREMENTS * model.case.errors.mesh
        self._patterns = [self.field.patterns(points.position) for points in self.maps]

    def times(self, xi: Floats, progress: Callable[[int, int], None] | None = None) -> Floats:
        """(samples, points of all maps), by the solver."""
        nodes = [np.unique(points.nodes) for points in self.maps]
        solved = finite_times(self.model, xi, nodes, self.threads, progress)
        return np.hstack(
            [p.interpolate(t, n) for p, t, n in zip(self.maps, solved, nodes, strict=True)]
        )

    def likelihood(self, errors: Floats | None = None) -> Hierarchical:
        """`errors` are a stand-in's, at the points of all maps."""
        groups, first = [], 0
        for points, noise, mesh, patterns in zip(
            self.maps, self.noise, self.mesh_laws, self._patterns, strict=True
        ):
            changes = mesh.at(points)
            rows, last = mesh.spread @ changes, first + len(points.lat)
            if errors is not None and len(errors):
                rows = np.vstack([rows, errors[:, first:last] / np.sqrt(len(errors))])
            observed, first = points.lat - mesh.offset @ changes, last
            sizes = noise.scale, AMPLITUDE
            groups.append(Group(observed, noise.sd, rows, patterns, *sizes, 1 - noise.outlier))
        return Hierarchical(groups)

    def tilts(self) -> list[Floats]:
        """For each map, the (dim, points) slopes of the mesh's error, which `likelihood` lacks."""
        pairs = zip(self.mesh_laws, self.maps, strict=True)
        return [mesh.tilt @ mesh.at(points) for mesh, points in pairs]

    def sample(self, stand_in: StandIn, name: str, **options: Any) -> Fit:
        likelihood = self.likelihood(stand_in.errors)
        posterior = run_chains(
            stand_in.tilted(np.hstack(self.tilts())),
            likelihood,
            self.model.prior.within(stand_in.centre, stand_in.half_width),
            seed=int(self.rng.integers(2**63)),
            threads=self.threads,
            progress=stage(self.progress, name),
            **options,
        )
        return Fit(stand_in, likelihood, posterior)

    @property
    def learns_noise(self) -> bool:
        return any(noise.inferred or noise.outlier_share for noise in self.noise)

    def learn(self, fit: Fit) -> None:
        """Update the noise, the outliers and the factor of the mesh's error from the latest fit."""
        xi = fit.xi
        rows = evenly(len(xi), JUDGING_DRAWS)
        times = fit.stand_in.times(fit.stand_in.inward(xi[rows]), self.threads)
        times = times + xi[rows] @ np.hstack(self.tilts())
        errors = fit.stand_in.errors
        doubt = np.sum(errors**2, axis=0) / max(len(errors), 1)
        for beat, (group, part) in enumerate(fit.likelihood.each()):
            residuals = group.coordinates(group.observed - times[:, part])
            latents = group.latents(residuals, *fit.sizes(beat, rows), self.rng)
            correction = self.maps[beat].lat - group.observed
            fitted = times[:, part] + group.added(latents) + correction
            self.mesh_laws[beat] = self.mesh_laws[beat].learnt(latents.errors)
            if self.learns_noise:
                self.noise[beat] = self.noise[beat].learnt(fitted, doubt[part])

    def measure_mesh_error(self, fit: Fit) -> None:
        """At draws of that fit, unless the present measurement will do for them."""
        model, xi = self.model, fit.xi
        stale = [beat for beat, law in enumerate(self.mesh_laws) if not law.stands_for(xi)]
        fine = affordable_refinement(model.medium) if stale and self._measurements_left else None
        if fine is None:
            return
        self._measurements_left -= 1
        progress = stage(self.progress, "Measuring the mesh's error")
        # Every mode gets a solve, or it would be judged by a line through the others.
        of_modes = np.unique(joint_modes(model.onsets(xi)), return_index=True)[1]
        for beat in stale:
            moving = _onset_coordinates(model, beat)
            rows = evenly(len(xi), min(FINE_SOLVES * (1 + len(moving)), MOST_FINE_SOLVES))
            rows[: len(of_modes)] = of_modes[: len(rows)]
            changes = fine_changes(
                model, model.medium, fine, xi[rows], beat, self.threads, progress, self.maps[beat]
            )
            self.mesh_laws[beat] = self.mesh_laws[beat].measured(changes, xi[rows], moving)

    def named_draws(self, fit: Fit) -> dict[str, Floats]:
        """(chains, draws) of each unknown, in its own unit."""
        model, nuisance = self.model, fit.posterior.nuisance
        values = model.values(fit.xi, model.names).T.reshape(-1, *fit.posterior.draws.shape[:2])
        draws = dict(zip(model.names, values, strict=True))
        for beat, noise in enumerate(self.noise):
            draws[numbered("time_zero", beat)] = nuisance[f"offset.{beat}"]
            if noise.inferred:
                draws[numbered("noise_sd", beat)] = noise.levels(nuisance[f"scale.{beat}"])
            if f"amplitude.{beat}" in nuisance:
                draws[numbered("model_error_sd", beat)] = nuisance[f"amplitude.{beat}"]
        return draws


def _onset_coordinates(model: ActivationModel, beat: int) -> Ints:
    own = [f"{s.name}.{axis}" for s in model.sites if s.patch and s.beat == beat for axis in "uv"]
    return np.array([model.names.index(name) for name in own], np.int32)
