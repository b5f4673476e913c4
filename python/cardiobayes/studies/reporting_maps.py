"""The report's sections that show the heart."""

from typing import TYPE_CHECKING, Any

import numpy as np

from .._checks import Floats
from ..anatomy.grid import Grid
from ..anatomy.isolines import isolines
from ..report import colours
from ..report.content import Map, Overlay, Scale, Section, Shape
from . import reporting_charts as charts
from .onsets import numbered
from .reporting_shape import DrawnHeart, surface_view

if TYPE_CHECKING:
    from .result import Result

MOST_ISOCHRONES = 16
CLOSE_UP = 20.0  # mm about a given onset


def drawn_heart(result: "Result") -> DrawnHeart:
    """The heart with its slowest tissue, or else its onset, in front."""
    heart, focus = result.model.heart, result.onset
    if len(heart.tissue_names) > 1:
        speeds = _by_tissue(result, "speed_mean")
        slowest = int(np.where(speeds > 0, speeds, np.inf).argmin())
        focus = heart.points[heart.nodes_of(slowest)].mean(axis=0)
    return DrawnHeart(heart, np.isfinite(result.fields.on_nodes["lat_mean"]), focus, result.onset)


def activation(result: "Result", drawn: DrawnHeart, number: int) -> Section:
    on_nodes, points = result.fields.on_nodes, result.maps[number]
    mean, sd = (on_nodes[numbered(name, number)][drawn.nodes] for name in ("lat_mean", "lat_sd"))
    scale, rows = time_scale(mean), charts.some(len(points.lat))
    landed, lat = drawn.land(points.position[rows]), points.lat[rows]
    labels = [f"measured {time:.1f} ms" for time in lat]
    overlays = [
        isochrones(drawn.shape, mean, scale),
        Overlay("measured", landed.position, landed.cell, lat, 5.0, labels),
        _onset_marker([o for o in result.summary["onsets"] if o["map"] == number + 1], drawn),
    ]
    caption = (
        "When the wave reaches each place, on the map's clock. Isochrones join places that it "
        "reaches together, and crowd where it is slow. Dots are the measured times on the same "
        "colours, so one that stands out disagrees with the model. The standard deviation (sd) "
        "is the uncertainty."
    )
    if not np.isfinite(mean).all():
        caption += " No wave reaches the grey parts."
    maps = [
        Map("Activation time: mean", mean, scale, overlays=overlays),
        Map("Activation time: sd", sd, colour_scale("sd (ms)", colours.SPREAD, sd, from_zero=True)),
    ]
    return Section(f"Activation{charts.of_map(result, number)}", caption, maps, views=drawn.views())


def speed(result: "Result", drawn: DrawnHeart) -> Section:
    tissue = result.model.heart.tissue_of_cell[drawn.cells]
    mean, sd = (_by_tissue(result, name) for name in ("speed_mean", "speed_sd"))
    along = "" if result.model.heart.fibres is None else " along the fibres"
    caption = (
        f"How fast the wave travels{along}. Each tissue has one speed, so the borders between "
        "colours come from the case, not from the map. A speed that was given has an sd of 0."
    )
    mean_scale, sd_scale = _speed_scales(mean, sd, from_zero=True)
    maps = [
        Map("Tissue speed: mean", mean[tissue], mean_scale, "cell"),
        Map("Tissue speed: sd", sd[tissue], sd_scale, "cell"),
    ]
    return Section("Conduction speed", caption, maps, views=drawn.views())


def fast_layer(result: "Result", drawn: DrawnHeart) -> Section | None:
    model, on_nodes = result.model, result.fields.on_nodes
    if not (model.layer and model.case.fast_layer):
        return None
    mean, sd = (on_nodes[f"layer_speed_{name}"] for name in ("mean", "sd"))
    landed = drawn.land(model.layer.centres)
    labels = [f"centre {number + 1}" for number in range(len(landed.cell))]
    centres = [Overlay("centres", landed.position, landed.cell, colours.WHITE, 7.0, labels)]
    caption = (
        "The thin layer that stands for the Purkinje network. Its speed is blended between the "
        "centres. Where the sd is large, the map says little about it. Grey has no layer."
    )
    mean_scale, sd_scale = _speed_scales(mean, sd, from_zero=False)
    maps = [
        Map("Fast layer speed: mean", mean[drawn.nodes], mean_scale, overlays=centres),
        Map("Fast layer speed: sd", sd[drawn.nodes], sd_scale, overlays=centres),
    ]
    surface = model.heart.surface_name(model.case.fast_layer.surface, "fast_layer")
    return Section("Fast layer", caption, maps, views=drawn.views(surface_view(surface)))


