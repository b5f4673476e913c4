"""What is inside a mesh, a map, an export or a case file, as plain data for JSON."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._archive import PathLike
from ..anatomy.defects import mesh_defects
from ..anatomy.fibres import is_placeholder
from ..anatomy.grid import Grid
from ..anatomy.mesh import Mesh
from ..errors import InputError
from ..io.map_columns import recognise
from ..io.maps import list_maps
from ..io.meshes import is_mesh_path, open_mesh
from .case import Case
from .case_file import read_case
from .fibre_choice import holds_tensors, vector_arrays
from .model import ActivationModel
from .observations import Observations, observe
from .prepared import reached_nodes
from .selections import label_counts, ventricular_surfaces

FORMAT_VERSION = 1
_CELLS = {4: "tetrahedra", 3: "triangles", 2: "lines"}


def inspect_file(path: PathLike, *, unit: str | None = None, **options: Any) -> dict[str, Any]:
    """The keys "mesh", "maps" and "case", each where it applies, and "problems".

    `unit` is that of the file's lengths, and `options` are those of `list_maps`. Only a file in
    which nothing can be read raises `InputError`.
    """
    file = Path(path)
    found: dict[str, Any] = {"format_version": FORMAT_VERSION, "problems": []}
    if file.suffix.lower() == ".toml":
        return found | _case_file(file)
    if not is_mesh_path(file):
        return found | {"maps": _maps(file, unit, options)}
    is_study = file.suffix.lower() == ".mat"
    try:
        found["mesh"], found["problems"] = _mesh_file(file, unit)
    except InputError as error:
        if not is_study:  # an OpenEP case's points can be read when its shell cannot
            raise
        return found | {"maps": _maps(file, unit, options), "problems": [str(error)]}
    mesh = found["mesh"]
    columns = [recognise(array["name"]) for array in mesh["arrays"] if array["on"] == "points"]
    if is_study:
        found["maps"] = _maps(file, unit, options)
    elif not found["problems"] and any(c and c.quantity == "lat" for c in columns):
        found["maps"] = _maps(file, mesh["unit"], options)
    return found


def check_case(case: Case) -> tuple[ActivationModel, list[Observations]]:
    """Do all that a personalisation does before it fits, so that any refusal comes now."""
    model = ActivationModel(case)
    return model, [
        observe(model.heart, recording, nodes, 0, None)
        for recording, nodes in zip(case.maps, reached_nodes(model), strict=True)
        if recording.lat_map is not None
    ]


def _maps(file: Path, unit: str | None, options: dict[str, Any]) -> list[dict[str, Any]]:
    return [asdict(summary) for summary in list_maps(file, unit=unit, **options)]


def _mesh_file(file: Path, stated: str | None) -> tuple[dict[str, Any], list[str]]:
    content = open_mesh(file)
    unit, problem = content.scaled(stated)
    facts = {"format": content.format, "unit": unit, "format_unit": content.conventional_unit}
    return facts | _anatomy(content.anatomy), [problem] if problem else []


def _anatomy(domain: Mesh | Grid) -> dict[str, Any]:
    points = domain.points
    facts: dict[str, Any] = {"bounds_mm": [points.min(0).tolist(), points.max(0).tolist()]}
    if isinstance(domain, Grid):
        in_tissue = {name: array[domain.mask] for name, array in domain.data.items()}
        return facts | {
            "counts": {"tissue voxels": len(points)},
            "shape": list(domain.shape),
            "spacing_mm": domain.spacing.tolist(),
            "arrays": _arrays({"voxels": in_tissue}, domain),
        }
    counts = {"nodes": domain.n_points} | {_CELLS[b.shape[1]]: len(b) for b in domain.blocks}
    if len(domain.facets):
        counts["labelled facets"] = len(domain.facets)
    surfaces = {}
    with suppress(InputError):
        surfaces = ventricular_surfaces(domain)
    groups = {"points": domain.point_data, "cells": domain.cell_data, "facets": domain.facet_data}
    return facts | {
        "counts": counts,
        "arrays": _arrays(groups, domain),
        "defects": mesh_defects(domain),
        "ventricular_surfaces": {name: len(triangles) for name, triangles in surfaces.items()},
    }


def _arrays(
    groups: Mapping[str, Mapping[str, NDArray[Any]]], domain: Mesh | Grid
) -> list[dict[str, Any]]:
    vectors = vector_arrays(domain)
    return [
        {"name": name, "on": place} | _array(values, name in vectors)
        for place, arrays in groups.items()
        for name, values in arrays.items()
        if len(values)
    ]


def _array(values: NDArray[Any], is_vector: bool) -> dict[str, Any]:
    rows = values.reshape(len(values), -1).astype(np.float64)
    whole = np.isfinite(rows).all(axis=1)
    facts: dict[str, Any] = {"components": rows.shape[1], "not_finite": int((~whole).sum())}
    if whole.any():
        facts["range"] = [float(rows[whole].min()), float(rows[whole].max())]
    if rows.shape[1] == 1 and (counts := label_counts(rows[whole])):
        facts["labels"] = {str(label): count for label, count in counts.items()}
    if is_vector and holds_tensors(rows):
        facts["tensors"] = True
    elif is_vector and rows.shape[1] > 1:
        facts["placeholder"] = is_placeholder(rows)
        facts["zero_vectors"] = int((~rows[:, :3].any(axis=1)).sum())
    return facts


def _case_file(file: Path) -> dict[str, Any]:
    case, problems = read_case(file, maps=False), []
    try:
        case = read_case(file)
    except InputError as error:  # the rest can still be described, and prepared
        problems.append(str(error))
    found = {"mesh": _anatomy(case.mesh), "problems": problems}
    try:
        model, maps = check_case(case)
    except InputError as error:
        return found | {"problems": [*problems, str(error)]}
    heart, cells = model.heart, np.bincount(model.heart.tissue_of_cell).tolist()
    bounds = {name: [law.low, law.high] for name, law in model.laws.items()}
    facts: dict[str, Any] = {
        "tissues": {
            name: {"cells": cells[k], "speed": bounds[f"speed.{name}"]}
            for k, name in enumerate(heart.tissue_names)
        },
        "surfaces": {name: len(triangles) for name, triangles in heart.surfaces.items()},
        "anisotropy": None if case.fibres is None else bounds["anisotropy"],
        "fast_layer_centres": len(model.layer.centres) if model.layer else 0,
        "onset_areas_mm2": [float(s.patch.area) if s.patch else None for s in model.sites],
        "diffusion": case.diffusion is not None,
        "unknowns": model.names,
    }
    facts["maps"] = [
        {
            "usable": len(observations.lat),
            "dropped": observations.dropped,
            "registered": observations.registration is not None,
            "median_distance_mm": float(np.median(observations.distance)),
            "warnings": observations.warnings,
        }
        for observations in maps
    ]
    return found | {"case": facts}
