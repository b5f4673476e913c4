"""The probability of tachycardia after ablation, over what is unknown about the atrium."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _checks
from .._native import thread_count
from .._saving import PathLike
from ..anatomy.fibres import cell_fibres
from ..anatomy.mesh import Mesh
from ..errors import InputError, naming
from ..forward.monodomain import triangle_surface
from ..jobs.workers import Cluster
from ..mapping.shell import Shell
from .induction import Induction, Protocol
from .lesions import Plan, ablate
from .progress import Progress
from .reentry import NONE, OUTCOMES, Obstacles
from .risk_result import PlanRisk, Risk
from .tissue_draws import TissueDraws
from .trials import Trials

MOST_PLANS, MOST_NODES = 50, 500_000
SHORTEST_WATCH, LONGEST_WATCH = 500.0, 60_000.0  # ms


def risk(
    mesh: Mesh,
    tissue: Any,
    plans: Mapping[str, Plan],
    *,
    draws: int | None = None,
    scar: ArrayLike | None = None,
    fibrosis: ArrayLike | None = None,
    shapes: Any = None,
    protocol: Protocol = "cross-field",
    sites: ArrayLike | None = None,
    watch: float = 2000.0,
    costs: Mapping[str, float] | None = None,
    plan_costs: Mapping[str, float] | None = None,
    fibres: str | ArrayLike | None = None,
    ratio: ArrayLike | None = None,
    v_gate: float | None = None,
    seed: int = 0,
    threads: int | None = None,
    cluster: Cluster | None = None,
    checkpoint: PathLike | None = None,
    progress: Progress | None = None,
) -> Risk:
    """Apply each plan to the same draws of the atrium, try to induce, and classify what follows.

    Parameters
    ----------
    mesh : a surface of triangles
    tissue : a dict of `Monodomain`'s five parameters, each (draws, nodes), (draws, 1), (nodes,)
        or one number, and perhaps "scar" and "shapes"; or an object whose
        ``sample(count, seed)`` gives such a dict, as a calibrated twin's does. Its own `scar`,
        `fibres` and `ratio` are used if it has them.
    plans : by name, a list of `Lesion`s and of masks per cell or node, which may be empty
    draws : by default all that the arrays hold, or else 100
    scar : true for each cell or node that does not conduct, perhaps with a row per draw
    fibrosis : (nodes,) the probability of not conducting, from which patches are drawn
    shapes : (draws, nodes, 3), or an object that samples them, such as a shape posterior
    protocol : "cross-field" or "burst", tried at each site until one attempt succeeds; or a list
        of `Stimulus`, or a list of such attempts
    sites : (n, 3) positions or (n,) nodes; by default an end of each principal axis
    watch : activity is sustained if it lasts this many ms after the last stimulus
    costs : of the outcomes "none", "macro", "functional" and "fibrillation"; 0, 1, 1, 1 by default
    plan_costs : of carrying out each plan, in the same unit; 0 by default
    fibres, ratio, v_gate : as for `Monodomain`
    cluster : shares the draws, with the same result; as for `cohort`
    checkpoint : a folder that keeps the finished draws, so that the same call resumes after a kill
    """
    mesh, threads = triangle_surface(mesh, MOST_NODES), thread_count(threads)
    if not isinstance(plans, Mapping) or not 0 < len(plans) <= MOST_PLANS:
        raise InputError(f"plans must be a dict of 1 to {MOST_PLANS} names and lists of lesions")
    for name in plans:
        if not isinstance(name, str) or not name.strip() or not name.isprintable():
            raise InputError(f"a plan is named {name!r}; name it with printable text")
    watch = float(_checks.finite("watch", watch, ()))
    if not SHORTEST_WATCH <= watch <= LONGEST_WATCH:
        raise InputError(f"watch is {watch:g}; give {SHORTEST_WATCH:g} to {LONGEST_WATCH:g} ms")
    outcome_costs = _costs("costs", costs, {name: float(name != NONE) for name in OUTCOMES})
    own_costs = _costs("plan_costs", plan_costs, dict.fromkeys(plans, 0.0))
    own = getattr(tissue, "surface", mesh)
    if own.points.shape != mesh.points.shape or not np.allclose(own.points, mesh.points, atol=1e-3):
        raise InputError("the twin was calibrated on other nodes; give twin.surface as the mesh")
    shell, sound = Shell(mesh), np.zeros(mesh.n_cells, bool)
    shell.check_joined()
    sound[shell.cells] = True
    induction = Induction(mesh, sound, protocol, sites)
    drawn = TissueDraws(mesh, tissue, draws, _checks.seed(seed), scar, fibrosis, shapes)
    ablations, certain = {}, drawn.certain_scar()
    for name, plan in plans.items():
        with naming(f"plan {name!r}"):
            ablations[name] = ablate(mesh, plan, certain)
    fibres = getattr(tissue, "fibres", None) if fibres is None else fibres
    ratio = getattr(tissue, "ratio", None) if ratio is None else ratio
    directions = None if fibres is None else cell_fibres(mesh, fibres)
    given = {"fibres": directions, "ratio": ratio, "v_gate": v_gate}
    options = {name: value for name, value in given.items() if value is not None}
    trials = Trials(mesh, Obstacles(mesh, sound), induction, watch, options)
    each, ablated = [drawn[k] for k in range(drawn.count)], [a.cells for a in ablations.values()]
    found = trials.run(each, ablated, threads, cluster, checkpoint, progress)

    assessed = {}
    for (name, ablation), verdicts in zip(ablations.items(), found, strict=True):
        rhythms, captured = map(list, zip(*verdicts, strict=True))
        assessed[name] = PlanRisk.of(
            rhythms,
            captured,
            ablation,
            own_costs[name] + np.array([outcome_costs[rhythm.outcome] for rhythm in rhythms]),
            trials.typical_episode(each, ablation.cells, rhythms),
            mesh.n_points,
        )
    settings = {
        "draws": drawn.count,
        "seed": seed,
        "protocol": induction.name,
        "attempts": induction.attempts,
        "sites": mesh.points[induction.sites].tolist(),
        "watch_ms": watch,
        "costs": outcome_costs,
        "plan_costs": own_costs,
        "openings": {
            name: mesh.points[rim].mean(axis=0).tolist()
            for name, rim in trials.obstacles.openings.items()
        },
    }
    return Risk(mesh, assessed, settings)


def _costs(
    name: str, given: Mapping[str, float] | None, defaults: dict[str, float]
) -> dict[str, float]:
    if given is None:
        return defaults
    if not isinstance(given, Mapping) or given.keys() - defaults.keys():
        raise InputError(f"{name} is {given!r}; give a dict with keys from {list(defaults)}")
    # A default of 1 beside costs in pounds would make that outcome as good as free.
    if missing := [key for key, value in defaults.items() if value and key not in given]:
        raise InputError(f"{name} lacks {', '.join(missing)}; give a cost for each")
    return defaults | {
        key: float(_checks.finite(f"{name}[{key!r}]", cost, ())) for key, cost in given.items()
    }
