"""What the manual says of links, names, options and keys agrees with the tree."""

import inspect
import re
import tomllib
from functools import reduce
from itertools import pairwise
from urllib.parse import urlsplit

import pytest

import cardiobayes as cb
from cardiobayes.cli import app
from cardiobayes.studies import case_schema, toml_file
from manual_pages import PAGES, ROOT, page_name, tokens

COMMANDS = [name for name in app if not name.startswith("-")]


def text(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def spans(page, *kinds):
    return [span for token in tokens(page) for span in token.children or () if span.type in kinds]


def links(page):
    """The file and the anchor of each link within the project."""
    for span in spans(page, "link_open", "image"):
        url = urlsplit(span.attrs.get("href") or span.attrs["src"])
        if not url.scheme:
            yield (page.parent / url.path).resolve() if url.path else page, url.fragment


def anchors(page):
    """As GitHub makes them."""
    for before, heading in pairwise(tokens(page)):
        if before.type == "heading_open":
            title = "".join(span.content for span in heading.children)
            yield re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_links_resolve(page):
    for target, anchor in links(page):
        assert target.exists()
        assert not anchor or anchor in anchors(target), f"{target.name}#{anchor}"


def test_the_readme_links_every_page():
    assert set(PAGES[1:]) <= {target for target, _ in links(PAGES[0])}


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_quoted_names_options_and_paths_exist(page):
    options = {
        name
        for command in COMMANDS
        for argument in app[command].assemble_argument_collection()
        for name in argument.names
    }
    for code in (span.content for span in spans(page, "code_inline")):
        for name in re.findall(r"\bcb\.(?!NAME)([\w.]*\w)", code):
            reduce(getattr, name.split("."), cb)
        if code.startswith(("--", "cardiobayes ")):
            assert set(re.findall(r"--[\w-]+", code)) <= options | {"--help"}
        for module in re.findall(r"\bbenches(?:\.\w+)+", code):
            path = ROOT / module.replace(".", "/")
            assert path.is_dir() or path.with_suffix(".py").exists()
        for path in re.findall(r"(?<![\w/])(?:tests|examples|benches|cpp|\.ci)/[\w/.*-]*", code):
            assert any(ROOT.glob(path)), path


def test_every_command_is_listed():
    assert sorted(re.findall(r"^\| \[`(\w+)`\]", text("commands.md"), re.M)) == sorted(COMMANDS)


@pytest.mark.parametrize("example", sorted((ROOT / "examples").glob("*.py")), ids=lambda p: p.stem)
def test_some_test_runs_the_example(example):
    use = re.compile(rf"run_path\(.*examples/{example.name}|\b{example.stem}\.main\(")
    assert any(use.search(test.read_text("utf-8")) for test in ROOT.glob("tests/**/test_*.py"))


def signature(function):
    """Without `self` and annotations, and with `...` for a default that is an object."""
    found = inspect.signature(function)
    plain = [p.replace(annotation=p.empty) for p in found.parameters.values() if p.name != "self"]
    return re.sub(r"=(<\w+>|\w+\(.*?\))", "=...", str(inspect.Signature(plain))).replace("'", '"')


def test_the_python_reference_has_every_name_with_its_signature():
    listed, wrong = [], []
    for indent, name, given in re.findall(r"^( *)- `(?:cb)?\.(\w+)(.*?)`", text("api.md"), re.M):
        listed += [] if indent else [name]
        found = getattr(getattr(cb, listed[-1]) if indent else cb, name)
        # A class that only the package constructs is listed by its name alone.
        if (given or inspect.isroutine(found)) and given != signature(found):
            wrong.append(name + signature(found))
    assert not wrong, "docs/api.md should say:\n" + "\n".join(wrong)
    assert sorted(listed) == sorted(cb.__all__)


def test_the_case_file_reference_has_the_keys_and_defaults_of_the_schema():
    page = text("case-file.md")
    for key in toml_file.keys_of(case_schema.CaseFile):
        assert re.search(rf"`{key}`|\b{key} = |\[{key}[].]", page), f"{key} is not explained"

    sections = dict(re.findall(r"^## \[+(\w+)\S*\n(.*?)(?=^## |\Z)", page, re.M | re.S))
    schema = case_schema.CaseFile.model_json_schema()
    for name in schema["properties"].keys() - {"format_version", "surfaces"}:
        table = re.search(r"\$defs/(\w+)", str(schema["properties"][name]))[1]
        fields = getattr(case_schema, table).model_fields
        rows = re.search(r"\| Key \| Default .*\n.*\n((\|.*\n)+)", sections[name])[1].splitlines()
        defaults = {
            key: row.split("|")[2].strip(" `")
            for row in rows
            for key in re.findall(r"`(\w+)`", row.split("|")[1])
        }
        assert defaults.keys() == fields.keys()
        for key, field in fields.items():
            assert (defaults[key] == "required") == field.is_required(), key
            if field.default and not field.is_required():
                assert tomllib.loads(f"value = {defaults[key]}")["value"] == field.default, key
