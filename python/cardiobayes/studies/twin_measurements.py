"""Places an S1-S2 study on a shell."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import vstack

from ..errors import InputError, naming
from ..mapping.local_evidence import Local, capture_brackets, joined
from ..mapping.paced_map import PacedMap
from ..mapping.paced_waves import Paced, PacedWaves
from ..mapping.shell import Shell
from . import placing

MOST_TIMES, MOST_SITES, MOST_MAPS = 1500, 300, 16


@dataclass(frozen=True)
class Study:
    maps: list[Paced]
    local: Local
    dropped: dict[str, int]
    warnings: list[str]


def checked_maps(given: PacedMap | Sequence[PacedMap], s1: float) -> list[PacedMap]:
    maps = list(given) if isinstance(given, list | tuple) else [given]
    if not maps or not all(isinstance(each, PacedMap) for each in maps):
        raise InputError("give the measurements as a cb.PacedMap, or one for each pacing site")
    checked = [each for each in maps if isinstance(each, PacedMap)]
    for noun, count, most in (
        ("pacing sites", len(checked), MOST_MAPS),
        ("sites", sum(len(each.positions) for each in checked), MOST_SITES),
        ("times", sum(np.isfinite(each.lat).sum() for each in checked), MOST_TIMES),
    ):
        if count > most:
            raise InputError(f"there are {count:,} {noun}; thin them to the limit of {most:,}")
    if (longest := max(each.s2.max() for each in checked)) > s1:
        raise InputError(
            f"an interval of {longest:g} ms is longer than s1, {s1:g} ms; give the drive's cycle "
            "length as s1"
        )
    return checked


def placed_study(
    shell: Shell, waves: PacedWaves, maps: list[PacedMap], position_sd: float, max_distance: float
) -> Study:
    placed, parts, warnings, dropped = [], [], [], Counter[str]()
    for number, given in enumerate(maps, 1):
        with naming(f"map {number}" if maps[1:] else "the map"):
            landed = shell.project(given.pacing[None], threads=1)
            if landed.distance[0] > max_distance:
                raise InputError(
                    f"the pacing site is {landed.distance[0]:.1f} mm from the surface; check "
                    "its unit and frame"
                )
            pacing, order = landed.position[0], np.argsort(-given.s2)
            lat = given.lat[order]
            first = lat[np.isfinite(lat).argmax(axis=0), range(lat.shape[1])]
            found = placing.place(
                shell, placing.Measured(given.positions, first, None), position_sd, max_distance, 1
            )
            reached = waves.arrival(pacing)[shell.triangles[found.sites.cell]].max(axis=1) < np.inf
            if reached.sum() < placing.FEWEST_POINTS:
                raise InputError(
                    f"a wave from the pacing site reaches only {reached.sum()} sites; check that "
                    "it is not in scar, or cut off by it"
                )
        dropped += Counter(found.dropped) + Counter({"in or behind scar": int(np.sum(~reached))})
        warnings += found.warnings
        sites = found.sites.subset(reached)
        sd = None if given.sd is None else given.sd[order][:, sites.rows]
        placed.append(paced := Paced(pacing, sites, given.s2[order], lat[:, sites.rows], sd))

        bracket, bounds = capture_brackets(paced)
        own = shell.project(given.positions, threads=1)
        near = (own.distance <= max_distance)[:, None]
        parts += [
            Local(shell.rows(landed.nodes, landed.weights), bracket[None], np.full(1, np.nan)),
            Local(vstack([sites.matrix] * 2).tocsr(), bounds, np.full(len(bounds), np.nan)),
            Local(
                shell.rows(own.nodes, own.weights),
                np.where(near, given.refractory, np.nan),
                np.where(near[:, 0], given.duration, np.nan),
            ),
        ]
    local = joined(parts)
    if np.isnan(local.measured[0]).all():
        warnings.append(
            "no interval is marked as lost at every site, and no refractory period or duration "
            "is given, so those rest on the slowing of conduction alone"
        )
    return Study(placed, local, dict(dropped), warnings)
