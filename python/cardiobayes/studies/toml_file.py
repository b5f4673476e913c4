"""TOML files that people type: their text, and errors that list each wrong key."""

import re
import tomllib
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError

from ..errors import InputError

MAX_BYTES = 1_000_000
MOST_COMPLAINTS = 10
OTHER_FORM = ("should be a table", "should be a valid list", "should be a valid number")
# tomllib's time and memory grow as the square of the number of a key's parts.
_DEEP_KEY = re.compile(r"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){32}""")


def _printable(text: str) -> str:
    if not text.strip():
        raise ValueError("is empty; give a name")
    if min(text) < " ":
        raise ValueError(f"is {text!r}; write it with / between folders")
    return text


Text = Annotated[str, AfterValidator(_printable)]


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


Schema = TypeVar("Schema", bound=Table)


def read_text(file: Path) -> str:
    try:
        with file.open("rb") as stream:
            data = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}; give the .toml file's path") from None
    if len(data) > MAX_BYTES:
        raise InputError("it is over 1 MB; give the .toml file")
    try:
        return b"\n".join(data.splitlines()).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError("it is not UTF-8 text; save it as UTF-8") from None


def parse(text: str, schema: type[Schema]) -> Schema:
    if deep := _DEEP_KEY.search(text):
        raise InputError(f"the key {deep[0][:40]!r}... has over 32 parts; correct it")
    try:
        document = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        place = re.search(r"at line (\d+),", str(error))
        line = text.split("\n")[int(place[1]) - 1] if place else ""
        # Quoted, the line shows what an editor hides, such as a no-break space.
        remedy = f"correct {line[:200]!r}" if place else "correct that"
        remedy += ", and write paths with / between folders" * ("\\" in (line or text))
        raise InputError(f"it is not valid TOML: {error}; {remedy}") from None
    return validate(document, schema)


def validate(document: dict[str, Any], schema: type[Schema]) -> Schema:
    """The document as tables, or an error that lists each wrong key."""
    try:
        return schema.model_validate(document)
    except ValidationError as failure:
        errors = failure.errors()[: 20 * MOST_COMPLAINTS]
    # Where a value may take several forms, each form objects. Keep those that got furthest in.
    complaints: dict[str, list[str]] = {}
    known = keys_of(schema)
    for error in errors:
        key = _key(document, error["loc"], error["type"] == "missing")
        complaints.setdefault(key, []).append(_complaint(error, known))
    for texts in complaints.values():  # that a value is not of another form says least
        texts[:] = [text for text in texts if text not in OTHER_FORM] or texts
    lines = [
        f"{key} {', or '.join(dict.fromkeys(texts))}"
        for key, texts in complaints.items()
        if not any(other.startswith((f"{key}.", f"{key}[")) for other in complaints)
    ]
    raise InputError("\n  ".join(lines[:MOST_COMPLAINTS]))


def _key(document: Any, location: tuple[int | str, ...], missing: bool) -> str:
    """The location without the names that pydantic gives to the forms of a value."""
    key = ""
    for part in location:
        if isinstance(document, list) and isinstance(part, int):
            only_map = key == ".map" and len(document) == 1
            key, document = key if only_map else f"{key}[{part}]", document[part]
        elif isinstance(document, dict) and part in document:
            key, document = f"{key}.{part}", document[part]
    return (f"{key}.{location[-1]}" if missing else key).lstrip(".")


def _complaint(error: Any, known: set[str]) -> str:
    match error["type"], error["loc"]:
        case "missing", _:
            return "is missing"
        case "extra_forbidden", (*_, key):
            return f"is not a key of that table; {_advice(key, known)}"
        case "value_error", _:
            return str(error["ctx"]["error"])
        case "model_type" | "dict_type", _:
            return "should be a table"
        case "list_type", ("map",):
            return "should be headed [[map]], in double brackets"
        case "list_type", (*_, "line" | "patch"):
            return "should be a list, or be headed in double brackets"
        case "float_type", _ if isinstance(error["input"], str) and error["input"][-1:].isdigit():
            return "should be a number, without quotes"
        case "less_than_equal", ("format_version",):
            return "is newer than this release's; upgrade cardiobayes"
    return re.sub(r"^(Input|List|Dictionary) | after validation", "", error["msg"])


@cache
def keys_of(schema: type[Table]) -> set[str]:
    """Of all its tables."""
    whole = schema.model_json_schema()
    return {key for table in (whole, *whole["$defs"].values()) for key in table["properties"]}


def _advice(key: str, known: set[str]) -> str:
    if key in known:
        return "move it under its own heading"
    close = get_close_matches(key[:100].lower(), sorted(known), 1)
    return f"did you mean {close[0]}?" if close else "check its spelling, or remove it"
