"""Runs the code of every page, in order, in an empty folder of its own.

- A page's `python` blocks share their variables. One that tests `__name__` runs as a script.
- Each command of an `sh` block is `cardiobayes`, which must succeed, or is in `CHECKED_ONLY`.
- `toml` blocks go through the reader of plans or of cases, and `json` must parse. `text` is output.
- A block whose first line is a comment with only a file's name is saved as that file.
- A file of `manual_samples` appears when a block first names it other than as an output.
- What would need a cluster (`CLUSTER`) is parsed and its calls are checked, but it is not run.
"""

import ast
import inspect
import json
import re
import shlex
import subprocess
import sys
import tomllib
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import pytest

import cardiobayes as cb
from cardiobayes.cli import app, main
from cardiobayes.studies.plan_file import read_plans
from manual_pages import PAGES, ROOT, page_name, tokens
from manual_samples import CASE, MAKERS, supply

CLUSTER = re.compile(r"dask_jobqueue|--scheduler|scheduler_file|tcp://|tls://")
OUTPUT = r'-o |save\("|write_\w+\("'
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]


def extras_exist(words):
    for extras in re.findall(r"(?:\.|cardiobayes|\.whl)\[(.*?)\]", " ".join(words)):
        assert set(extras.split(",")) <= set(PROJECT["optional-dependencies"])


def paths_exist(words):
    for word in words:
        if word.startswith(("tests", "examples/", "docs/", ".ci/")):
            assert (ROOT / word.split("::")[0]).exists()


def module_exists(words):
    assert find_spec(words[words.index("-m") + 1])


# These install, build, measure, test or queue, so a test cannot run them. By their first words:
CHECKED_ONLY = {
    r"(\S*/)?pip |uv |python[\d.]* -m (venv|pip|build)|source \S*activate": extras_exist,
    r"pytest|\.ci/|python examples/|asv |auditwheel |cibuildwheel|valgrind ": paths_exist,
    r"python tests/fuzz\.py |clang\+\+ |\./numbers ": paths_exist,
    r"(\S*/)?python -m benches": module_exists,
    r"sbatch |srun |dask (scheduler|worker)": paths_exist,
}


class Reader:
    """Follows one page in the current folder."""

    def __init__(self, store):
        self.store, self.variables = store, {"__name__": "manual"}

    def read(self, page):
        for block in (token for token in tokens(page) if token.type == "fence"):
            print(f"{page_name(page)}, line {block.map[0] + 1}")
            self.follow(block.info, block.content)

    def follow(self, language, code):
        assert language in ("python", "sh", "toml", "json", "text"), "name the block's language"
        if named := re.match(r"# ([\w/-]+\.\w+)\n", code):
            Path(named[1]).parent.mkdir(parents=True, exist_ok=True)
            Path(named[1]).write_text(code, encoding="utf-8")
        getattr(self, language)(code)

    def bring(self, text):
        for name in MAKERS:
            found = re.search(rf'({OUTPUT}|[ "=]){re.escape(name)}[ "/]', text)
            if found and not re.match(OUTPUT, found[1]) and not Path(name).exists():
                supply(name, self.store, Path.cwd())

    def python(self, code):
        if CLUSTER.search(code):
            return check_calls(code, self.variables)
        self.bring(" ".join(re.findall(r'(?:save\(|write_\w+\()?"[^"\n]*"', code)))
        if "__name__" in code:
            Path("script.py").write_text(code, encoding="utf-8")
            subprocess.run([sys.executable, "script.py"], check=True, timeout=600)
        else:
            exec(code, self.variables)

    def sh(self, code):
        for line in code.replace("\\\n", " ").splitlines():
            for command in shlex.join(shlex.split(line, comments=True)).split(" '&&' "):
                if command:
                    self.command(re.sub(r"^([A-Z_]+=\S* )*", "", command))

    def command(self, command):
        program, *words = shlex.split(command)
        if program != "cardiobayes":
            checks = [check for start, check in CHECKED_ONLY.items() if re.match(start, command)]
            assert checks, f"there is no rule for {command}"
            return checks[0]([program, *words])
        if CLUSTER.search(command):
            return app.parse_args(words, exit_on_error=False)
        self.bring(f" {' '.join(words[1:])} ")
        words = [str(path) for word in words for path in expanded(word)]
        assert main(words) == 0, command

    def toml(self, code):
        self.bring(code)
        document = tomllib.loads(code)
        if "mesh" not in document and "plan" not in document:  # a table to add to a case
            self.bring(code := CASE + code)
        Path("block.toml").write_text(code, encoding="utf-8")
        (read_plans if "plan" in document else cb.read_case)("block.toml")

    def json(self, code):
        json.loads(code)

    def text(self, code):
        """Output, or a table's layout."""


def expanded(word):
    return sorted(Path().glob(word)) if "*" in word else [word]


def check_calls(code, variables):
    """The imports succeed, and whatever they offer takes the arguments that it is given."""
    tree, known = ast.parse(code), dict(variables)
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            exec(ast.unparse(node), known)
    for call in (node for node in ast.walk(tree) if isinstance(node, ast.Call)):
        if re.fullmatch(r"[\w.]+", name := ast.unparse(call.func)):
            with suppress(NameError, ValueError):  # the block's own variable, or a built-in
                signature = inspect.signature(eval(name, known))
                signature.bind(*call.args, **{word.arg: None for word in call.keywords})


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return tmp_path_factory.mktemp("stand-ins")


@pytest.fixture
def reader(store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Reader(store)


def test_the_readme_runs_and_its_demo_prints_estimates_near_their_truth(reader, capsys):
    reader.read(PAGES[0])
    rows = re.findall(r"speed\.\w+ \(m/s\) +(\S+) +(\S+)", capsys.readouterr().out)
    assert len(rows) == 3
    for truth, estimate in rows:
        assert float(estimate) == pytest.approx(float(truth), rel=0.1)


@pytest.mark.parametrize("page", PAGES[1:], ids=page_name)
def test_the_code_of_a_page_runs(reader, page):
    reader.read(page)


@pytest.mark.parametrize(
    ("language", "code", "error"),
    [
        ("bash", "ls", AssertionError),
        ("sh", "ls", AssertionError),
        ("sh", "pip install . && cardiobayes inspect absent.vtu", AssertionError),
        ("sh", 'pip install ".[test,absent]"', AssertionError),
        ("sh", "pytest tests/absent", AssertionError),
        ("sh", "LEVEL=1 python -m benches.absent", AssertionError),
        ("python", "import cardiobayes as cb\ncb.personalise('tcp://', absent=1)", TypeError),
        ("toml", "[errors]\nabsent = true\n", cb.InputError),
    ],
)
def test_a_wrong_block_fails(reader, language, code, error):
    with pytest.raises(error):
        reader.follow(language, code)
