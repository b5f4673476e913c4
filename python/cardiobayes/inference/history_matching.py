"""History matching in waves (Craig et al. 1997).

Parameters are implausible if, for some output and some wave's emulator,
|y - mean| / √(emulator's variance + noise² + discrepancy²) exceeds a cut-off. What is left may be
a tiny part of the prior, so particles reach it through a sequence of falling cut-offs.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from .. import _checks
from .._checks import Bools, Floats, Ints
from ..errors import InputError
from .calibrator import Calibration, Calibrator, Evidence, resampled
from .emulator import Emulator, fewest_runs
from .lookup_table import BatchSimulator, LookupTable, checked_table, simulated

PARTICLES, KEPT, MOVES, MOST_LEVELS = 1000, 0.2, 8, 60
MOST_RUNS = 2000  # of a wave, whose cost grows as the cube
FALSE_REJECTION = 0.01

Measure = Callable[[Floats], Floats]  # from scores to implausibility


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PlausibleSet(Calibration):
    """Draws from the prior within what was not ruled out. That is a set, not a posterior."""

    measure: Measure
    cutoff: float

    def implausibility(self, values: ArrayLike) -> Floats:
        """The greatest over outputs and waves, for (points, parameters)."""
        return self.measure(self.parameters.scores(values))

    def contains(self, values: ArrayLike) -> Bools:
        return self.implausibility(values) <= self.cutoff


class HistoryMatching(Calibrator):
    """Rules parameters out with Gaussian-process emulators. The first wave's are fitted now.

    Parameters
    ----------
    simulator : makes the runs of later waves. Without it they use the table's plausible runs.
    waves : at most this many; they stop once the emulators are surer than the measurements
    runs : for each wave; by default 30 for each parameter, from 100 to 600
    cutoff : by default 3, or more if so many outputs would reject the truth over 1% of the time
    """

    def __init__(
        self,
        table: LookupTable,
        simulator: BatchSimulator | None = None,
        *,
        waves: int = 4,
        runs: int | None = None,
        cutoff: float | None = None,
    ) -> None:
        self.table, self.simulator = checked_table(table), simulator
        self.parameters, self.reach = table.parameters, table.reach
        self.waves, dim = _checks.whole("waves", waves, 1, 20), len(self.parameters)
        runs = min(max(30 * dim, 100), 600) if runs is None else runs
        self.runs = _checks.whole("runs", runs, fewest_runs(dim), MOST_RUNS)
        self.cutoff = None if cutoff is None else float(_checks.positive("cutoff", cutoff, ()))
        if len(table) < fewest_runs(dim):
            raise InputError(f"the table has {len(table)} runs; build {fewest_runs(dim)} or more")
        first = np.random.default_rng(0).permutation(len(table))[: self.runs]  # it may be sorted
        self._first = Emulator(self.parameters.box(table.scores[first]), table.outputs[first])

    def _infer(self, data: Evidence, draws: int, random: np.random.Generator) -> PlausibleSet:
        cutoff = self.cutoff or max(3.0, -ndtri(FALSE_REJECTION / 2 / len(data.columns)))
        waves: list[tuple[Emulator, Ints | slice]] = [(self._first, data.columns)]

        def measure(scores: Floats) -> Floats:
            box, worst = self.parameters.box(scores), np.zeros(len(scores))
            for first in range(0, len(box), 4096):
                rows = slice(first, first + 4096)
                for emulator, columns in waves:
                    mean, variance = (part[:, columns] for part in emulator(box[rows]))
                    gaps = np.abs(mean - data.values) / np.sqrt(variance + data.sd**2)
                    worst[rows] = np.maximum(worst[rows], gaps.max(axis=1))
            return worst

        particles, share = random.standard_normal((PARTICLES, len(self.parameters))), 1.0
        while True:
            particles, left = _descend(particles, measure, cutoff, random)
            share *= left
            emulator, columns = waves[-1]
            variance = emulator(self.parameters.box(particles))[1][:, columns]
            doubt = float(np.max(np.median(variance, axis=0) / data.sd**2) ** 0.5)
            if len(waves) == self.waves or doubt < 0.3:
                break
            scores, outputs = self._plausible_runs(particles, measure, cutoff)
            if len(scores) < 2 * fewest_runs(len(self.parameters)) and not self.simulator:
                break
            refitted = Emulator(self.parameters.box(scores), outputs[:, data.columns])
            waves.append((refitted, slice(None)))

        if draws > PARTICLES:
            particles = _moved(particles, draws, measure, cutoff, random)[0]
        diagnostics = {"waves": len(waves), "share_of_prior": share, "emulator_sd": doubt}
        advice = "allow more waves or runs" if self.simulator else "give the simulator for waves"
        vague = (
            f"the emulators' sd is {doubt:.1f} times the data's, so the set is wide; {advice}",
        )
        return PlausibleSet(
            self.parameters,
            particles[:draws],
            diagnostics,
            vague if doubt > 1 else (),
            measure=measure,
            cutoff=cutoff,
        )

    def _plausible_runs(
        self, particles: Floats, measure: Measure, cutoff: float
    ) -> tuple[Floats, Floats]:
        if self.simulator:
            values = self.parameters.values(scores := particles[: self.runs])
            return scores, simulated(self.simulator, values, self.reach.shape[1])
        worst = measure(self.table.scores)
        rows = np.flatnonzero(worst <= cutoff)
        rows = rows[:: max(1, len(rows) // self.runs)][: self.runs]
        return self.table.scores[rows], self.table.outputs[rows]


def _descend(
    particles: Floats, measure: Measure, cutoff: float, random: np.random.Generator
) -> tuple[Floats, float]:
    """Particles within the cut-off, and the share of their former region that this leaves."""
    worst, share, previous = measure(particles), 1.0, np.inf
    for _ in range(MOST_LEVELS):
        level = max(cutoff, float(np.quantile(worst, KEPT)))
        if level > cutoff and previous - level < 0.01 * (level - cutoff):
            break
        kept, previous = worst <= level, level
        share *= float(kept.mean())
        particles, worst = _moved(particles[kept], PARTICLES, measure, level, random)
        if level == cutoff:
            return particles, share
    raise InputError(
        f"all parameters are ruled out: the least implausibility is {worst.min():.1f} and the "
        f"cut-off {cutoff:.1f}. The simulator cannot match these data; check their units, widen "
        "the ranges or raise discrepancy_sd"
    )


def _moved(
    survivors: Floats, count: int, measure: Measure, level: float, random: np.random.Generator
) -> tuple[Floats, Floats]:
    """Copies, spread by Metropolis steps that keep the prior within the level."""
    rows = resampled(np.ones(len(survivors)), count, random)
    particles, worst, step = survivors[rows], measure(survivors)[rows], 0.5
    for _ in range(MOVES):
        # Differences of survivors have the set's own shape.
        one, other = survivors[random.integers(len(survivors), size=(2, count))]
        trial = particles + step * (one - other)
        rise = np.sum(trial**2 - particles**2, axis=1) / 2
        tried = np.flatnonzero(random.exponential(size=count) > rise)
        found = measure(trial[tried])
        taken = tried[found <= level]
        particles[taken], worst[taken] = trial[taken], found[found <= level]
        step *= np.exp(2 * (len(taken) / count - 0.35))
    return particles, worst
