"""Ablation plans and their costs, from a TOML file."""

import tomllib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._archive import PathLike
from ..anatomy.mesh import Mesh
from ..errors import InputError, naming
from ..io.meshes import read_mesh
from .case_file import MAX_BYTES
from .lesions import Lesion

FORMAT_VERSION = 1
NUMBER = (int, float)
# The keys of each kind of table, and their types.
FILE = {"format_version": int, "plan": dict, "costs": dict, "scar": dict, "fibrosis": dict}
PLAN = {"cost": NUMBER, "extends": str, "line": list, "patch": list}
LINE = {"path": list, "width": NUMBER, "name": str}
ARRAY = {"file": str, "array": str, "unit": str}
SPELLING = {
    int: "a whole number",
    NUMBER: "a number, without quotes",
    str: "text in quotes",
    dict: "a table, under a heading in single brackets",
    list: "a list, or tables under headings in double brackets",
}


def read_plans(path: PathLike) -> dict[str, Any]:
    """Keywords for `risk`: plans and plan_costs, and costs, scar and fibrosis if the file has
    them. Paths in the file are relative to it."""
    file = Path(path)
    with naming(file.name):
        document = _table("the file", _document(file), FILE, "plan")
        if document.get("format_version", 1) > FORMAT_VERSION:
            raise InputError("its format_version is newer than this release's; upgrade")
        plans: dict[str, list[Any]] = {}
        costs = {}
        for name, given in document["plan"].items():
            plan = _table(where := f"plan.{name}", given, PLAN)
            if "extends" in plan and plan["extends"] not in plans:
                raise InputError(
                    f"{where}.extends is {plan['extends']!r}; name a plan above it: {list(plans)}"
                )
            plans[name] = [
                *(plans[plan["extends"]] if "extends" in plan else []),
                *(Lesion(**_table(f"{where}.line", t, LINE, "path")) for t in plan.get("line", [])),
                *(_array(f"{where}.patch", t, file.parent) for t in plan.get("patch", [])),
            ]
            costs[name] = plan.get("cost", 0.0)
        arrays = {
            k: _array(k, document[k], file.parent) for k in document.keys() & {"scar", "fibrosis"}
        }
        return {"plans": plans, "plan_costs": costs, "costs": document.get("costs"), **arrays}


def _document(file: Path) -> dict[str, Any]:
    try:
        if file.stat().st_size > MAX_BYTES:
            raise ValueError("it is over 1 MB")
        return tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}; give the file of plans") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{error}; give the plans as TOML, saved as UTF-8") from None


def _table(where: str, table: Any, kinds: dict[Any, Any], *required: str) -> dict[str, Any]:
    if not isinstance(table, dict):
        raise InputError(f"{where} must be {SPELLING[dict]}")
    for key, value in table.items():
        if key not in kinds:
            raise InputError(f"{where} has the key {key!r}; its keys are {', '.join(kinds)}")
        if isinstance(value, bool) or not isinstance(value, kinds[key]):
            raise InputError(f"in {where}, {key} must be {SPELLING[kinds[key]]}")
    for key in required:
        if key not in table:
            raise InputError(f"{where} has no {key}; add one")
    return table


def _array(where: str, table: Any, folder: Path) -> NDArray[np.generic]:
    """A point or cell array of another file that holds the same mesh."""
    _table(where, table, ARRAY, "file", "array")
    with naming(where):
        mesh = read_mesh(folder / table["file"], table.get("unit"))
        arrays = mesh.point_data | mesh.cell_data if isinstance(mesh, Mesh) else {}
        if table["array"] not in arrays:
            raise InputError(f"{table['file']} has no {table['array']!r}; choose from {[*arrays]}")
        return arrays[table["array"]]
