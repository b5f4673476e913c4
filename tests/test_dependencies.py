"""pyproject.toml asks for the libraries that the package uses, and for no others."""

import ast
import re
import sys
import tomllib
from pathlib import Path

import cardiobayes as cb

PYPROJECT = Path(__file__).parents[1] / "pyproject.toml"
PROJECT = tomllib.loads(PYPROJECT.read_text(encoding="utf-8"))["project"]
DISTRIBUTIONS = {"vtkmodules": "vtk"}
# Wanted by the extra's users, in their own scripts.
NEVER_IMPORTED = {"dask-jobqueue"}


def modules_named(node):
    match node:
        case ast.Import(names):
            return [alias.name for alias in names]
        case ast.ImportFrom(module, _, 0):
            return [module]
        case ast.Call(ast.Name("import_module" | "find_spec"), [ast.Constant(name), *_]):
            return [name]
    return []


def test_the_declared_libraries_are_the_imported_ones():
    imported = {
        name.partition(".")[0]
        for file in Path(cb.__file__).parent.rglob("*.py")
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8")))
        for name in modules_named(node)
    } - {*sys.stdlib_module_names, "cardiobayes"}
    extras = PROJECT["optional-dependencies"]
    features = [line for name in extras.keys() - {"test", "dev", "peers"} for line in extras[name]]
    declared = {re.match(r"[\w-]+", line)[0] for line in PROJECT["dependencies"] + features}
    assert {DISTRIBUTIONS.get(name, name) for name in imported} == declared - NEVER_IMPORTED
