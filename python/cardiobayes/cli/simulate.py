"""The command that solves the forward model once."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import cardiobayes as cb

from ..errors import InputError, naming
from .console import OUTPUT, SIGNED, Overwrite, check_file, numbers


def simulate(
    file: Path,
    *,
    output: Annotated[Path, OUTPUT],
    speed: list[str] | None = None,
    source: Annotated[list[str] | None, SIGNED] = None,
    labels: str | None = None,
    fibres: Annotated[str | None, SIGNED] = None,
    anisotropy: float | None = None,
    diffusion: bool = False,
    c0: float | None = None,
    tau: float | None = None,
    unit: str | None = None,
    overwrite: Overwrite = False,
) -> None:
    """Compute activation times on a mesh, a label image or a case file.

    Parameters
    ----------
    file
        A mesh, a label image, or a case file ending in .toml.
    output
        A .vtu, .vti, .dat or .csv file.
    speed
        In m/s: a number, a cell array's name, or LABEL=SPEED. For a case, TISSUE=SPEED or
        fast_layer=SPEED. Repeat it for each.
    source
        A node number, a .vtx file, X,Y,Z in mm or voxel:I,J,K, and optionally @TIME in ms.
        Repeat it for each. For a case, by default its onset.
    labels
        The cell array that holds the labels.
    fibres
        An array's name, rule-based, or one direction X,Y,Z. By default tissue is isotropic.
    anisotropy
        The square of the speed across the fibre over that along it. By default 0.15.
    diffusion
        Add the curvature term.
    c0
        The curvature term's dimensionless constant. By default 2.5.
    tau
        The curvature term's time constant in ms. By default 1.
    unit
        The mesh's unit: um, mm, cm or m.
    """
    from ..studies import simulate as study

    constants: dict[str, Any] = {k: v for k, v in (("c0", c0), ("tau", tau)) if v is not None}
    check_file(study.checked_name(output), overwrite)
    if file.suffix.lower() == ".toml":
        if diffusion or constants or {labels, fibres, anisotropy, unit} != {None}:
            raise InputError("a case takes only --speed and --source; set the rest in its file")
        case = cb.read_case(file, maps=False)
        sources = _sources(source, case.mesh) if source else ()
        simulation = study.simulate_case(case, _named_speeds(speed or []), *sources)
    else:
        if not speed or not source:
            raise InputError("a mesh needs --speed and --source, as in --speed 0.6 --source 0")
        if constants and not diffusion:
            raise InputError("--c0 and --tau belong to the curvature term; add --diffusion")
        mesh = cb.read_mesh(file, unit)
        simulation = study.simulate(
            mesh,
            _mesh_speed(speed),
            *_sources(source, mesh),
            labels=labels,
            fibres=fibres and (numbers(fibres) or fibres),
            anisotropy=anisotropy,
            diffusion=cb.Diffusion(**constants) if diffusion else None,
        )
    simulation.save(output, overwrite=overwrite)
    print(f"{simulation}\nThe times are in {output}")


def _named_speeds(texts: Sequence[str], unnamed: bool = False) -> dict[Any, float]:
    speeds: dict[Any, float] = {}
    for text in texts:
        name, _, value = text.rpartition("=")
        if len(number := numbers(value)) != 1 or not (name or unnamed):
            raise InputError(f"--speed is {text!r}; give NAME=SPEED in m/s, with a decimal point")
        if (name or None) in speeds:
            raise InputError(f"--speed {text} repeats an earlier one; give each speed once")
        speeds[name or None] = number[0]
    return speeds


def _mesh_speed(texts: Sequence[str]) -> Any:
    if len(texts) == 1 and "=" not in texts[0]:
        number = numbers(texts[0])
        return number[0] if len(number) == 1 else texts[0]
    return _named_speeds(texts, unnamed=True)


def _sources(texts: Sequence[str], mesh: cb.Mesh | cb.Grid) -> tuple[list[Any], list[float]]:
    sources, times = [], []
    for text in texts:
        place, _, time = text.rpartition("@")
        start = numbers(time) if place else []
        with naming(f"--source {text}"):
            found = _place(place if len(start) == 1 else text, mesh)
        sources += found
        times += (start or [0.0]) * len(found)
    return sources, times


def _place(text: str, mesh: cb.Mesh | cb.Grid) -> list[Any]:
    from .. import _checks
    from ..io.carp_data import read_vtx

    if len(position := numbers(text)) == 3:
        return [cb.Onset(position)]
    if isinstance(mesh, cb.Grid):
        if text.startswith("voxel:") and (index := numbers(text.removeprefix("voxel:"), int)):
            return [index]
        raise InputError("in an image give X,Y,Z in mm or voxel:I,J,K, and optionally @TIME")
    if text.lower().endswith(".vtx"):
        return read_vtx(text, mesh.n_points).tolist()
    if len(node := numbers(text, int)) == 1:
        return [_checks.whole("the node", node[0], 0, mesh.n_points - 1)]
    raise InputError("give a node number, a .vtx file or X,Y,Z in mm, and optionally @TIME")
