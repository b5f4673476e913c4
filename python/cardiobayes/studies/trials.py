"""Each draw of an atrium under each plan: on threads or a cluster, and resumed after a kill."""

from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from .._blas import serial_blas
from .._checks import Bools
from .._saving import PathLike
from .._threads import thread_pool
from ..anatomy.mesh import Mesh
from ..errors import naming
from ..forward.monodomain import Monodomain
from ..forward.tissue_run import TissueRun
from ..jobs.checkpoint import Arrays, Checkpoint
from ..jobs.digest import digest
from ..jobs.workers import Cluster, workers_of
from .induction import Induction
from .progress import Progress
from .reentry import NONE, Obstacles, Rhythm
from .risk_result import Episode
from .tissue_draws import Draw

FRAMES = 24  # of one cycle

Trial = tuple[Draw, Bools]  # with the cells that a plan ablates
Verdict = tuple[Rhythm, bool]  # with whether any stimulus captured


@dataclass(frozen=True)
class Trials:
    mesh: Mesh
    obstacles: Obstacles
    induction: Induction
    watch: float
    options: dict[str, Any]  # for `Monodomain`

    def run(
        self,
        draws: Sequence[Draw],
        plans: Sequence[Bools],
        threads: int,
        cluster: Cluster | None,
        checkpoint: PathLike | None,
        progress: Progress | None,
    ) -> list[list[Verdict]]:
        """By plan, then by draw. A trial is named by all that is its own, so what was finished
        still serves when plans or draws are added."""
        of_draws = [digest(draw.parameters, draw.scar, draw.points)[:20] for draw in draws]
        of_plans = [digest(cells)[:20] for cells in plans]
        trials = {
            f"{of_draw}-{of_plan}": (draw, cells)
            for of_draw, draw in zip(of_draws, draws, strict=True)
            for of_plan, cells in zip(of_plans, plans, strict=True)
        }
        shared = self.mesh.points, self.mesh.blocks, self.induction.settings, self.watch
        with Checkpoint(checkpoint, "risk", *shared, self.options) as kept:
            found = {name: _stored(kept.finished[name]) for name in trials.keys() & kept.finished}
            names = [name for name in trials if name not in found]
            waiting = [trials[name] for name in names]
            if cluster is None:
                verdicts = self._on_threads(waiting, threads)
            else:
                verdicts = self._on_cluster(waiting, cluster, progress)
            with closing(verdicts):
                for number, (rhythm, captured) in verdicts:
                    found[names[number]] = rhythm, captured
                    kept.add(names[number], {**vars(rhythm), "captured": captured})
                    if progress:
                        progress("Inducing", len(found), len(trials))
        return [[found[f"{draw}-{plan}"] for draw in of_draws] for plan in of_plans]

    def typical_episode(
        self, draws: Sequence[Draw], ablated: Bools, rhythms: list[Rhythm]
    ) -> Episode | None:
        """One more cycle of the first draw that had the commonest sustained rhythm."""
        kinds = [(rhythm.outcome, rhythm.around) for rhythm in rhythms]
        sustained = [kind for kind in dict.fromkeys(kinds) if kind[0] != NONE]
        if not sustained:
            return None
        draw = kinds.index(max(sustained, key=kinds.count))
        rhythm, _, induced = self._induce(draws[draw], ablated)
        assert induced is not None  # the solver is deterministic
        tissue, before = induced
        run = tissue.run([], rhythm.cycle, state=before.state, frame_every=rhythm.cycle / FRAMES)
        start = before.state.time
        times = run.frame_times[:FRAMES] - start
        return Episode(draw, run.activation - start, run.frames[:FRAMES], times)

    def _on_threads(self, trials: list[Trial], threads: int) -> Generator[tuple[int, Verdict]]:
        """Draws end at different times and take their own steps, so none shares a vector."""
        with serial_blas(), thread_pool(threads) as pool:
            yield from enumerate(pool.map(lambda trial: self._verdict(trial, 1), trials))

    def _on_cluster(
        self, trials: list[Trial], cluster: Cluster, progress: Progress | None
    ) -> Generator[tuple[int, Verdict]]:
        if trials:
            with workers_of(cluster) as workers:
                workers.wait(progress)
                yield from workers.each(self._verdict, trials)

    def _verdict(self, trial: Trial, _threads: int) -> Verdict:
        return self._induce(*trial)[:2]

    def _induce(
        self, draw: Draw, ablated: Bools
    ) -> tuple[Rhythm, bool, tuple[Monodomain, TissueRun] | None]:
        """The first sustained rhythm, whether any stimulus captured, and the run that led to it."""
        dead, captured = draw.scar | ablated, False
        with naming(f"draw {draw.number}"):
            mesh = self.mesh if draw.points is None else Mesh(draw.points, self.mesh.blocks)
            tissue = Monodomain(mesh, scar=dead, **draw.parameters | self.options)
        for run, end in filter(None, self.induction.runs(tissue, dead, self.watch)):
            captured, watch = True, (end, end + self.watch)
            rhythm = self.obstacles.rhythm(run.activations, watch, draw.scar, ablated)
            if rhythm.outcome != NONE:
                return rhythm, True, (tissue, run)
        return Rhythm(), captured, None


def _stored(piece: Arrays) -> Verdict:
    outcome, cycle, around = (piece[name].item() for name in ("outcome", "cycle", "around"))
    return Rhythm(outcome, cycle, around, piece["pathway"]), bool(piece["captured"])
