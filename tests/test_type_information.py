"""What type checkers are told is what the package has at run time."""

import ast
import re
from pathlib import Path

import pytest

import cardiobayes as cb
import every_kernel
from cardiobayes._native import core

ROOT = Path(cb.__file__).parent
STUB = ast.parse((ROOT / "_core.pyi").read_text(encoding="utf-8"))
# From the signatures that pybind11 writes, to the stub's spelling.
SPELLINGS = {
    r"\b(typing|numpy|collections\.abc|cardiobayes\._core_\w+)\.": "",
    r"SupportsInt( \| SupportsIndex)?": "int",
    r"SupportsFloat( \| SupportsIndex)?": "float",
    r"Annotated\[ArrayLike, float\d+\]": "_Reals",
    r"Annotated\[ArrayLike, int\d+\]": "_Ints",
    r"Annotated\[ArrayLike, bool\]": "_Bools",
    r'Annotated\[(\S+), "FixedSize\(\d\)"\]': r"\1",
    r"NDArray\[float(\d+)\]": r"_F\1",
    r"NDArray\[int(\d+)\]": r"_I\1",
}


def declared():
    for node in STUB.body:
        if isinstance(node, ast.FunctionDef):
            yield node.name, node
        elif isinstance(node, ast.ClassDef):
            yield from ((f"{node.name}.{m.name}", m) for m in node.body if hasattr(m, "name"))


def compiled():
    """Each function and method as (owner, attribute), by its name in the stub."""
    for name, value in vars(core).items():
        if isinstance(value, type):
            for member in vars(value):
                if (getattr(value, member).__doc__ or "").startswith(f"{member}("):
                    yield f"{name}.{member}", (value, member)
        elif callable(value) and not name.startswith("_"):
            yield name, (core, name)


DECLARED, COMPILED = dict(declared()), dict(compiled())


def types(function):
    arguments = [a for a in function.args.posonlyargs + function.args.args if a.arg != "self"]
    return [ast.unparse(node) for node in (*(a.annotation for a in arguments), function.returns)]


def test_the_stub_has_the_compiled_modules_names():
    named = [n.name for n in STUB.body if hasattr(n, "name")]
    constants = {n.target.id: n.annotation.id for n in STUB.body if isinstance(n, ast.AnnAssign)}
    constants = {name: kind for name, kind in constants.items() if kind != "TypeAlias"}
    assert {*named, *constants} == {name for name in vars(core) if not name.startswith("_")}
    assert constants == {name: type(getattr(core, name)).__name__ for name in constants}
    assert DECLARED.keys() == COMPILED.keys()


@pytest.mark.parametrize("name", DECLARED)
def test_the_stub_has_the_compiled_signature(name):
    signature = getattr(*COMPILED[name]).__doc__.splitlines()[0]
    for theirs, ours in SPELLINGS.items():
        signature = re.sub(theirs, ours, signature)
    true_types = types(ast.parse(f"def {signature}: ...").body[0])
    for stated, true in zip(types(DECLARED[name]), true_types, strict=True):
        # The stub may say what a plain container holds, and that a pointer may be None.
        assert true in (
            "object",
            stated,
            stated.partition("[")[0],
            stated.replace("Parts | None", "Parts"),
        )


def test_the_tour_of_the_kernels_calls_every_one(monkeypatch):
    called = set()

    def noting(name, function):
        return lambda *arguments: called.add(name) or function(*arguments)

    for name, (owner, attribute) in COMPILED.items():
        monkeypatch.setattr(owner, attribute, noting(name, getattr(owner, attribute)))
    list(every_kernel.answers())
    # One is called at import, and the other only for chains that fail.
    assert COMPILED.keys() - called == {"highest_level", "Chains.add_langevin"}


def test_type_checkers_find_each_public_name_where_python_does():
    source = ast.parse((ROOT / "__init__.py").read_text(encoding="utf-8"))
    imports = [n for n in ast.walk(source) if isinstance(n, ast.ImportFrom) and n.level]
    seen = {alias.name: node.module for node in imports for alias in node.names}
    assert seen.keys() == set(cb.__all__)
    assert {name: seen[name] for name in cb._LAZY} == cb._LAZY
    assert seen.keys() <= vars(cb).keys() | cb._LAZY.keys()
