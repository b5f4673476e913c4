"""Probabilities and costs of ablation plans, their comparison, and their folder."""

from collections import Counter
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._checks import Floats
from ..anatomy.mesh import Mesh
from ..errors import InputError
from ..io.spreadsheet import csv_text
from ..io.vtk import write_mesh
from ..report.animation import animated
from ..report.content import Report
from . import risk_report
from .illustrated import Illustrated, made_with
from .lesions import Ablation
from .reentry import FUNCTIONAL, MACRO, NONE, OUTCOMES, Rhythm

FORMAT_VERSION = 1
Z_95 = 1.959964


def wilson(count: int, total: int) -> tuple[float, float]:
    """Wilson's 95% interval for a probability."""
    middle, weight = count + Z_95**2 / 2, total + Z_95**2
    half = Z_95 * (count * (total - count) / total + Z_95**2 / 4) ** 0.5
    return (middle - half) / weight * (count > 0), min((middle + half) / weight, 1.0)


@dataclass(frozen=True)
class Episode:
    """One cycle of a sustained rhythm, with times in ms from its start."""

    draw: int
    activation: Floats
    frames: NDArray[np.float32]
    frame_times: Floats


@dataclass(frozen=True)
class PlanRisk:
    """What followed one plan.

    Attributes
    ----------
    outcomes, cycles, around, costs : for each draw its outcome, its cycle length in ms, what a
        macro-re-entry went round, and the cost of the plan and the outcome
    uncaptured : the number of draws in which no stimulus started a wave
    pathways : (nodes,) the share of all draws whose circuit passes within 3 mm
    ablation : the plan's `cells`, their `area`, and its `lines`, each with whether it `blocks`
    episode : a cycle of the commonest sustained rhythm, if there was any
    """

    outcomes: NDArray[np.str_]
    cycles: Floats
    around: list[str]
    costs: Floats
    uncaptured: int
    pathways: Floats
    ablation: Ablation
    episode: Episode | None

    @classmethod
    def of(
        cls,
        rhythms: list[Rhythm],
        captured: list[bool],
        ablation: Ablation,
        costs: Floats,
        episode: Episode | None,
        nodes: int,
    ) -> "PlanRisk":
        visits = np.bincount(np.concatenate([r.pathway for r in rhythms]), minlength=nodes)
        return cls(
            np.array([rhythm.outcome for rhythm in rhythms]),
            np.array([rhythm.cycle for rhythm in rhythms]),
            [rhythm.around for rhythm in rhythms],
            costs,
            captured.count(False),
            visits / len(rhythms),
            ablation,
            episode,
        )

    @property
    def tachycardia(self) -> NDArray[np.bool_]:
        """For each draw, whether a regular rhythm was sustained."""
        return np.isin(self.outcomes, (MACRO, FUNCTIONAL))

    @property
    def probability(self) -> float:
        """Of tachycardia. Fibrillation is counted apart."""
        return float(self.tachycardia.mean())

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% Monte Carlo interval of `probability`."""
        return wilson(int(self.tachycardia.sum()), len(self.outcomes))

    @property
    def expected_cost(self) -> float:
        return float(self.costs.mean())

    def summary(self) -> dict[str, Any]:
        draws, regular = len(self.outcomes), self.cycles[self.tachycardia]
        sustained = int((self.outcomes != NONE).sum())
        return {
            "probability": self.probability,
            "interval": self.interval,
            "sustained": {"probability": sustained / draws, "interval": wilson(sustained, draws)},
            "outcomes": {name: int((self.outcomes == name).sum()) for name in OUTCOMES},
            "circuits": dict(Counter(filter(None, self.around)).most_common()),
            "median_cycle_ms": float(np.median(regular)) if len(regular) else None,
            "expected_cost": self.expected_cost,
            "uncaptured": self.uncaptured,
            "ablated_mm2": self.ablation.area,
            "lines": [asdict(line) for line in self.ablation.lines],
        }


@dataclass(frozen=True)
class Comparison:
    """One plan less another, on the same draws.

    Attributes
    ----------
    probability, interval : the difference in the probability of tachycardia, and its 95% interval
    cost : the difference in expected cost
    cheaper, dearer : the numbers of draws in which the first cost less, and more
    cost_interval : the 95% interval of `cost`
    """

    probability: float
    interval: tuple[float, float]
    cost: float
    cost_interval: tuple[float, float]
    cheaper: int
    dearer: int


def _paired(differences: Floats, centre: float, swing: float) -> tuple[float, float]:
    """The 95% interval of a mean difference, after adding one draw that is `swing` above `centre`
    and one below. So draws that all agree do not claim certainty. For differences of two
    indicators this is the adjusted Wald interval of Bonett and Price."""
    padded = np.r_[differences, centre - swing, centre + swing]
    half = Z_95 * padded.std() / np.sqrt(len(padded))
    return float(padded.mean() - half), float(padded.mean() + half)


class Risk(Illustrated):
    """Ablation plans on the same draws. ``result[name]`` is a plan's `PlanRisk`."""

    FILES = ("summary.json", "fields.vtu", "draws.csv", "report.html")

    def __init__(self, mesh: Mesh, plans: dict[str, PlanRisk], settings: dict[str, Any]) -> None:
        self.surface, self.plans, self._settings = mesh, plans, settings

    def __getitem__(self, name: str) -> PlanRisk:
        if name not in self.plans:
            raise InputError(f"there is no plan {name!r}; choose from {list(self.plans)}")
        return self.plans[name]

    @property
    def ranking(self) -> list[str]:
        """The plans from the least expected cost. Of equals, the smallest ablation is first."""
        return sorted(self.plans, key=lambda n: (self[n].expected_cost, self[n].ablation.area))

    def compare(self, first: str, second: str) -> Comparison:
        one, other = self[first], self[second]
        events, costs = 1.0 * one.tachycardia - other.tachycardia, one.costs - other.costs
        own, swing = self._settings["plan_costs"], np.ptp([*self._settings["costs"].values()])
        low, high = _paired(events, 0.0, 1.0)
        return Comparison(
            float(events.mean()),
            (max(low, -1.0), min(high, 1.0)),
            float(costs.mean()),
            _paired(costs, own[first] - own[second], swing),
            int((costs < 0).sum()),
            int((costs > 0).sum()),
        )

    @cached_property
    def summary(self) -> dict[str, Any]:  # type: ignore[override]
        best, *others = self.ranking
        return {
            "format_version": FORMAT_VERSION,
            "ranking": self.ranking,
            "plans": {name: plan.summary() for name, plan in self.plans.items()},
            "against_best": {name: asdict(self.compare(name, best)) for name in others},
            **self._settings,
            **made_with(),
        }

    def mesh(self) -> Mesh:
        """The surface, with ``pathways.PLAN`` at its nodes and ``lesions.PLAN`` on its cells."""
        plans = self.plans.items()
        return Mesh(
            self.surface.points,
            self.surface.blocks,
            {f"pathways.{name}": plan.pathways for name, plan in plans},
            {f"lesions.{name}": plan.ablation.cells.astype(np.uint8) for name, plan in plans},
        )

    def _write_numbers(self, folder: Path) -> None:
        write_mesh(folder / "fields.vtu", self.mesh())
        (folder / "draws.csv").write_bytes(csv_text(self._rows()).encode())

    def _page(self) -> str:
        page, films = super()._page(), self._drawing.films()
        return animated(page, films) if films else page

    def __repr__(self) -> str:
        return str(risk_report.verdict(self.summary))

    def _rows(self) -> list[tuple[Any, ...]]:
        rows: list[tuple[Any, ...]] = [("plan", "draw", "outcome", "cycle_ms", "around", "cost")]
        for name, plan in self.plans.items():
            cycles = ["" if np.isnan(cycle) else f"{cycle:.1f}" for cycle in plan.cycles]
            columns = zip(plan.outcomes, cycles, plan.around, plan.costs, strict=True)
            rows += [(name, draw, *row) for draw, row in enumerate(columns)]
        return rows

    @cached_property
    def _drawing(self) -> risk_report.Drawing:
        return risk_report.Drawing(self)

    def _describe(self) -> Report:
        return self._drawing.report()
