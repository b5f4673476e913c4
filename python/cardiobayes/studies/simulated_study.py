"""An S1-S2 study carried out on a monodomain model, for the demonstration and for validation."""

import numpy as np
from numpy.typing import ArrayLike

from .._checks import Floats, Ints
from ..anatomy.mesh import Mesh
from ..forward.monodomain import Monodomain
from ..forward.pacing import Stimulus, train

ELECTRODE = 2.5  # mm, the radius that a stimulus excites
WINDOW = 450.0  # ms, in which a beat is looked for


def paced_nodes(mesh: Mesh, position: ArrayLike) -> Ints:
    """Those under an electrode at the node nearest to `position`."""
    centre = mesh.points[np.linalg.norm(mesh.points - np.asarray(position), axis=1).argmin()]
    return np.flatnonzero(np.linalg.norm(mesh.points - centre, axis=1) <= ELECTRODE)


def beat_times(activations: Floats, beat: int, start: float) -> Floats:
    """Each node's upstroke number `beat`, counted from 0, in ms after `start`; inf if none."""
    if beat >= activations.shape[-2]:
        return np.full_like(activations[..., 0, :], np.inf)
    return activations[..., beat, :] - start


def s1s2_times(
    tissue: Monodomain,
    nodes: Ints,
    s2: Floats,
    s1: float = 600.0,
    beats: int = 3,
    threads: int | None = None,
) -> Floats:
    """(1 + levels, nodes): the last beat of the drive, then the beat at each of `s2`."""
    last = s1 * (beats - 1)
    state = tissue.run(train(nodes, [s1] * (beats - 1))[:-1], last, threads=threads).state
    rows = []
    for beat, interval in [(0, 0.0), *((1, interval) for interval in s2)]:
        stimuli = [Stimulus(nodes, start) for start in {last, last + interval}]
        run = tissue.run(stimuli, interval + WINDOW, state=state, threads=threads)
        rows.append(beat_times(run.activations, beat, last + interval))
    return np.array(rows)
