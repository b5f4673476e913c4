"""An eikonal model as openCARP takes it: mesh, fibres, stimuli and a parameter file.

openCARP sets speeds by region, so cells of similar speed share a tag and one speed.
"""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _checks
from .._checks import Floats, Ints
from .._saving import named, replacing_files
from ..anatomy.fibres import anisotropy_tensors, cell_fibres
from ..anatomy.mesh import Mesh
from ..errors import InputError
from . import carp
from .carp_data import read_vtx
from .files import reading
from .mesh_bytes import load_text
from .raw_mesh import assemble

MAX_BINS = 1000
MAX_STIMULI = 10_000
DEFAULT_TOLERANCE = 0.01
# openCARP has µm and mm/s where we have mm and m/s.
_SCALE = 1000.0
_CODES = {4: "Tt", 3: "Tr", 2: "Ln"}


@dataclass(frozen=True)
class WrittenModel:
    """What binning made of the speeds.

    `error` is the largest of ``|speed / binned - 1|``. Every path's travel time, and so every
    activation time counted from the earliest stimulus, changes by at most that fraction.
    `time_shift` was added to every start, since openCARP's clock begins at zero.
    """

    parameter_file: Path
    speed: Floats
    layer_speed: Floats
    regions: int
    error: float
    time_shift: float


@dataclass(frozen=True)
class CarpModel:
    """A model in mm, ms and m/s. A fast layer is among the mesh's conducting triangles."""

    mesh: Mesh
    speed: Floats
    fibres: Floats
    ratio: Floats
    sources: Ints
    source_times: Floats

    @property
    def anisotropy(self) -> Floats:
        return anisotropy_tensors(self.fibres, self.ratio)


def write_model(
    base: str | os.PathLike[str],
    mesh: Mesh,
    speed: ArrayLike,
    stimuli: Sequence[tuple[ArrayLike, ArrayLike]],
    *,
    fibres: str | ArrayLike | None = None,
    ratio: float = 1.0,
    layer: ArrayLike | None = None,
    layer_speed: ArrayLike | None = None,
    bins: int | None = None,
    tolerance: float | None = None,
    duration: float = 1000.0,
    overwrite: bool = True,
) -> WrittenModel:
    """Write ``base.pts``, ``.elem``, ``.lon``, ``.par`` and a ``base_stim<k>.vtx`` per stimulus.

    Parameters
    ----------
    speed : along the fibre, in m/s: one number, or one per cell. Cells of speed 0 get the tag 0,
        which is left out of the eikonal domain.
    stimuli : pairs of nodes and their start in ms, which is one number or one per node
    fibres, ratio : as for `cell_fibres`, and (speed across the fibre / speed along it) squared
    layer, layer_speed : the triangles (n, 3) of an isotropic fast layer, and their speeds
    bins : the most speeds that the tissue may have, and likewise the layer; or else
    tolerance : the largest `WrittenModel.error` to allow, by default 0.01
    duration : how long the simulation runs after the last stimulus, in ms
    """
    base = Path(base)
    if not re.fullmatch(r"[\w.+-]+", base.name, re.ASCII):
        raise InputError(f"the model's name is {base.name!r}; use letters, digits and _ . + -")
    if not isinstance(mesh, Mesh):
        raise InputError("openCARP needs a mesh; make one of the grid first")
    if (layer is None) != (layer_speed is None):
        raise InputError("layer and layer_speed go together; give both or neither")
    ratio = float(_checks.positive("ratio", ratio, ()))
    if fibres is None and ratio != 1:
        raise InputError(f"ratio is {ratio} but there are no fibres; give them, or leave it at 1")
    duration = float(_checks.positive("duration", duration, ()))
    triangles = _checks.indices(
        "layer", np.empty((0, 3)) if layer is None else layer, mesh.n_points
    )
    if triangles.shape[1:] != (3,):
        raise InputError(f"layer has shape {triangles.shape}; it must have shape (n, 3)")
    wanted = [
        _checks.one_each(name, _speeds(name, values), count, item)
        for name, values, count, item in (
            ("speed", speed, mesh.n_cells, "cell"),
            ("layer_speed", 1 if layer_speed is None else layer_speed, len(triangles), "triangle"),
        )
    ]
    (levels, tissue_bins), (layer_levels, layer_bins) = (_bin(s, bins, tolerance) for s in wanted)
    regions = [(v, v * ratio**0.5) for v in levels] + [(v, v) for v in layer_levels]
    speeds = np.concatenate(wanted)
    conducts = speeds > 0
    if not conducts.any():
        raise InputError("every speed is 0; give some cells a speed")
    tags = np.where(conducts, 1 + np.concatenate([tissue_bins, len(levels) + layer_bins]), 0)
    # A zero vector would mark bath, so isotropic cells get a direction too.
    directions = np.concatenate(
        [
            cell_fibres(mesh, (1, 0, 0) if fibres is None else fibres, bath=wanted[0] == 0),
            np.broadcast_to((1.0, 0.0, 0.0), triangles.shape),
        ]
    )
    starts = _stimuli(stimuli, mesh.n_points)
    shift = max(0.0, -min(start for _, start in starts))
    end = max(start for _, start in starts) + shift + duration

    files: dict[str, Iterable[str]] = {
        ".pts": _lines(mesh.n_points, ("%.4f %.4f %.4f", mesh.points * _SCALE)),
        ".elem": _lines(len(tags), *_elements([*mesh.blocks, triangles], tags)),
        ".lon": _lines(1, ("%.8f %.8f %.8f", directions)),
        **{
            f"_stim{k}.vtx": _lines(f"{len(nodes)}\nintra", ("%d", nodes))
            for k, (nodes, _) in enumerate(starts)
        },
        ".par": _parameters(base.name, regions, [start + shift for _, start in starts], end),
    }
    earlier = named([f"{base.name}{ending}" for ending in files])
    with replacing_files(base.parent, f"{base.name}.par", earlier, overwrite) as staged:
        for ending, text in files.items():
            with (staged / f"{base.name}{ending}").open(
                "w", encoding="ascii", newline="\n"
            ) as file:
                file.writelines(text)
    binned = np.concatenate([[0.0], levels, layer_levels])[tags]
    error = float(np.abs(speeds[conducts] / binned[conducts] - 1).max())
    in_tissue, in_layer = np.split(binned, [mesh.n_cells])
    return WrittenModel(Path(f"{base}.par"), in_tissue, in_layer, len(regions), error, shift)


