"""How the comparisons are timed and printed."""

from dataclasses import dataclass
from time import perf_counter

HEADER = "| Job | Problem | Ours | Beside | Ratio | Target | Accuracy |\n" + "|---" * 7 + "|"


@dataclass(frozen=True)
class Row:
    job: str
    problem: str
    ours: str
    beside: str
    ratio: float
    at_least: float | None = None
    at_most: float | None = None
    accuracy: str = ""

    def __str__(self):
        target = ""
        if self.at_least is not None:
            target = f"≥ {self.at_least:g}" + ("" if self.ratio >= self.at_least else ", missed")
        if self.at_most is not None:
            target = f"≤ {self.at_most:g}" + ("" if self.ratio <= self.at_most else ", missed")
        ratio = f"{self.ratio:,.0f}" if self.ratio >= 100 else f"{self.ratio:.3g}"
        cells = (self.job, self.problem, self.ours, self.beside, ratio, target, self.accuracy)
        return f"| {' | '.join(cells)} |"


def timed(call, budget=1.0):
    """The least of the seconds that repeated calls take within `budget`, and the last result."""
    least, spent = float("inf"), 0.0
    while spent < budget:
        start = perf_counter()
        result = call()
        took = perf_counter() - start
        least, spent = min(least, took), spent + took
    return least, result


def duration(seconds):
    return f"{seconds:.3g} s" if seconds >= 1 else f"{1e3 * seconds:.3g} ms"
