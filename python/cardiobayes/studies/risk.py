"""The probability of tachycardia after ablation, over what is unknown about the atrium."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from threading import Event
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _checks
from .._blas import serial_blas
from .._native import thread_count
from ..anatomy.fibres import cell_fibres
from ..anatomy.mesh import Mesh
from ..errors import InputError, naming
from ..forward.monodomain import Monodomain, checked_surface
from ..forward.tissue_run import TissueRun
from ..mapping.shell import Shell
from .induction import Induction, Protocol
from .lesions import Ablation, Plan, ablate
from .progress import Progress
from .reentry import NONE, OUTCOMES, Obstacles, Rhythm
from .risk_result import Episode, PlanRisk, Risk
from .tissue_draws import TissueDraws

MOST_PLANS, MOST_NODES = 50, 500_000
SHORTEST_WATCH, LONGEST_WATCH = 500.0, 60_000.0  # ms
FRAMES = 24  # of one cycle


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
    """
    mesh, threads = _checked_atrium(mesh), thread_count(threads)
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
    trials = _Trials(Obstacles(mesh, sound), drawn, induction, watch, options)

    found: dict[str, list[tuple[Rhythm, bool]]] = {name: [] for name in plans}
    jobs = list(product(range(drawn.count), plans))
    # Draws end at different times and take their own steps, so each has a thread, not a lane.
    with serial_blas(), ThreadPoolExecutor(threads) as pool:
        try:
            results = pool.map(lambda job: trials.induce(job[0], ablations[job[1]])[:2], jobs)
            for done, ((_, name), result) in enumerate(zip(jobs, results, strict=True), 1):
                found[name].append(result)
                if progress is not None:
                    progress("Inducing", done, len(jobs))
        finally:
            trials.abandoned.set()
            pool.shutdown(cancel_futures=True)
    trials.abandoned.clear()

    assessed = {}
    for name, ablation in ablations.items():
        rhythms, captured = map(list, zip(*found[name], strict=True))
        assessed[name] = PlanRisk.of(
            rhythms,
            captured,
            ablation,
            own_costs[name] + np.array([outcome_costs[rhythm.outcome] for rhythm in rhythms]),
            trials.typical_episode(rhythms, ablation),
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


class _Trials:
    def __init__(
        self,
        obstacles: Obstacles,
        drawn: TissueDraws,
        induction: Induction,
        watch: float,
        options: dict[str, Any],
    ) -> None:
        self.obstacles, self.abandoned = obstacles, Event()
        self._drawn, self._induction, self._watch, self._options = drawn, induction, watch, options

    def induce(
        self, draw: int, ablation: Ablation
    ) -> tuple[Rhythm, bool, tuple[Monodomain, TissueRun] | None]:
        """The first sustained rhythm, whether any stimulus captured, and the run that led to it."""
        scar, captured = self._drawn.scar(draw), False
        dead, given = scar | ablation.cells, self._drawn.parameters(draw) | self._options
        with naming(f"draw {draw}"):
            tissue = Monodomain(self._drawn.mesh(draw), scar=dead, **given)
        for run, end in filter(None, self._induction.runs(tissue, dead, self._watch, self._tick)):
            captured, watch = True, (end, end + self._watch)
            rhythm = self.obstacles.rhythm(run.activations, watch, scar, ablation.cells)
            if rhythm.outcome != NONE:
                return rhythm, True, (tissue, run)
        return Rhythm(), captured, None

    def typical_episode(self, rhythms: list[Rhythm], ablation: Ablation) -> Episode | None:
        """One more cycle of the first draw that had the commonest sustained rhythm."""
        kinds = [(rhythm.outcome, rhythm.around) for rhythm in rhythms]
        sustained = [kind for kind in dict.fromkeys(kinds) if kind[0] != NONE]
        if not sustained:
            return None
        draw = kinds.index(max(sustained, key=kinds.count))
        rhythm, _, induced = self.induce(draw, ablation)
        assert induced is not None  # the solver is deterministic
        tissue, before = induced
        run = tissue.run([], rhythm.cycle, state=before.state, frame_every=rhythm.cycle / FRAMES)
        start = before.state.time
        times = run.frame_times[:FRAMES] - start
        return Episode(draw, run.activation - start, run.frames[:FRAMES], times)

    def _tick(self, _share: float) -> None:
        if self.abandoned.is_set():
            raise KeyboardInterrupt


def _checked_atrium(mesh: Mesh) -> Mesh:
    mesh = checked_surface(mesh)
    if any(block.shape[1] != 3 for block in mesh.blocks):
        raise InputError("the mesh has lines; circuits are found on triangles alone, so drop them")
    if mesh.n_points > MOST_NODES:
        raise InputError(
            f"the mesh has {mesh.n_points:,} nodes, and the limit is {MOST_NODES:,}; edges of "
            "1 mm are fine enough"
        )
    return mesh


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