def _speeds(name: str, values: ArrayLike) -> Floats:
    speeds = _checks.finite(name, values)
    if (speeds < 0).any():
        raise InputError(f"{_checks.first_offender(name, speeds, speeds < 0)}; give 0 or more")
    return speeds


def _bin(speeds: Floats, bins: int | None, tolerance: float | None) -> tuple[Floats, Ints]:
    """The bins' speeds, and each cell's bin.

    Starting each bin at the slowest speed still left needs the fewest bins for a tolerance, and
    bisection on that tolerance gives the least error for a number of bins.
    """
    distinct = np.unique(speeds[speeds > 0])

    def firsts(error: float, most: int) -> list[int]:
        """Where each bin begins and the last one ends, given up once there are too many."""
        edges = [0]
        while edges[-1] < len(distinct) and len(edges) <= most:
            fastest = distinct[edges[-1]] * ((1 + error) / (1 - error))
            edges.append(int(distinct.searchsorted(fastest, "right")))
        return edges

    if bins is None:
        error = float(
            _checks.finite("tolerance", DEFAULT_TOLERANCE if tolerance is None else tolerance, ())
        )
        if not 0 <= error < 1:
            raise InputError(f"tolerance is {error}; give a fraction from 0 to below 1")
        edges = firsts(error, MAX_BINS)
        if edges[-1] < len(distinct):
            raise InputError(f"tolerance {error} needs over {MAX_BINS:,} regions; raise it")
    elif tolerance is not None:
        raise InputError("bins and tolerance each settle the other; give only one")
    else:
        bins = _checks.whole("bins", bins, 1, MAX_BINS)
        low, high = 0.0, 0.0 if len(distinct) <= bins else 1 - 1e-15
        while high - low > 1e-9:
            middle = (low + high) / 2
            low, high = (
                (low, middle) if firsts(middle, bins)[-1] == len(distinct) else (middle, high)
            )
        edges = firsts(high, bins)
    cuts = np.array(edges)
    slowest, fastest = distinct[cuts[:-1]], distinct[cuts[1:] - 1]
    return (slowest + fastest) / 2, np.searchsorted(fastest, speeds)


def _stimuli(
    stimuli: Sequence[tuple[ArrayLike, ArrayLike]], n_points: int
) -> list[tuple[Ints, float]]:
    """Nodes that start together, and when."""
    starts = []
    for k, (given_nodes, given_times) in enumerate(stimuli):
        nodes = _checks.indices(f"stimuli[{k}] nodes", given_nodes, n_points).ravel()
        name = f"stimuli[{k}] start"
        times = _checks.one_each(name, _checks.finite(name, given_times), len(nodes), "node")
        for time in np.unique(times)[: MAX_STIMULI + 1]:
            starts.append((np.unique(nodes[times == time]), float(time)))
    if not 0 < len(starts) <= MAX_STIMULI:
        raise InputError(f"give from 1 to {MAX_STIMULI:,} stimuli, each with nodes and one start")
    return starts


