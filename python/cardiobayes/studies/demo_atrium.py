"""A simulated patient with an atrium, from its tissue to electrograms, and two ablation plans."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import ndtr

from .._checks import Floats, Ints
from ..anatomy.mesh import Mesh
from ..forward.cells import from_design
from ..forward.monodomain import Monodomain
from ..mapping.annotation import annotate
from ..mapping.paced_map import PacedMap
from ..mapping.simulated_electrograms import simulated_beats
from .lesions import Lesion
from .reentry import Obstacles
from .simulated_study import WINDOW, paced_nodes, s1s2_times

S1, S2 = 600.0, np.array([380.0, 340, 310, 290, 270, 260, 250, 240, 230, 220])
SITES, LEAD_IN = 30, 40.0  # the recordings start this many ms before the stimulus
LGE_NOISE = 0.6  # in sds of the signal that it obscures


@dataclass(frozen=True)
class AtrialPatient:
    design: Floats  # (nodes, 5): the true speed, tau_in, tau_out, tau_open and duration
    tissue: Monodomain
    fibrosis: Floats  # the probability that a noisy scan gives


def smooth_noise(points: Floats, length: float, count: int, random: np.random.Generator) -> Floats:
    """(count, nodes) fields of unit variance, as sums of plane waves."""
    waves = np.cos(points @ random.normal(0, 1 / length, (3, 100)) + random.uniform(0, 7, 100))
    return random.standard_normal((count, 100)) @ waves.T / np.sqrt(50)


def simulated_patient(mesh: Mesh, seed: int, **options: Any) -> AtrialPatient:
    """Smoothly varying tissue, of which a sixth is fibrotic and slow. `options` go to the model."""
    random = np.random.default_rng(seed)
    signal, noise = smooth_noise(mesh.points, 9.0, 2, random)
    variation = smooth_noise(mesh.points, 18.0, 5, random).T * [0.1, 0.1, 0.1, 0.1, 0.08]
    design = np.array([0.95, 0.12, 9.0, 130.0, 185.0]) * np.exp(variation)
    design[:, 0] *= 1 - 0.45 * ndtr(4 * (signal - 1))
    # The law of the signal given the scan, which is the signal plus noise.
    shrink = 1 / (1 + LGE_NOISE**2)
    fibrosis = ndtr((shrink * (signal + LGE_NOISE * noise) - 1) / np.sqrt(1 - shrink))
    return AtrialPatient(design, Monodomain(mesh, *from_design(design).T, **options), fibrosis)


def measured_study(tissue: Monodomain, pacing: Floats, seed: int, threads: int | None) -> PacedMap:
    """Pace the tissue, record an electrogram at each site for each beat, and annotate those."""
    mesh, random = tissue.mesh, np.random.default_rng(seed)
    sites = random.choice(np.flatnonzero(tissue.conducting), SITES, replace=False)
    times = s1s2_times(tissue, paced_nodes(mesh, pacing), S2, S1, threads=threads)[:, sites].ravel()
    arrived = np.isfinite(times)
    beats = simulated_beats(
        LEAD_IN + np.where(arrived, times, 0), duration=WINDOW + 2 * LEAD_IN, noise=0.05, seed=seed
    )
    marks = annotate(beats.signals - beats.clean * ~arrived[:, None], 1000.0, threads=threads)
    lat = np.where(np.isfinite(marks.lat), marks.lat - LEAD_IN, np.inf).reshape(-1, SITES)
    return PacedMap(pacing, mesh.points[sites], np.r_[S1, S2], lat, marks.sd.reshape(-1, SITES))


def two_plans(mesh: Mesh) -> dict[str, list[Lesion]]:
    """For a surface whose longest rim is the valve's, and whose next four are the veins'.

    The first plan joins the veins in pairs, which leaves them as two obstacles. The second adds
    a line over the roof between those, and one to the valve, so that no obstacle is left.
    """
    valve, *veins = list(Obstacles(mesh).openings.values())[:5]

    def gap(rims: tuple[Ints, Ints]) -> float:
        return float(cdist(mesh.points[rims[0]], mesh.points[rims[1]]).min())

    def line(name: str, first: Ints, second: Ints) -> Lesion:
        distances = cdist(mesh.points[first], mesh.points[second])
        start, end = np.unravel_index(distances.argmin(), distances.shape)
        return Lesion([first[start], second[end]], name=name)

    near = min(combinations(veins, 2), key=gap)
    other = [rim for rim in veins if rim is not near[0] and rim is not near[1]]
    paired = [line("first pair of veins", *near), line("second pair of veins", *other)]
    roof = line("roof", np.concatenate(near), np.concatenate(other))
    isthmus = line("mitral isthmus", np.concatenate(veins), valve)
    return {"veins": paired, "veins, roof and isthmus": [*paired, roof, isthmus]}
