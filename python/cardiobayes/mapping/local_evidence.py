"""What is known of the refractory period and the duration at single places."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, vstack

from .._checks import Floats
from .paced_waves import Paced, differences, nudged
from .tissue_fields import Bounds, FieldPrior
from .tissue_table import TissueEmulator

# Discrepancy, ms. A refractory period depends on the stimulus, and a duration on how it is read.
REFRACTORY_SD, DURATION_SD = 8.0, 10.0
BOUND_SD = 15.0  # a passing wave is a vaguer test than a stimulus


@dataclass(frozen=True)
class Local:
    """NaN for whatever is unknown."""

    places: csr_array  # (places, nodes)
    refractory: Floats  # (places, 2), above the first and below the second
    duration: Floats

    @property
    def measured(self) -> tuple[Floats, Floats]:
        """(places, 2) durations and refractory periods, and their sds."""
        spread = np.hypot(np.diff(self.refractory)[:, 0] / np.sqrt(12), REFRACTORY_SD)
        sd = np.c_[np.full(len(spread), DURATION_SD), spread]
        return np.c_[self.duration, self.refractory.mean(axis=1)], sd

    def linearised(
        self, emulator: TissueEmulator, prior: FieldPrior, weights: Floats
    ) -> tuple[Floats, Floats, Floats, Bounds]:
        """Slopes, values and sds of what was measured, and the brackets that have only one end."""
        response = emulator(nudged(self.places @ prior.scores(weights)))
        outputs = np.stack([response.duration, response.refractory], axis=1)
        by_scores = np.moveaxis(differences(outputs), 0, -1)[:, :, None]
        slopes = prior.slopes(by_scores, self.places)
        offsets, (values, sd) = outputs[0] - slopes @ weights, self.measured
        known = np.isfinite(values.T)
        place, end = np.nonzero(np.isfinite(self.refractory) & ~known[1][:, None])
        sign, gaps = 1 - 2 * end, self.refractory[place, end] - offsets[1, place]
        bounds = Bounds(sign[:, None] * slopes[1, place], sign * gaps, BOUND_SD)
        return slopes[known], (values.T - offsets)[known], sd.T[known], bounds


def capture_brackets(paced: Paced) -> tuple[Floats, Floats]:
    """The refractory period's bracket at the pacing site, (2,), and its bounds at the sites.

    A level that is lost wherever it was looked for failed at the stimulus. One that arrives at a
    site was, with its delay, later than the refractory period there. One that arrives only at
    other sites was earlier.
    """
    arrived, lost, s2 = np.isfinite(paced.lat), np.isinf(paced.lat), paced.s2[:, None]
    captured = arrived.sum(axis=1) > 0
    shortest = paced.s2[captured].min()
    failed = paced.s2[lost.any(axis=1) & (paced.s2 < shortest)]
    known = arrived & arrived[0]  # a delay needs the time at the longest interval
    local = np.where(known, s2 + paced.lat - paced.first, np.inf).min(axis=0)
    blocked = lost & captured[:, None] & (s2 < np.where(arrived, s2, np.inf).min(axis=0))
    low = np.where(blocked, s2, -np.inf).max(axis=0)
    ends = np.r_[np.c_[low, np.full(len(low), np.nan)], np.c_[np.full(len(low), np.nan), local]]
    return np.r_[failed[0] if len(failed) else np.nan, shortest], np.where(
        np.isinf(ends), np.nan, ends
    )


def joined(parts: Sequence[Local]) -> Local:
    """With only the places of which something is known."""
    refractory = np.vstack([part.refractory for part in parts])
    duration = np.concatenate([part.duration for part in parts])
    rows = np.flatnonzero(np.isfinite(np.c_[refractory, duration]).any(axis=1))
    places = csr_array(vstack([part.places for part in parts]))
    return Local(places[rows], refractory[rows], duration[rows])
