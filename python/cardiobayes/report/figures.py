"""A report's sections as matplotlib figures, made without pyplot and so without a display."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure

from .content import NO_SHAPE, Chart, Section, Shape
from .map_painting import colouring, legend_handles, paint

PANEL_WIDTH, MAP_HEIGHT, CHART_HEIGHT = 2.7, 3.0, 3.1  # inches


def chart_figure(chart: Chart) -> Figure:
    return figure(Section("", "", charts=[chart]), NO_SHAPE)


def figure(section: Section, shape: Shape) -> Figure:
    """A row of views for each map, and then the charts."""
    count = len(section.charts)
    columns = 2 if count == 4 else min(max(count, 1), 3)
    rows = -(-count // columns)
    heights = [MAP_HEIGHT] * len(section.maps)
    if count:
        named_rows = max(len(chart.rows or ()) for chart in section.charts)
        heights.append(rows * max(CHART_HEIGHT, 1 + 0.13 * named_rows))
    width = 1.8 + PANEL_WIDTH * (len(section.views) if section.maps else columns)
    whole = Figure(figsize=(width, sum(heights)), dpi=200, layout="constrained")
    parts = whole.subfigures(len(heights), 1, squeeze=False, height_ratios=heights)[:, 0]
    for number in range(len(section.maps)):
        _draw_map(parts[number], section, number, shape)
    for number, chart in enumerate(section.charts):
        _draw_chart(parts[-1].add_subplot(rows, columns, number + 1), chart)
    return whole


def _draw_map(part: SubFigure, section: Section, number: int, shape: Shape) -> None:
    drawn = section.maps[number]
    part.suptitle(drawn.title, fontsize=10, fontweight="bold", parse_math=False)
    row = part.subplots(1, len(section.views), squeeze=False)[0]
    for axes, (name, view) in zip(row, section.views, strict=True):
        paint(axes, drawn, shape, view)
        axes.set_title(name, fontsize=8, parse_math=False)
    if drawn.scale:
        bar = part.colorbar(colouring(drawn.scale), ax=list(row), shrink=0.85, pad=0.01)
        bar.set_label(drawn.scale.label, fontsize=8, parse_math=False)
        bar.ax.tick_params(labelsize=8)
    if drawn.overlays:
        handles = legend_handles(drawn)
        part.legend(handles=handles, loc="outside lower center", ncols=3, frameon=False, fontsize=8)


def _draw_chart(axes: Axes, chart: Chart) -> None:
    for order, series in enumerate(chart.series):
        x, y, many = series.x, series.y, len(series.x) > 100
        common: dict[str, Any] = {"color": series.colour, "label": series.name, "zorder": 2 + order}
        if series.kind == "area":
            axes.fill(x, y, linewidth=0, **common)
        elif series.kind == "dots":
            size, alpha = (2.5, 0.6) if many else (5, 1)
            axes.plot(x, y, "o", markersize=size, markeredgewidth=0, alpha=alpha, **common)
        else:
            style, width = {"line": ("-", 0.6), "dashed": ("--", 1), "bar": ("-", 3)}[series.kind]
            axes.plot(x, y, style, linewidth=width, solid_capstyle="butt", **common)
    if chart.rows:
        axes.set_yticks(np.arange(len(chart.rows)), chart.rows, parse_math=False)
        axes.set_ylim(len(chart.rows) - 0.4, -0.6)
    if chart.equal_axes:
        axes.set_aspect("equal", adjustable="datalim")
    axes.set_title(chart.title, fontsize=9, fontweight="bold", pad=24, parse_math=False)
    axes.set_xlabel(chart.x_label, fontsize=8, parse_math=False)
    axes.set_ylabel(chart.y_label, fontsize=8, parse_math=False)
    axes.tick_params(labelsize=7)
    axes.spines[["top", "right"]].set_visible(False)
    if any(series.name for series in chart.series):
        # Above the axes, where it hides no data.
        axes.legend(loc="lower left", bbox_to_anchor=(0, 0.98), ncols=2, frameon=False, fontsize=7)
