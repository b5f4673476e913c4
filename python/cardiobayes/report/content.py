"""What a report says and shows. The page and the static figures both draw from this.

All strings are plain text; whatever draws them escapes them. Lengths are in mm.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from .._checks import Floats, Ints


@dataclass(frozen=True)
class View:
    """A part of the heart, and the side to see it from."""

    cells: Ints  # counted through the shape's triangles, then its lines
    towards_eye: Floats  # (3,) of unit length
    centre: Floats  # of a ball that holds the cells
    radius: float


@dataclass(frozen=True)
class Shape:
    """The geometry that all maps share."""

    points: Floats  # (nodes, 3)
    triangles: Ints
    lines: Ints
    up: Floats  # (3,)
    views: Mapping[str, View]


NO_SHAPE = Shape(np.zeros((0, 3)), np.zeros((0, 3), int), np.zeros((0, 2), int), np.eye(3)[2], {})


@dataclass(frozen=True)
class Scale:
    label: str  # with its unit
    colours: Sequence[str]  # evenly spaced from low to high
    low: float
    high: float


@dataclass(frozen=True)
class Overlay:
    """Dots or strokes on a map. Each is shown in the views that hold its cell."""

    name: str
    positions: Floats  # (n, 3) for dots, (n, 2, 3) for strokes
    cells: Ints  # (n,)
    colour: str | Floats  # or (n,) values on the map's scale
    size: float  # in pixels
    labels: Sequence[str] | None = None


@dataclass(frozen=True)
class Map:
    """A quantity on the shape. It is grey wherever the quantity is not finite."""

    title: str
    values: Floats | None
    scale: Scale | None
    per: Literal["node", "cell"] = "node"
    overlays: Sequence[Overlay] = ()


@dataclass(frozen=True)
class Series:
    """NaN breaks a line. An area is a closed outline."""

    kind: Literal["line", "dashed", "bar", "dots", "area"]
    x: Floats | Ints
    y: Floats | Ints
    colour: str
    name: str | None = None  # in the legend
    labels: Sequence[str] | None = None  # for each dot


@dataclass(frozen=True)
class Chart:
    title: str
    x_label: str
    y_label: str
    series: Sequence[Series]
    rows: Sequence[str] | None = None  # names for y = 0, 1, ..., from the top
    equal_axes: bool = False


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


@dataclass(frozen=True)
class Section:
    """One figure, with what a reader needs to understand it."""

    title: str
    caption: str
    maps: Sequence[Map] = ()
    charts: Sequence[Chart] = ()
    # The views that a static figure shows side by side. The page opens on the first.
    views: Sequence[tuple[str, View]] = ()
    table: Table | None = None


@dataclass(frozen=True)
class Verdict:
    state: Literal["good", "doubtful", "bad"]
    headline: str
    concerns: Sequence[str]
    findings: Sequence[str]
    parameters: Table

    @classmethod
    def of(cls, headline: str, warnings: list[str], findings: list[str], table: Table) -> Self:
        """Good, unless there are warnings."""
        concerns = [f"Warning: {warning}." for warning in warnings]
        return cls("doubtful" if concerns else "good", headline, concerns, findings, table)

    def __str__(self) -> str:
        return "\n".join([self.headline, *self.findings, *self.concerns])


@dataclass(frozen=True)
class Report:
    verdict: Verdict
    shape: Shape
    sections: Mapping[str, Section]
    provenance: str
    title: str = "Personalised cardiac activation"
