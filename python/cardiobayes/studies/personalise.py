"""From a heart and an activation map to a posterior over conduction speeds and onset."""

from .. import _checks
from .._archive import PathLike
from .._blas import serial_blas
from .._native import thread_count
from ..errors import InputError
from ..inference.sampling import Sampler, check_options
from ..jobs.workers import Cluster
from .case import Case
from .case_file import as_case
from .ensemble import solve_ensemble
from .exact import solver_stand_in
from .fields import posterior_fields
from .fitting import Fitting
from .model import ActivationModel
from .prepared import PreparedSurrogate, build_surrogate, check_unknowns, reached_nodes
from .progress import Progress, stage
from .refinement import MOST_ROUNDS, Refinement
from .result import Result
from .spread_solves import solving_on
from .summary import summarise, surrogate_problems

RETRIES = 2  # further refinements, if the long chains find where the surrogate is poor


@serial_blas()
def prepare(
    case: Case | PathLike,
    *,
    seed: int = 0,
    threads: int | None = None,
    cluster: Cluster | None = None,
    progress: Progress | None = None,
) -> PreparedSurrogate:
    """Build the surrogate of the prior, for `personalise` to start from. No map is read."""
    model = ActivationModel(as_case(case, maps=False))
    with solving_on(cluster, model, progress):
        return build_surrogate(model, reached_nodes(model), seed, threads, progress)


@serial_blas()
def personalise(
    case: Case | PathLike,
    *,
    surrogate: PreparedSurrogate | PathLike | None = None,
    refine: bool = True,
    exact: bool = False,
    sampler: Sampler = "nuts",
    chains: int = 4,
    draws: int | None = None,
    max_draws: int = 20_000,
    seed: int = 0,
    threads: int | None = None,
    cluster: Cluster | None = None,
    progress: Progress | None = None,
) -> Result:
    """Infer a case's speeds and onset. Check `Result.converged` before using the result.

    Parameters
    ----------
    case : a `Case`, or the path of a case file
    surrogate : from `prepare`, or its file; built now by default
    refine : whether to refit the surrogate on solves drawn from the posterior
    exact : sample the solver itself, with no surrogate. It takes about a hundred times the solves.
    sampler, chains, draws, max_draws : as for `run_chains`
    cluster : shares the batches of solves, with the same result; as for `cohort`
    progress : called with a stage's name, its steps done and its steps planned
    """
    seed, threads = _checks.seed(seed), thread_count(threads)
    model = ActivationModel(as_case(case, maps=True))
    check_unknowns(model)
    check_options(sampler, chains, draws, max_draws, model.dim)
    if exact and (surrogate is not None or not refine):
        raise InputError("exact sampling has no surrogate to load or refine; leave one option out")
    if surrogate is not None and not isinstance(surrogate, PreparedSurrogate):
        surrogate = PreparedSurrogate.load(surrogate)
    if surrogate is not None:
        surrogate.check_stands_for(model)
    with solving_on(cluster, model, progress):
        sampling = sampler, chains, draws, max_draws
        return _inferred(model, surrogate, refine, exact, *sampling, seed, threads, progress)


def _inferred(
    model: ActivationModel,
    surrogate: PreparedSurrogate | None,
    refine: bool,
    exact: bool,
    sampler: Sampler,
    chains: int,
    draws: int | None,
    max_draws: int,
    seed: int,
    threads: int,
    progress: Progress | None,
) -> Result:
    fitting, refinement = Fitting(model, seed, threads, progress), None
    if exact:
        stand_in = solver_stand_in(fitting)
    else:
        prepared = surrogate or build_surrogate(model, fitting.reached, seed, threads, progress)
        refinement = Refinement(fitting, prepared.at(fitting.maps))
        stand_in = refinement.refined() if refine else refinement.unrefined()

    for retries in range(RETRIES, -1, -1):
        fit = fitting.sample(
            stand_in, "Sampling", sampler=sampler, chains=chains, draws=draws, max_draws=max_draws
        )
        ensemble, times = solve_ensemble(fitting, fit, stage(progress, "Mapping"))
        fidelity = refinement.fidelity(fit, ensemble) if refinement else None
        if not (refinement and 0 < refinement.rounds < MOST_ROUNDS and retries):
            break
        if not surrogate_problems(fidelity, ensemble):
            break
        stand_in = refinement.refined(fit)

    samples, xi = fitting.named_draws(fit), fit.xi
    onsets = model.onsets(xi).reshape(chains, -1, len(model.sites), 3)
    summary = summarise(fitting, fit, fidelity, ensemble, samples, onsets, sampler, seed)
    fields = posterior_fields(model, xi, times)
    return Result(
        summary, samples, onsets, fit.posterior.stats, model, fitting.maps, fields, ensemble
    )
