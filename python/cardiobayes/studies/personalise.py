"""From a heart and an activation map to a posterior over conduction speeds and onset."""

import numpy as np

from .. import _checks
from .._archive import PathLike
from .._blas import serial_blas
from .._native import thread_count
from ..inference.sampling import Sampler, check_options
from .case import Case
from .case_file import as_case
from .fields import posterior_fields
from .model import ActivationModel
from .observations import observe
from .prepared import PreparedSurrogate, build_surrogate, reached_nodes
from .progress import Progress, stage
from .refinement import Refinement
from .result import Result
from .summary import summarise


@serial_blas()
def prepare(
    case: Case | PathLike,
    *,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress | None = None,
) -> PreparedSurrogate:
    """Build the surrogate of the prior, for `personalise` to start from. No map is read."""
    model = ActivationModel(as_case(case, maps=False))
    return build_surrogate(model, reached_nodes(model), seed, threads, progress)


@serial_blas()
def personalise(
    case: Case | PathLike,
    *,
    surrogate: PreparedSurrogate | PathLike | None = None,
    refine: bool = True,
    sampler: Sampler = "nuts",
    chains: int = 4,
    draws: int | None = None,
    max_draws: int = 20_000,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Result:
    """Infer a case's speeds and onset. Check `Result.converged` before using the result.

    Parameters
    ----------
    case : a `Case`, or the path of a case file
    surrogate : from `prepare`, or its file; built now by default
    refine : whether to refit the surrogate on solves drawn from the posterior
    sampler, chains, draws, max_draws : as for `run_chains`
    progress : called with a stage's name, its steps done and its steps planned
    """
    seed, threads = _checks.seed(seed), thread_count(threads)
    model = ActivationModel(as_case(case, maps=True))
    check_options(sampler, chains, draws, max_draws, model.dim)
    if surrogate is not None and not isinstance(surrogate, PreparedSurrogate):
        surrogate = PreparedSurrogate.load(surrogate)
    if surrogate is not None:
        surrogate.check_stands_for(model)
    nodes = reached_nodes(model)
    observations = observe(model.heart, model.recording, nodes, seed, threads)
    prepared = surrogate or build_surrogate(model, nodes, seed, threads, progress)

    refinement = Refinement(model, observations, seed, threads, progress)
    first = refinement.start(prepared)
    last = refinement.refine(first) if refine else first
    posterior = refinement.sample(
        last, "Sampling", sampler=sampler, chains=chains, draws=draws, max_draws=max_draws
    )

    xi = last.outward(posterior.draws)
    flat = xi.reshape(-1, model.dim)
    values = dict(zip(model.speed_names, model.speeds(flat).T, strict=True))
    values = {name: values.get(name, flat[:, k]) for k, name in enumerate(model.names)}
    values["time_zero"] = posterior.nuisance["offset"]
    if "scale" in posterior.nuisance:
        values["noise_sd"] = last.noise_sd * posterior.nuisance["scale"]
    samples = {name: column.reshape(xi.shape[:2]) for name, column in values.items()}
    onsets = model.onsets(flat).reshape(*xi.shape[:2], 3)

    fields = posterior_fields(
        model, observations, flat, samples["time_zero"].ravel(), threads, stage(progress, "Mapping")
    )
    error = fields.solved_times - last.surrogate(last.inward(fields.solved_xi), threads)
    surrogate_figures = {
        "prior_rms_error_ms": _rms(first.surrogate.errors),
        "held_out_rms_error_ms": _rms(last.surrogate.errors),
        "posterior_rms_error_ms": _rms(error - error.mean(axis=1, keepdims=True)),
        "rounds": refinement.rounds,
        "refinement_solves": refinement.solves,
        "terms": len(last.surrogate.indices),
        "contains_posterior": not last.confines(posterior),
    }
    noise_sd = float(np.mean(samples.get("noise_sd", last.noise_sd)))
    point_sd = observations.total_sd(noise_sd, "noise_sd" in samples)
    run = {"sampler": sampler, "seed": seed, "surrogate": surrogate_figures}
    summary = summarise(model, observations, samples, onsets, posterior, fields, point_sd, run)
    return Result(summary, samples, onsets, posterior.stats, model, observations, fields, point_sd)


def _rms(values: _checks.Floats | None) -> float:
    assert values is not None
    return float(np.sqrt(np.mean(values**2)))