def _elements(blocks: list[NDArray[np.int32]], tags: Ints) -> list[tuple[str, NDArray[Any]]]:
    parts = np.split(tags, np.cumsum([len(block) for block in blocks])[:-1])
    return [
        (_CODES[block.shape[1]] + " %d" * (block.shape[1] + 1), np.column_stack([block, part]))
        for block, part in zip(blocks, parts, strict=True)
    ]


def _lines(header: object, *tables: tuple[str, NDArray[Any]]) -> Iterable[str]:
    """Formatting many rows at once is several times faster than `numpy.savetxt`."""
    yield f"{header}\n"
    for row_format, table in tables:
        for start in range(0, len(table), 4096):
            rows = table[start : start + 4096]
            yield f"{row_format}\n" * len(rows) % tuple(rows.ravel().tolist())


def _parameters(
    name: str, regions: list[tuple[float, float]], starts: list[float], end: float
) -> Iterable[str]:
    settings: dict[str, object] = {
        "meshname": name,
        "simID": f"{name}_run",
        "tend": end,
        "dream.solve": 0,
        "dream.fim.tol": 0.001,
        "dream.fim.max_iter": 1_000_000,  # nodes not reached by then would be left at -1
        "num_phys_regions": 1,
        "phys_region[0].ptype": 2,
        "phys_region[0].num_IDs": len(regions),
        **{f"phys_region[0].ID[{k}]": k + 1 for k in range(len(regions))},
        "num_gregions": len(regions),
    }
    for k, (along, across) in enumerate(regions):
        settings |= {f"gregion[{k}].num_IDs": 1, f"gregion[{k}].ID[0]": k + 1}
        for axis, value in zip("ltn", (along, across, across), strict=True):
            settings[f"gregion[{k}].dream.vel_{axis}"] = f"{value * _SCALE:.12g}"
    settings["num_stim"] = len(starts)
    for k, start in enumerate(starts):
        settings[f"stim[{k}].elec.vtx_file"] = f"{name}_stim{k}.vtx"
        settings[f"stim[{k}].ptcl.start"] = start
    yield f"# Eikonal model in um, ms and mm/s. In this folder, run: openCARP +F {name}.par\n"
    yield from (f"{key} = {value}\n" for key, value in settings.items())


def read_model(path: str | os.PathLike[str]) -> CarpModel:
    """Read the ``.par`` file of a model such as `write_model` writes, and the files it names."""
    path = Path(path)
    with reading(path):
        lines = load_text(path).decode(errors="replace").splitlines()
        pairs = (line.partition("#")[0].partition("=") for line in lines)
        settings = {key.strip(): value.strip().strip('"') for key, _, value in pairs}

        def setting(key: str, kind: type = float) -> Any:
            try:
                return kind(settings[key])
            except (KeyError, ValueError):
                raise InputError(f"{key} is missing or not a {kind.__name__}; set it") from None

        raw = carp.read(path.parent / f"{setting('meshname', str)}.pts")
        raw.points, raw.faces_conduct = raw.points / _SCALE, True
        mesh = assemble(raw)
        tags, cell_tags = np.unique(mesh.cell_data["elemTag"], return_inverse=True)
        speeds = {}
        for k in range(setting("num_gregions", int)):
            along, across, normal = (setting(f"gregion[{k}].dream.vel_{axis}") for axis in "ltn")
            if across != normal:
                raise InputError(f"gregion[{k}] has vel_t unlike vel_n; make them equal")
            for j in range(setting(f"gregion[{k}].num_IDs", int)):
                speeds[setting(f"gregion[{k}].ID[{j}]", int)] = along, across
        listed = range(setting("phys_region[0].num_IDs", int))
        domain = {setting(f"phys_region[0].ID[{j}]", int) for j in listed}
        if missing := domain - set(speeds):
            raise InputError(f"no gregion lists the tag {min(missing)}; add it to one")
        table = _speeds("speeds", [speeds[tag] if tag in domain else (0, 0) for tag in tags])
        along, across = table[cell_tags].T
        sources, source_times = [], []
        for k in range(setting("num_stim", int)):
            name = setting(f"stim[{k}].elec.vtx_file", str).removesuffix(".vtx")
            sources.append(read_vtx(path.parent / f"{name}.vtx", mesh.n_points))
            source_times.append(np.full(len(sources[-1]), setting(f"stim[{k}].ptcl.start")))
        if not sources:
            raise InputError("it has no stimulus; add one")
        return CarpModel(
            mesh,
            along / _SCALE,
            cell_fibres(mesh, "fibre", bath=along == 0),
            _checks.finite("(vel_t / vel_l)²", np.where(along > 0, across / along, 1) ** 2),
            np.concatenate(sources),
            _checks.finite("ptcl.start", np.concatenate(source_times)),
        )
