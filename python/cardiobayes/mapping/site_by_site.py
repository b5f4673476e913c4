"""Parameters site by site, from the table of uniform tissue, and then interpolated.

A site's times are read as those of a cable as long as the path to it, so they tell of the mean
along that path. A refractory period or a duration tells of its own place. Each estimate is cut
back to what the data added to the prior, so that the fields' prior counts only once.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from scipy.linalg import block_diag
from scipy.sparse import csr_array

from .._checks import Floats
from ..errors import InputError
from ..inference.calibrator import Calibrator
from .local_evidence import DURATION_SD, Local
from .paced_waves import PARTS, Paced, PacedWaves
from .tissue_fields import Bounds, FieldFit, FieldPrior, FieldUpdate, Linear, named_scales
from .tissue_table import CURVE, DURATION, LOG_SPEED, PROBED, REFRACTORY, TRANSIENT, Drive

LATENCY_SD = 3.0  # ms
# The sds, with discrepancy, that are usual for log speed and for log ratios of speeds.
SPEED_SD, CURVE_SD = 0.06, 0.05
SHORTEST_PATH = 8.0  # mm
INFORMED = 0.7  # of the prior's variance, along a direction that counts as estimated
# In scores: errors of reading a surface as cables, which all sites share, and each one's own.
SHARED_SD, OWN_SD = (0.1, 1.0, 1.0, 0.4, 0.2), 0.15


def usual_noise(drive: Drive) -> Floats:
    """Of each of the table's outputs, for training a network."""
    return np.r_[1.5 * SPEED_SD, DURATION_SD, 9.0, np.full(len(drive.intervals), 1.5 * CURVE_SD)]


def fit_sites(
    prior: FieldPrior,
    calibrator: Calibrator,
    drive: Drive,
    waves: PacedWaves,
    maps: Sequence[Paced],
    local: Local,
    seed: int,
    progress: Callable[[int, int], None] | None,
) -> FieldFit:
    summaries = [
        *(summary for paced in maps for summary in _along_paths(prior, drive, waves, paced)),
        *_at_places(local, CURVE + len(drive.intervals)),
    ]
    rows, values, variances, directions, refused = [], [], [], [], 0
    for done, (place, observed, sd) in enumerate(summaries, 1):
        try:
            scores = calibrator.infer(observed, sd, seed=seed + done).scores
        except InputError:  # no uniform tissue is like this site
            refused += 1
            continue
        finally:
            if progress:
                progress(done, len(summaries))
        spreads, axes = np.linalg.eigh(np.cov(scores.T))
        spreads, axes = spreads[spreads < INFORMED], axes.T[spreads < INFORMED]
        rows.append(prior.slopes(axes[:, None, None], place)[:, 0])
        values.append(axes @ scores.mean(axis=0) / (1 - spreads))
        variances.append(np.diag(spreads / (1 - spreads)))
        directions.append(axes)
    if 2 * refused >= len(summaries):
        raise InputError(
            f"no tissue in the table matches {refused} of the {len(summaries)} sites; check the "
            "units, s1 and the pacing site, or widen the ranges"
        )
    shared = np.vstack(directions) * SHARED_SD
    data = Linear(
        np.vstack(rows),
        np.concatenate(values),
        block_diag(*variances) + shared @ shared.T,
        [OWN_SD**2 * np.eye(len(shared))],
    )
    update, none = FieldUpdate(prior, data), Bounds(data.slopes[:0], np.empty(0), 1.0)
    logs, hessian = update.learn(update.start)
    warnings = [f"no tissue in the table matches {refused} of the sites"] if refused else []
    scales = named_scales(logs, ["site_discrepancy"])
    return FieldFit(*update.averaged(logs, hessian, none), scales, warnings)


def _along_paths(
    prior: FieldPrior, drive: Drive, waves: PacedWaves, paced: Paced
) -> Iterator[tuple[csr_array, Floats, Floats]]:
    if paced.s2[0] != drive.s1:
        raise InputError(
            f"site by site, times are compared with those of the drive, and a map has none at "
            f"{drive.s1:g} ms; add them, or use the method 'latent'"
        )
    paths = waves.paths(np.ones(len(prior.patterns)), paced)
    noise = np.ones_like(paced.lat) if paced.sd is None else paced.sd
    for site, length in enumerate(paths.times):
        measured = np.isfinite(paced.lat[:, site])
        measured[1:] &= paced.s2[1:] > paced.s2[measured].min() + TRANSIENT
        lat, s2 = paced.lat[measured, site], paced.s2[measured]
        if length < SHORTEST_PATH or not measured[0] or lat.min() <= 0:
            continue
        observed = np.full(CURVE + len(drive.intervals), np.nan)
        sd = np.full(len(observed), np.hypot(CURVE_SD, 1.4 * noise[measured, site].mean() / lat[0]))
        observed[LOG_SPEED] = np.log(length / lat[0])
        sd[LOG_SPEED] = np.hypot(SPEED_SD, np.hypot(LATENCY_SD, noise[0, site]) / lat[0])
        if len(lat) > 1:
            # The cable's interval for which its probes see what the middle of this path saw.
            alike = (s2 + (lat - lat[0]) * (0.55 - PROBED / length))[1:]
            order, ratios = np.argsort(alike), np.log(lat[0] / lat[1:])
            curve = np.interp(drive.intervals, alike[order], ratios[order], np.nan, np.nan)
            observed[CURVE:] = curve
        place = paths.places[site * PARTS : (site + 1) * PARTS].mean(axis=0)
        yield csr_array(place[None]), observed, sd


def _at_places(local: Local, outputs: int) -> Iterator[tuple[csr_array, Floats, Floats]]:
    values, spreads = local.measured
    for place in np.flatnonzero(np.isfinite(values).any(axis=1)):
        observed, sd = np.full((2, outputs), np.nan)
        observed[[DURATION, REFRACTORY]], sd[[DURATION, REFRACTORY]] = values[place], spreads[place]
        yield local.places[[place]], observed, sd
