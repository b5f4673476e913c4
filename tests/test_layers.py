"""A package imports only from those before it, and the heavy libraries load only when used."""

import ast
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import pytest

import cardiobayes as cb

ROOT = Path(cb.__file__).parent
LAYERS = ["jobs", "anatomy", "forward", "inference", "mapping", "io", "report", "studies", "cli"]
FOUNDATION = {path.stem for path in ROOT.glob("*.py")} - {"__init__", "__main__"}


def imported_parts(source, package):
    """The names just below ``cardiobayes`` that some source imports, wherever it does so."""
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            names += [f"{module}.{alias.name}" for alias in node.names]
    paths = [[*name.split("."), "__init__"] for name in names]
    return {path[1] for path in paths if path[0] == "cardiobayes"} - {"__version__"}


def forbidden_imports(files, allowed):
    found = {}
    for file in files:
        package = ".".join(file.relative_to(ROOT.parent).parent.parts)
        parts = imported_parts(file.read_text(encoding="utf-8"), package)
        if parts - allowed:
            found[file.name] = parts - allowed
    return found


def test_every_form_of_import_is_noticed():
    source = "import cardiobayes.io.vtk\nfrom .. import cli\ndef f():\n from ..studies.a import b"
    assert imported_parts(source, "cardiobayes.anatomy") == {"io", "cli", "studies"}


def test_every_package_has_a_layer():
    assert {path.parent.name for path in ROOT.glob("*/__init__.py")} == set(LAYERS)


@pytest.mark.parametrize("layer", LAYERS)
def test_a_package_imports_only_from_those_before_it(layer):
    # Inference knows nothing of hearts.
    earlier = ["jobs"] if layer == "inference" else LAYERS[: LAYERS.index(layer)]
    allowed = {*FOUNDATION, *earlier, layer, "instruction_set"}
    if layer == LAYERS[-1]:
        allowed.add("__init__")  # the public interface, which gathers all the others
    assert not forbidden_imports((ROOT / layer).rglob("*.py"), allowed)


def test_the_foundation_imports_no_package():
    files = [ROOT / f"{name}.py" for name in FOUNDATION]
    assert not forbidden_imports(files, {*FOUNDATION, "_core"})


def test_importing_loads_no_library_but_numpy():
    script = (
        "import sys, numpy; before = set(sys.modules); import cardiobayes;"
        "print(*{name.partition('.')[0] for name in set(sys.modules) - before})"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    # Cython's runtime comes with numpy.random.
    libraries = {name for name in loaded if "cython" not in name} - sys.stdlib_module_names
    assert libraries - {"numpy"} == {"cardiobayes"}


@pytest.mark.parametrize("name", ["py.typed", "report/page.js", "report/page.css"])
def test_the_package_carries_its_data(name):
    assert (ROOT / name).is_file()