def slow_conduction(result: "Result", drawn: DrawnHeart) -> Section:
    heart, limit = result.model.heart, result.summary["model"]["slow_below"]
    chance = _by_tissue(result, "slow_probability")
    scale = Scale(f"probability of under {limit:g} m/s", colours.PROBABILITY.split(), 0.0, 1.0)
    maps = [Map("Slow tissue", chance[heart.tissue_of_cell[drawn.cells]], scale, "cell")]
    in_layer = result.fields.on_nodes.get("layer_slow_probability")
    if in_layer is not None and (in_layer > 0).any():
        maps.append(Map("Slow fast layer", in_layer[drawn.nodes], scale))
    caption = (
        f"The probability that the speed is under {limit:g} m/s. Near 0 or 1 the answer is clear; "
        "in between it is open. The chart includes any tissue that is hidden within the wall."
    )
    chart = charts.probabilities(heart.tissue_names, chance, scale.label)
    return Section("Slow conduction", caption, maps, [chart], drawn.views())


def onset(result: "Result", drawn: DrawnHeart, number: int) -> Section:
    patch, found = result.model.sites[number].patch, result.summary["onsets"][number]
    marker, estimate = _onset_marker([found], drawn), np.array(found["position"])
    title = numbered("Onset", number).replace("_", " ")
    if not patch:
        caption = "Where the beat started was given. It is drawn on the nearest surface."
        given = Map("Given onset", None, None, overlays=[marker])
        views = drawn.views_of(drawn.land(estimate[None]), CLOSE_UP)
        return Section(title, caption, [given], views=views)
    table = patch.table
    rim = drawn.land(np.vstack([table[0], table[:, -1], table[-1, ::-1], table[::-1, 0]])[::2])
    outline = np.stack([rim.position, np.roll(rim.position, 1, axis=0)], axis=1)
    positions = result.site_draws[:, :, number].reshape(-1, 3)
    positions = positions[charts.some(len(positions), 1000)]
    landed = drawn.land(positions)
    overlays = [
        Overlay("region searched", outline, rim.cell, colours.INK, 2.0),
        Overlay("posterior draws", landed.position, landed.cell, colours.BLUE, 3.0),
        marker,
    ]
    caption = (
        "Where the beat started. Each blue dot is an equally likely site, so a tight cloud means a "
        "well-located onset. If it presses on the region's edge, the onset may lie beyond."
    )
    radius = np.linalg.norm(rim.position - landed.position.mean(axis=0), axis=1).max()
    return Section(
        title,
        caption,
        [Map("Onset: on the heart", None, None, overlays=overlays)],
        [charts.onset_close_up(positions, estimate)],
        drawn.views_of(landed, 1.1 * radius),
    )


def _onset_marker(onsets: list[dict[str, Any]], drawn: DrawnHeart) -> Overlay:
    modes = [mode for onset in onsets for mode in onset["modes"]]
    landed = drawn.land(np.array([mode["position"] for mode in modes]))
    labels = [f"onset, probability {mode['weight']:.2f}" for mode in modes]
    return Overlay("onset", landed.position, landed.cell, colours.VERMILION, 9.0, labels)


def _by_tissue(result: "Result", name: str) -> Floats:
    """A statistic of each tissue's speed. On a grid the layer's voxels hold the layer's instead."""
    heart, layer, values = result.model.heart, result.model.layer, result.fields.on_cells[name]
    found = np.empty(len(heart.tissue_names))
    found[heart.tissue_of_cell] = values
    if layer and isinstance(heart.domain, Grid):
        found[np.delete(heart.tissue_of_cell, layer.nodes)] = np.delete(values, layer.nodes)
    return found


def _speed_scales(mean: Floats, sd: Floats, from_zero: bool) -> tuple[Scale, Scale]:
    return (
        colour_scale("speed (m/s)", colours.SPEED, mean, from_zero),
        colour_scale("sd (m/s)", colours.SPREAD, sd, from_zero=True),
    )


def colour_scale(label: str, stops: str, values: Floats, from_zero: bool = False) -> Scale:
    finite = values[np.isfinite(values)]
    low, high = (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 0.0)
    low = 0.0 if from_zero else low
    return Scale(label, stops.split(), low, high if high - low > 1e-6 else low + 1)


def time_scale(values: Floats) -> Scale:
    return colour_scale("activation time (ms)", colours.TIME, values)


def isochrones(shape: Shape, times: Floats, scale: Scale) -> Overlay:
    """At steps of 1, 2 or 5 times a power of ten."""
    least = (scale.high - scale.low) / MOST_ISOCHRONES
    steps = 10 ** np.floor(np.log10(least)) * np.array([1, 2, 5, 10])
    step = float(steps[steps >= least][0])
    strokes, cells = isolines(shape.points, shape.triangles, times, step)
    return Overlay(f"isochrones, {step:g} ms apart", strokes, cells, colours.INK, 1.0)
