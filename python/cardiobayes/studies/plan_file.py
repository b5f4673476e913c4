"""Ablation plans and their costs, from a TOML file."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from .._archive import PathLike
from ..anatomy.grid import Grid
from ..anatomy.mesh import Mesh
from ..errors import InputError, naming
from ..io.meshes import read_mesh
from ..mapping.lat_map import name_key
from . import toml_file
from .case_schema import Position
from .lesions import MOST_LINES, Lesion
from .risk import MOST_PLANS
from .toml_file import Table, Text

FORMAT_VERSION = 1


class ArrayTable(Table):
    """A point or cell array of another file that holds the same mesh."""

    file: Text
    array: str
    unit: str | None = None


class LineTable(Table):
    path: list[Position | float]
    width: float = Lesion.width
    name: str | None = None


class PlanTable(Table):
    cost: float = 0.0
    extends: str | None = None
    line: list[LineTable] = Field([], max_length=MOST_LINES)
    patch: list[ArrayTable] = Field([], max_length=MOST_LINES)


class PlanFile(Table):
    format_version: Annotated[int, Field(le=FORMAT_VERSION)] = FORMAT_VERSION
    plan: Annotated[dict[str, PlanTable], Field(max_length=MOST_PLANS)]
    costs: dict[str, float] | None = None
    scar: ArrayTable | None = None
    fibrosis: ArrayTable | None = None


def read_plans(path: PathLike) -> dict[str, Any]:
    """Keywords for `risk`: plans and plan_costs, and costs, scar and fibrosis if the file has
    them. Paths in the file are relative to it."""
    file = Path(path)
    read = cache(lambda name, unit: read_mesh(file.parent / name, unit))
    with naming(file.name):
        tables = toml_file.parse(toml_file.read_text(file), PlanFile)
        plans: dict[str, list[Any]] = {}
        for name, plan in tables.plan.items():
            plans[name] = [
                *([] if plan.extends is None else _extended(name, plan.extends, plans)),
                *(Lesion(**vars(line)) for line in plan.line),
                *(_array(f"plan.{name}.patch", patch, read) for patch in plan.patch),
            ]
        given = {"scar": tables.scar, "fibrosis": tables.fibrosis}
        arrays = {key: _array(key, table, read) for key, table in given.items() if table}
    costs = {name: plan.cost for name, plan in tables.plan.items()}
    return {"plans": plans, "plan_costs": costs, "costs": tables.costs, **arrays}


def _extended(name: str, wanted: str, above: dict[str, list[Any]]) -> list[Any]:
    alike = [wanted] if wanted in above else [n for n in above if name_key(n) == name_key(wanted)]
    if len(alike) != 1:
        raise InputError(f"plan.{name}.extends is {wanted!r}; name a plan above it: {list(above)}")
    return above[alike[0]]


def _array(key: str, table: ArrayTable, read: Callable[..., Mesh | Grid]) -> NDArray[np.generic]:
    with naming(key):
        mesh = read(table.file, table.unit)
        arrays = mesh.point_data | mesh.cell_data if isinstance(mesh, Mesh) else {}
        if table.array not in arrays:
            raise InputError(f"{table.file} has no {table.array!r}; choose from {[*arrays]}")
        return arrays[table.array]
