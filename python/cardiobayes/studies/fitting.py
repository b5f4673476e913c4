"""A case's likelihood, and sampling under it with any stand-in for the solver."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._checks import Floats, Ints
from ..inference.hierarchical import Group, Hierarchical
from ..inference.sampling import Posterior, run_chains
from ..inference.simulator import Simulator
from ..inference.surrogate import Surrogate
from .model import ActivationModel
from .model_error import AMPLITUDE, FINE_SOLVES, MeshError, SmoothField, measure_mesh_error
from .noise import Noise
from .observations import Observations, observe
from .onsets import numbered
from .prepared import finite_times, reached_nodes
from .progress import Progress, stage

JUDGING_DRAWS = 200


def evenly(count: int, most: int) -> Ints:
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


@dataclass(frozen=True)
class StandIn:
    """The times at all maps' points, over a box within the prior's, in its own coordinates."""

    times: Surrogate | Simulator
    centre: Floats | float = 0.0
    half_width: Floats | float = 1.0

    @property
    def errors(self) -> Floats:
        """(runs, points) on runs that it was not fitted to."""
        errors = self.times.errors if isinstance(self.times, Surrogate) else None
        return np.empty((0, self.times.outputs)) if errors is None else errors

    def outward(self, local: Floats) -> Floats:
        return np.clip(self.centre + self.half_width * local, -1, 1)

    def inward(self, xi: Floats) -> Floats:
        return (xi - self.centre) / self.half_width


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
        self.mesh_errors = [MeshError.none(model) for _ in self.maps]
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
            self.maps, self.noise, self.mesh_errors, self._patterns, strict=True
        ):
            rows, last = points.interpolate(mesh.rows), first + len(points.lat)
            if errors is not None and len(errors):
                rows = np.vstack([rows, errors[:, first:last] / np.sqrt(len(errors))])
            observed, first = points.lat - points.interpolate(mesh.mean), last
            sizes = noise.scale, AMPLITUDE
            groups.append(Group(observed, noise.sd, rows, patterns, *sizes, 1 - noise.outlier))
        return Hierarchical(groups)

    def sample(self, stand_in: StandIn, name: str, **options: Any) -> Fit:
        likelihood = self.likelihood(stand_in.errors)
        posterior = run_chains(
            stand_in.times,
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

    def learn_noise(self, fit: Fit) -> None:
        if not self.learns_noise:
            return
        xi = fit.xi
        rows = evenly(len(xi), JUDGING_DRAWS)
        times = fit.stand_in.times(fit.stand_in.inward(xi[rows]), self.threads)
        errors = fit.stand_in.errors
        doubt = np.sum(errors**2, axis=0) / max(len(errors), 1)
        for beat, (group, part) in enumerate(fit.likelihood.each()):
            residuals = group.coordinates(group.observed - times[:, part])
            latents = group.latents(residuals, *fit.sizes(beat, rows), self.rng)
            correction = self.maps[beat].lat - group.observed
            fitted = times[:, part] + group.added(latents) + correction
            self.noise[beat] = self.noise[beat].learnt(fitted, doubt[part])

    def measure_mesh_error(self, fit: Fit) -> None:
        if not self.model.case.errors.mesh:
            return
        xi, progress = fit.xi, stage(self.progress, "Measuring the mesh's error")
        chosen, beats = xi[evenly(len(xi), FINE_SOLVES)], range(len(self.maps))
        self.mesh_errors = measure_mesh_error(self.model, chosen, beats, self.threads, progress)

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
