"""Attempts to start re-entry in one tissue."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from .._checks import Bools, Floats
from ..anatomy.edge_graph import node_pieces
from ..anatomy.mesh import Mesh
from ..anatomy.simplices import unit
from ..errors import InputError
from ..forward import pacing
from ..forward.monodomain import Monodomain
from ..forward.pacing import Stimulus
from ..forward.tissue_run import TissueRun
from .lesions import nearest_nodes

Protocol = Literal["cross-field", "burst"] | Sequence[Stimulus] | Sequence[Sequence[Stimulus]]

ELECTRODE = 3.0  # mm, the radius that is paced
FIRST_BEAT = 2000.0  # ms allowed for one beat to come and go; tissue at rest costs nothing
BRANCH_EVERY = 100.0  # ms between the states of that beat from which an attempt may go on
BURST_BEATS, BURST_CYCLES = 8, (1.2, 0.7)  # as multiples of the first beat's duration
MOST_ATTEMPTS = 100


class Induction:
    """The attempts that are made in every draw. The named protocols are timed by a first beat in
    the draw itself, as an operator times them by the patient."""

    def __init__(
        self, mesh: Mesh, sound: Bools, protocol: Protocol, sites: ArrayLike | None
    ) -> None:
        """`sound` is false for stray cells, which must not sway the choice of sites."""
        self._mesh, self._fixed = mesh, None
        nodes = np.unique(mesh.cells[sound])
        used = mesh.points[nodes]
        self._centred = mesh.points - used.mean(axis=0)
        spreads, axes = np.linalg.eigh(np.cov(used.T))
        # Each axis points where its largest component does, whatever the eigensolver chose.
        axes = axes.T[::-1] * np.sign(
            axes.T[::-1][range(3), np.abs(axes).argmax(axis=0)[::-1], None]
        )
        self._axes = axes[spreads[::-1] > 0.01 * spreads[1]]
        if isinstance(protocol, str):
            if protocol not in ("cross-field", "burst"):
                raise InputError(
                    f"protocol is {protocol!r}; choose 'cross-field' or 'burst', or give stimuli"
                )
            self.name: str = protocol
            ends = nodes[(used @ self._axes.T).argmax(axis=0)]
            self.sites = ends if sites is None else nearest_nodes(mesh, "sites", sites)
            self.attempts = len(self.sites)
        else:
            if sites is not None:
                raise InputError("the stimuli say where to pace; leave out sites")
            nested = isinstance(protocol, list | tuple) and any(
                isinstance(attempt, list | tuple) for attempt in protocol
            )
            given: Sequence = protocol if nested else [protocol]
            self._fixed = [pacing.checked_stimuli(attempt, mesh.n_points) for attempt in given]
            self.name, self.sites, self.attempts = "given stimuli", np.empty(0, int), len(given)
        if self.attempts > MOST_ATTEMPTS:
            raise InputError(f"there are {self.attempts} attempts; give at most {MOST_ATTEMPTS}")

    @property
    def settings(self) -> tuple[object, ...]:
        """All that decides the attempts on a given mesh."""
        return self.name, self.sites, self._fixed

    def runs(
        self, tissue: Monodomain, dead: Bools, watch: float
    ) -> Iterator[tuple[TissueRun, float] | None]:
        """Each attempt's run, with the time at which its pacing ended; None if nothing captured."""
        run = partial(tissue.run, threads=1)
        given = ((stimuli, None) for stimuli in self._fixed or ())
        for stimuli, first in self._timed(dead, run) if self._fixed is None else given:
            end = max((s.start + s.duration for s in stimuli), default=0.0)
            result = (
                _branch(run, first, stimuli, end + watch) if first else run(stimuli, end + watch)
            )
            yield (result, end) if np.isfinite(result.activation).any() else None

    def _timed(
        self, dead: Bools, run: Callable[..., TissueRun]
    ) -> Iterator[tuple[list[Stimulus], TissueRun | None]]:
        """Each attempt, and the run of its first stimulus alone."""
        # Only the largest piece is paced: what an isolated vein does is no tachycardia.
        piece = node_pieces(self._mesh.n_points, self._mesh.cells[~dead])
        body = np.flatnonzero(piece == np.bincount(piece[piece >= 0], minlength=1).argmax())
        points = self._centred[body]
        for site in self._centred[self.sites] if len(body) else ():
            centre = points[np.linalg.norm(points - site, axis=1).argmin()]
            distance = np.linalg.norm(points - centre, axis=1)
            paced = body[distance <= max(ELECTRODE, np.sort(distance)[:7][-1])]
            first = run([Stimulus(paced)], FIRST_BEAT, state_every=BRANCH_EVERY)
            ended = np.isfinite(first.repolarisation)
            if ended.sum() <= 2 * len(paced):
                yield [], None
            elif self.name == "burst":
                slow, fast = np.median(first.durations[0, ended]) * np.array(BURST_CYCLES)
                yield pacing.burst(paced, slow, BURST_BEATS, final=fast), first
            else:
                # When half of the tissue has recovered, shock one side of a plane through the site.
                side = (points - centre) @ self._across(centre) >= 0
                delay = float(np.median(first.repolarisation[ended]))
                yield pacing.cross_field(paced, body[side], delay), first

    def _across(self, site: Floats) -> Floats:
        """A direction square to that of the site, near the principal axis after the site's own."""
        outwards = unit(site)
        axis = self._axes[(np.abs(self._axes @ outwards).argmax() + 1) % len(self._axes)]
        return axis - outwards * (axis @ outwards)


def _branch(
    run: Callable[..., TissueRun], first: TissueRun, stimuli: list[Stimulus], finish: float
) -> TissueRun:
    """The upstrokes and the last state of `run(stimuli, finish)`, without solving again what it
    shares with `first`. It has the repolarisations of the later upstrokes alone."""
    state = [state for state in first.states if state.time <= stimuli[1].start][-1]
    rest = run(stimuli, finish - state.time, state=state)
    shared = np.where(first.activations <= state.time, first.activations, np.inf)
    return replace(rest, activations=np.sort(np.vstack([shared, rest.activations]), axis=0))
