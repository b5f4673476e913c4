"""How far the data may overrule the noise that was stated.

Every model multiplies the stated sd by a factor s that it learns. The prior of log s is Student's
t, so a few points leave s near 1, and many can move it far.
"""

import numpy as np

from .._checks import Floats

FREEDOM = 3.0
STATED, UNSTATED = 0.25, 2.0  # the prior's width


def bounds(stated: bool) -> tuple[float, float]:
    """Of log s. Stated noise is never cut to under a tenth."""
    return float(np.log(0.1 if stated else 0.02)), 9.0


def penalty(log_scale: float, stated: bool) -> tuple[float, float]:
    """Minus the log prior density of log s, and its derivative."""
    spread = FREEDOM * (STATED if stated else UNSTATED) ** 2
    return (
        (FREEDOM + 1) / 2 * np.log1p(log_scale**2 / spread),
        (FREEDOM + 1) * log_scale / (spread + log_scale**2),
    )


def excess(variance: Floats, scale: float) -> float:
    """The scatter beyond the stated noise, ms². It may be detail that the model cannot hold, so
    it is counted in the map's uncertainty. What chance would give, one standard error, is not."""
    return max(scale**2 - 1 - (2 / len(variance)) ** 0.5, 0.0) / float(np.mean(1 / variance))


def typical(variance: Floats, scale: float) -> float:
    """The median sd of the points about the fit, ms."""
    return float(scale * np.sqrt(np.median(variance)))
