"""Pictures of shape models, of their posteriors, and of activation on uncertain shapes."""

from typing import TYPE_CHECKING

import numpy as np

from .._checks import Floats, Ints
from ..anatomy.mesh import Mesh
from ..anatomy.shape_model import ShapeModel
from ..anatomy.shape_posterior import ShapePosterior, node_normals
from ..anatomy.simplices import unit
from ..anatomy.surface import boundary
from ..anatomy.thinning import thin
from ..errors import InputError
from ..report import colours
from ..report.content import Chart, Map, Scale, Section, Series, Shape, View
from .reporting_charts import bar_series
from .reporting_maps import colour_scale, time_scale
from .reporting_shape import MOST_CELLS
from .shape_activation import ShapeActivation

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MODES_SHOWN, SCORES_SHOWN = 3, 15
IN_AND_OUT = (colours.BLUE, colours.WHITE, colours.VERMILION)


def shape_figure(subject: ShapeModel | ShapePosterior | ShapeActivation) -> "Figure":
    """A matplotlib figure, which needs no display.

    A model shows its first modes, its sd and its variances; a posterior its sd and its scores;
    activation its mean and sd. Shapes without cells show only their chart.
    """
    from ..report.figures import chart_figure, figure

    if isinstance(subject, ShapeActivation):
        time = time_scale(subject.mean)
        maps = [Map("Activation time", subject.mean, time), _sd("Its sd", "ms", subject.sd)]
        mesh, charts = subject.mesh, []
    elif isinstance(subject, ShapeModel | ShapePosterior):
        is_model = isinstance(subject, ShapeModel)
        charts = [_variances(subject) if isinstance(subject, ShapeModel) else _scores(subject)]
        if subject.cells is None:
            return chart_figure(*charts)
        mesh = subject.mesh()
        maps = _modes(subject, boundary(mesh)) if isinstance(subject, ShapeModel) else []
        title = "Spread of the population" if is_model else "Uncertainty of the shape"
        maps.append(_sd(title, "mm", np.linalg.norm(subject.sd, axis=1)))
    else:
        raise InputError("give a ShapeModel, its posterior, or what activation_over_shapes gave")
    shape = _drawn(mesh)
    return figure(Section("", "", maps, charts, list(shape.views.items())), shape)


def _drawn(mesh: Mesh) -> Shape:
    ((_, triangles),) = thin(mesh.points, [boundary(mesh)], MOST_CELLS)
    centre = mesh.points.mean(axis=0)
    radius = float(np.linalg.norm(mesh.points - centre, axis=1).max())
    eyes = {"From −y": (0, -1, 0.3), "From +x": (1, 0, 0.3), "From +y, below": (0, 1, -0.6)}
    cells = np.arange(len(triangles))
    views = {name: View(cells, unit(np.array(eye)), centre, radius) for name, eye in eyes.items()}
    return Shape(mesh.points, triangles, np.zeros((0, 2), int), np.eye(3)[2], views)


def _sd(title: str, unit_name: str, values: Floats) -> Map:
    return Map(
        title, values, colour_scale(f"sd ({unit_name})", colours.SPREAD, values, from_zero=True)
    )


def _modes(model: ShapeModel, triangles: Ints) -> list[Map]:
    normals, maps = node_normals(model.mean, triangles), []
    for k, mode in enumerate(model.modes[:MODES_SHOWN]):
        along = np.sqrt(model.variances[k]) * np.sum(mode * normals, axis=1)
        reach = float(np.abs(along).max()) + 1e-9
        scale = Scale("along the normal, at +1 sd (mm)", IN_AND_OUT, -reach, reach)
        maps.append(Map(f"Mode {k + 1}: {model.explained[k]:.0%} of the variance", along, scale))
    return maps


def _variances(model: ShapeModel) -> Chart:
    number, held = np.arange(len(model.modes) + 1), 100 * np.r_[0, model.explained.cumsum()]
    series = [Series("line", number, held, colours.INK), Series("dots", number, held, colours.BLUE)]
    return Chart("Variance held", "modes", "% of the population's", series)


def _scores(posterior: ShapePosterior) -> Chart:
    mean, prior = posterior.scores[:SCORES_SHOWN], posterior.prior_sd[:SCORES_SHOWN]
    half = 2 * np.sqrt(np.diag(posterior.score_covariance))[:SCORES_SHOWN]
    two = np.full(len(mean), 2.0)
    series = [
        bar_series(-two, two, colours.GREY, "prior ± 2 sd"),
        bar_series((mean - half) / prior, (mean + half) / prior, colours.BLUE, "posterior ± 2 sd"),
        Series("dots", mean / prior, np.arange(len(mean)), colours.INK),
    ]
    names = [f"mode {k + 1}" for k in range(len(mean))]
    return Chart("Scores", "in the population's sd", "", series, names)
