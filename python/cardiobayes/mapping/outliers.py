"""Points whose times the rest of the map contradicts."""

import numpy as np

from .._checks import Bools, Floats
from .basis_gp import BasisGp
from .eigenbasis import Eigenbasis
from .sites import HeldOut, Sites

OUTLYING = 5.0
MOST_SHARE, MOST_ROUNDS = 0.1, 20


def surprise(held_out: HeldOut) -> Floats:
    """Held-out errors in sds. Outliers widen every sd, so the sds are first narrowed to suit the
    median error, though never to under a third."""
    scores = np.abs(held_out.residual / held_out.sd)
    return scores / np.clip(np.nanmedian(scores) / 0.6745, 1 / 3, 1.0)


def inliers(basis: Eigenbasis, sites: Sites, smoothness: float) -> Bools:
    """An outlier makes its neighbours look wrong too, so each round drops only the worst."""
    kept, most = np.ones(len(sites), bool), int(MOST_SHARE * len(sites))
    for _ in range(MOST_ROUNDS):
        scores = surprise(BasisGp(basis, sites.subset(kept), smoothness, 1).held_out)
        count = np.count_nonzero(scores > max(OUTLYING, 0.8 * scores.max()))
        if not (count := min(count, most - np.count_nonzero(~kept))):
            break
        kept[np.flatnonzero(kept)[np.argsort(scores)[-count:]]] = False
    return kept
