"""An error's message without whatever came from the user's files, for a table that is shared.

A patient's name can reach a message through a path, a map's or array's name, or a quoted line. No
list of such places stays complete, so the rule is the opposite: a word stays only if this package's
own source has it.
"""

import errno
import os
import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path

HIDDEN, LONGEST = "[...]", 500
_WORD = r"[^\W\d_]+(?:_[^\W\d_]+)*"
_QUOTED = r"""(?<!\w)'(?:[^'\\]|\\.)*'|(?<!\w)"(?:[^"\\]|\\.)*\""""
_PATH = r"(?:(?<![\w/])/(?=\S)|\b[A-Za-z]:\\|\\\\)[^;:\n]*"
_FILE = r"[^\s:]+\.\w+(?=: )"  # as readers begin their messages
_NUMBER = r"\d*[^\W\d]\w*\d\w*|(?<![\d.])\d{5,}\w*|\d+([-/.])\d+\1\d+"  # a code, or a date


def redacted(message: str, files: Iterable[str]) -> str:
    """`files` are the names of those that the message may be about."""
    text = message[: 4 * LONGEST]
    for code in errno.errorcode:
        text = text.replace(os.strerror(code), os.strerror(code).lower())
    text = re.sub(r"(?<=TOML: )\w+", lambda word: word[0].lower(), text)
    for name in sorted(filter(None, files), key=len, reverse=True):
        text = re.sub(rf"(?<![\w.]){re.escape(name)}(?![\w])", HIDDEN, text)
    text = re.sub(f"{_QUOTED}|{_PATH}", HIDDEN, text)
    text = re.sub(_FILE, lambda name: name[0] if _is_key(name[0]) else HIDDEN, text)
    text = re.sub(_NUMBER, HIDDEN, text)
    text = re.sub(_WORD, lambda word: word[0] if word[0] in _vocabulary() else HIDDEN, text)
    hidden = re.escape(HIDDEN)
    text = re.sub(rf"{hidden}(?:[\s,._'-]*{hidden})+", HIDDEN, text)
    text = re.sub(r"\n\s*", " | ", text)
    return " ".join(re.sub(rf"(^|(?<=: )){hidden}: ", "", text).split())[:LONGEST]


def _is_key(name: str) -> bool:
    """Of a case file, as map.file is."""
    from .case_schema import CaseFile

    return name.partition(".")[0] in CaseFile.model_fields


@cache
def _vocabulary() -> frozenset[str]:
    """Without capitalised words, since the source cites people."""
    sources = [path.read_text("utf-8") for path in Path(__file__).parents[1].rglob("*.py")]
    system = [os.strerror(code).lower() for code in errno.errorcode]
    words = set(re.findall(_WORD, " ".join([*sources, *system])))
    return frozenset(word for word in words if not word.istitle())
