"""JSON files of our own, which say what they are and in which format."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .._archive import MISSHAPEN
from .._saving import replacing
from ..errors import InputError
from .files import checked_size, reading

MAX_BYTES = 16_000_000


def document_text(kind: str, version: int, content: dict[str, Any]) -> str:
    return json.dumps({"kind": kind, "format_version": version, **content}, indent=1) + "\n"


def save_document(
    path: Path, kind: str, version: int, content: dict[str, Any], overwrite: bool
) -> None:
    with replacing(path, overwrite) as file:
        file.write_text(document_text(kind, version, content), "utf-8")


@contextmanager
def loading_document(path: Path, kind: str, version: int) -> Iterator[dict[str, Any]]:
    """Its content. A missing or misshapen key is reported as damage."""
    with reading(path):
        try:
            if checked_size(path) > MAX_BYTES:
                raise ValueError
            document = json.loads(path.read_bytes())
            if document["kind"] != kind:
                raise ValueError
            if document["format_version"] > version:
                raise InputError("its format is newer than this release's; upgrade cardiobayes")
            yield document
        except InputError:
            raise
        except json.JSONDecodeError as error:
            raise InputError(f"it is not valid JSON ({error}); copy or make it again") from None
        except MISSHAPEN:
            raise InputError(f"it is not a whole {kind} file; copy or make it again") from None
