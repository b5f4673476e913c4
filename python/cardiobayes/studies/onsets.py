"""The onsets of a case's beats, and their modes among draws."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _checks
from .._checks import Bools, Floats, Ints
from ..anatomy.patch import SurfacePatch
from ..errors import InputError, naming
from .case import OnsetRegion, PacingSite, Recording
from .heart import Heart
from .laws import DELAY, Law, law_of

MOST_MAPS, MOST_ONSETS = 16, 32
UNKNOWN_DELAY = (-40.0, 40.0)  # ms
MODE_GAP = 3.0  # mm; draws with no others between them over this far are in two modes
LEAST_MODE = 0.01  # of the draws
VALLEY = 3.0  # peaks of density this many times above the pass between them are two modes
CHANCE = 10  # further draws, which keeps noise in a sparse tail from making a peak
NEIGHBOURS = 50  # of a typical draw, within the radius over which density is counted


@dataclass(frozen=True)
class Site:
    name: str
    beat: int  # the number of its map
    given: OnsetRegion | PacingSite
    patch: SurfacePatch | None
    delay: Law


def numbered(name: str, index: int) -> str:
    """The first of several things has the plain name; the next is name_2."""
    return f"{name}_{index + 1}" if index else name


def sites_of(heart: Heart, recordings: Sequence[Recording]) -> list[Site]:
    if not isinstance(recordings, Sequence) or not all(
        isinstance(r, Recording) for r in recordings
    ):
        raise InputError("the case's maps must be a list of cb.Recording")
    if not 0 < len(recordings) <= MOST_MAPS:
        raise InputError(f"the case has {len(recordings)} maps; give 1 to {MOST_MAPS}")
    listed = [(beat, *pair) for beat, r in enumerate(recordings) for pair in enumerate(_listed(r))]
    if len(listed) > MOST_ONSETS:
        raise InputError(f"the case has {len(listed)} onsets; give at most {MOST_ONSETS}")
    sites = []
    for index, (beat, rank, given) in enumerate(listed):
        name, patch = numbered("onset", index), None
        if isinstance(given, OnsetRegion):
            triangles = heart.surface(given.surface, f"the {name}")
            with naming(f"the {name}'s region"):
                patch = SurfacePatch(heart.points, triangles, given.centre, given.radius)
        else:
            _checks.finite(f"the {name}'s position", given.position, (3,))
        usual = UNKNOWN_DELAY if rank else 0.0
        delay = law_of(f"the delay of {name}", usual if given.delay is None else given.delay, DELAY)
        if not rank and (delay.low or delay.high):
            raise InputError(
                f"{name} is its map's first, from which delays are measured; remove its delay"
            )
        sites.append(Site(name, beat, given, patch, delay))
    return sites


def _listed(recording: Recording) -> list[OnsetRegion | PacingSite]:
    onset: Any = recording.onset
    several = isinstance(onset, list | tuple | np.ndarray) and np.iterable(onset)
    if not (several and len(onset) and not np.isscalar(onset[0])):
        onset = [onset]
    return [o if isinstance(o, OnsetRegion | PacingSite) else PacingSite(o) for o in onset]


def mode_labels(positions: Floats) -> Ints:
    """Each draw's cluster, numbered from the heaviest. Stray draws join the nearest cluster."""
    from scipy.spatial import KDTree
    from scipy.spatial.distance import cdist

    thinned = positions[:: 1 + len(positions) // 1000]
    gaps = cdist(thinned, thinned)
    # A few draws on their way between two modes must not join them, nor a wide cloud fall apart.
    crowding, wider = np.sort(gaps, axis=1)[:, np.minimum([5, NEIGHBOURS], len(gaps) - 1)].T
    reach = max(MODE_GAP, 2 * np.median(crowding))
    core = np.flatnonzero(crowding < reach)
    density = np.sum(gaps <= np.median(wider), axis=1)
    core = core[np.argsort(-density[core], kind="stable")]
    labels = _peaks(gaps[np.ix_(core, core)] < reach, density[core])
    sizes = np.bincount(labels)
    solid = sizes[labels] >= min(LEAST_MODE * len(thinned), sizes.max())
    labels = labels[solid][KDTree(thinned[core[solid]]).query(positions)[1]]
    return np.argsort(np.argsort(-np.bincount(labels), kind="stable"))[labels]


def _peaks(adjacent: Bools, density: Ints) -> Ints:
    """Each point's peak, for points in falling order of density.

    A point joins its densest neighbour. Where it touches several peaks it is their pass, and those
    that hardly rise above it merge into the highest.
    """
    peak = np.arange(len(density))
    for point in range(1, len(peak)):
        touched = peak[:point][adjacent[point, :point]]
        if len(touched):
            peak[point] = touched[0]
            met = np.unique(touched)
            for lower in met[1:][density[met[1:]] < VALLEY * density[point] + CHANCE]:
                peak[peak == lower] = met[0]
    return peak


def onset_modes(positions: Floats) -> list[dict[str, Any]]:
    """Heaviest first."""
    labels = mode_labels(positions)
    return [
        {
            "position": cluster.mean(axis=0).tolist(),
            "weight": len(cluster) / len(positions),
            "spread_mm": float(np.sqrt(cluster.var(axis=0).sum())),
        }
        for cluster in (positions[labels == k] for k in range(labels.max() + 1))
    ]


def joint_modes(positions: Floats) -> Ints:
    """Labels of (draws, onsets, 3), from the heaviest, that differ where any onset's mode does."""
    each = np.column_stack([mode_labels(onset) for onset in positions.swapaxes(0, 1)])
    _, labels, sizes = np.unique(each, axis=0, return_inverse=True, return_counts=True)
    return np.argsort(np.argsort(-sizes, kind="stable"))[labels.ravel()]
