"""From a comparison of ablation plans to the plain arrays and sentences of its report."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ..mapping.shell import Shell
from ..report import colours
from ..report.animation import Film
from ..report.content import Chart, Map, Report, Scale, Section, Series, Table, Verdict
from .reporting_charts import bar_series
from .surface_drawing import DrawnSurface, provenance

if TYPE_CHECKING:
    from .risk_result import Risk

MOST_DRAWN = 4  # plans, each with two maps: a browser can show only so many
FEW_DRAWS = 30


def verdict(summary: dict[str, Any]) -> Verdict:
    plans, draws, (best, *others) = summary["plans"], summary["draws"], summary["ranking"]
    findings, warnings, rows = [], [], []
    for name in summary["ranking"]:
        plan = plans[name]
        chance = "{:.0%} ({:.0%} to {:.0%})".format(plan["probability"], *plan["interval"])
        finding = f"{name}: tachycardia in {chance} of draws"
        if plan["median_cycle_ms"] is not None:
            finding += f", at a cycle length of about {plan['median_cycle_ms']:.0f} ms"
        if plan["circuits"]:
            finding += f", most often round {next(iter(plan['circuits']))}"
        if irregular := plan["outcomes"]["fibrillation"]:
            finding += f"; fibrillation in another {irregular / draws:.0%}"
        findings.append(f"{finding}.")
        if leaking := [line["name"] for line in plan["lines"] if not line["blocks"]]:
            warnings.append(f"in {name}, a wave can pass round an end of {'; '.join(leaking)}")
        if plan["uncaptured"]:
            warnings.append(
                f"in {name}, pacing started no wave in {plan['uncaptured']} of {draws} draws, "
                "which count as free of tachycardia"
            )
        counts = map(str, plan["outcomes"].values())
        rows.append((name, chance, *counts, f"{plan['expected_cost']:,.4g}"))
    for name in others:
        against = summary["against_best"][name]
        low, high = against["cost_interval"]
        findings.append(
            f"{name} costs {against['cost']:,.4g} more than {best} ({low:,.3g} to {high:,.3g})"
            + ("." if low > 0 else ", so these draws do not tell them apart.")
        )
    findings.append(
        f"Ranges are 95% Monte Carlo intervals from {draws:,} draws. They leave out the model's "
        "own error."
    )
    if draws < FEW_DRAWS:
        warnings.append(f"a probability needs {FEW_DRAWS} draws or more, and this has {draws}")
    headline = f"{best} has the least expected cost" if others else f"The risk after {best}"
    outcomes = ("Not sustained", "Macro-re-entry", "Functional re-entry", "Fibrillation")
    table = Table(("Plan", "Tachycardia", *outcomes, "Expected cost"), rows)
    return Verdict.of(headline, warnings, findings, table)


class Drawing:
    def __init__(self, risk: "Risk") -> None:
        self._summary, self._shell = risk.summary, Shell(risk.surface)
        self._plans = {name: risk[name] for name in risk.ranking[:MOST_DRAWN]}
        self._episodes = {name: p.episode for name, p in self._plans.items() if p.episode}
        busiest = np.sum([plan.pathways for plan in self._plans.values()], axis=0).argmax()
        self._drawn = DrawnSurface(self._shell, risk.surface.points[busiest])
        self._triangles = risk.surface.cells[self._drawn.cells]
        names = {"Early side": "Busiest side"}
        self._views = [(names.get(name, name), view) for name, view in self._drawn.views]

    def report(self) -> Report:
        sections = {"probability": self._probability(), "pathways": self._pathways()}
        if self._episodes:
            sections["episode"] = self._episode()
        return Report(
            verdict(self._summary),
            replace(self._drawn.shape, views=dict(self._views)),
            sections,
            provenance(self._summary, self._shell),
            "Risk of tachycardia after ablation",
        )

    def films(self) -> list[Film]:
        return [
            Film("episode", number, episode.frames[:, self._drawn.nodes], episode.frame_times)
            for number, episode in enumerate(self._episodes.values())
        ]

    def _probability(self) -> Section:
        summary, names = self._summary, self._summary["ranking"]
        plans, rows = [summary["plans"][name] for name in names], np.arange(len(names), dtype=float)
        low, high = 100 * np.array([plan["interval"] for plan in plans]).T
        chances = 100 * np.array([plan["probability"] for plan in plans])
        series = [
            bar_series(low, high, colours.BLUE, "95% interval"),
            Series("dots", chances, rows, colours.INK),
        ]
        lines = [
            (name, line["name"], "blocks" if line["blocks"] else "can be passed")
            for name, plan in zip(names, plans, strict=True)
            for line in plan["lines"]
        ]
        caption = (
            f"Every plan meets the same {summary['draws']:,} draws of the atrium, each with up to "
            f"{summary['attempts']} attempts to induce ({summary['protocol']}). Tachycardia is a "
            f"regular rhythm that lasts {summary['watch_ms'] / 1000:g} s after the last stimulus."
        )
        chart = Chart("Tachycardia", "probability (%)", "", series, names)
        table = Table(("Plan", "Line", "Test for block"), lines) if lines else None
        return Section("Probability", caption, charts=[chart], table=table)

    def _pathways(self) -> Section:
        summary, highest = self._summary, max(plan.pathways.max() for plan in self._plans.values())
        scale = Scale("draws (%)", colours.PROBABILITY.split(), 0.0, 100 * float(highest) or 100.0)
        overlays = []
        for label, places, colour in (
            (
                "pacing site",
                {f"site {k}": place for k, place in enumerate(summary["sites"], 1)},
                colours.BLUE,
            ),
            ("opening", summary["openings"], colours.GREEN),
        ):
            if places:
                dots = self._drawn.dots(label, np.array([*places.values()]), colour, 8.0, [*places])
                overlays.append(dots)
        maps = []
        for name, plan in self._plans.items():
            share = 100 * plan.pathways[self._triangles].mean(axis=1)
            share[plan.ablation.cells[self._drawn.cells]] = np.nan
            maps.append(Map(name, share, scale, "cell", overlays))
        rows = [
            (name, around, f"{count / summary['draws']:.0%}")
            for name in summary["ranking"]
            for around, count in summary["plans"][name]["circuits"].items()
        ]
        caption = (
            "The share of draws in which the circuit that drives a sustained rhythm passes within "
            "3 mm. Lesions are grey. Openings are numbered from the largest; point at a dot for "
            "its number."
        )
        table = Table(("Plan", "Macro-re-entry round", "Draws"), rows) if rows else None
        return Section("Likely pathways", caption, maps, views=self._views, table=table)

    def _episode(self) -> Section:
        scale, maps = Scale("voltage", colours.SPEED.split(), 0.0, 1.0), []
        for name, episode in self._episodes.items():
            silent = ~np.isfinite(episode.activation) & ~episode.frames.any(axis=0)
            voltage = np.where(silent, np.nan, episode.frames[0])[self._drawn.nodes]
            maps.append(Map(f"{name}, draw {episode.draw}", voltage, scale))
        caption = "One cycle of each plan's commonest sustained rhythm. Grey is never excited."
        return Section("A typical episode", caption, maps, views=self._views)
