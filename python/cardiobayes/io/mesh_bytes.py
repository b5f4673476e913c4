"""Numbers from the bytes of a mesh file, text or binary.

Nothing is allocated on the word of a declared count: it is compared with what the file holds.
"""

import codecs
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._checks import Ints
from .._native import core
from ..errors import InputError
from .files import MAX_FILE_BYTES, checked_size

CUT_SHORT = "it is cut short or its count is wrong, so copy or export it again"
# zlib packs at most this many bytes into one.
MAX_COMPRESSION = 1032


def load(path: Path) -> bytes:
    checked_size(path)
    return path.read_bytes()


def load_text(path: Path) -> bytes:
    """ASCII or UTF-8 text, undecoded since only its numbers and keywords matter."""
    data = load(path)
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise InputError("it is UTF-16 text; save it as UTF-8 or ASCII")
    return data.removeprefix(codecs.BOM_UTF8)


def declared_count(word: str | bytes) -> int:
    """Like `int`, but only for what fits 64 bits, which NumPy and `float` then take."""
    if not 0 <= (count := int(word)) < 2**63:
        raise ValueError(f"{word[:30]!r} is not a count")
    return count


def whole_numbers(values: NDArray[Any], what: str) -> NDArray[np.int32]:
    integers = values.astype(np.int32, copy=False)
    if integers is not values and (wrong := integers != values).any():
        raise InputError(f"{values[wrong][0]} is not valid as {what}; export the file again")
    return integers


@dataclass
class Rows:
    """The numbers on lines of text, how many each line holds, and its number in the file.

    `lines` count from `first_line`, which takes a pass over the file and so waits for an error.
    """

    values: NDArray[Any]
    widths: Ints
    lines: Ints
    first_line: Callable[[], int]

    def __len__(self) -> int:
        return len(self.widths)

    @cached_property
    def starts(self) -> Ints:
        return np.cumsum(self.widths, dtype=np.int64) - self.widths

    def split(self, count: int) -> tuple["Rows", "Rows"]:
        """The first `count` rows, and the rest."""
        cut = self.widths[:count].sum()
        return (
            Rows(self.values[:cut], self.widths[:count], self.lines[:count], self.first_line),
            Rows(self.values[cut:], self.widths[count:], self.lines[count:], self.first_line),
        )

    def expect(self, count: float, items: str) -> "Rows":
        if count != len(self):
            raise InputError(
                f"it declares {count:,.0f} {items} but holds {len(self):,}; {CUT_SHORT}"
            )
        return self

    def counted(self, items: str) -> "Rows":
        """The rows after a first one that holds their number."""
        if not len(self) or self.widths[0] != 1:
            raise InputError(f"the number of {items} must come first, on a line of its own; add it")
        return self.split(1)[1].expect(self.values[0], items)

    def require(self, valid: NDArray[np.bool_], wanted: str) -> None:
        """Refuse the first row that is not `valid`, and say what it should hold."""
        if not valid.all():
            row = np.argmin(valid)
            remedy = CUT_SHORT if row == len(self) - 1 else "correct that line"
            line = self.first_line() + self.lines[row]
            raise InputError(f"line {line} must hold {wanted}; {remedy}")

    def table(self, width: int | None = None) -> NDArray[Any]:
        """Rows of one `width`, which by default is the first row's."""
        if width is None:
            width = int(self.widths[0]) if len(self) else 0
        self.require(self.widths == width, f"{width} number{'s' * (width != 1)}")
        return self.values.reshape(len(self), width)


def scan(
    data: bytes,
    begin: int = 0,
    end: int | None = None,
    *,
    integers: bool = False,
    keywords: Sequence[str] = (),
) -> Rows:
    """The lines of ``data[begin:end]`` that are not blank or comments.

    With `keywords` each line begins with one, which is read as its place in that list.
    """
    scanner = core.scan_integers if integers else core.scan_reals
    values, widths, bad = scanner(data, begin, len(data) if end is None else end, keywords)

    def first_line() -> int:
        return 1 + (data.count(b"\n", 0, begin) or data.count(b"\r", 0, begin))

    if bad is not None:
        word = data[begin + bad : begin + bad + 24].split(b"\n")[0].split(b" ")[0].rstrip()
        shown = word.decode(errors="replace")
        if not shown.replace("\t", "").isprintable():
            cause = "which is not plain text; save the file as ASCII or UTF-8"
        elif re.search("[,;]", shown):
            cause = "but numbers need a decimal point and blanks between them; save it that way"
        else:
            wanted = "a whole number" if integers else "a number"
            wanted += f" or, at its start, one of {' '.join(keywords)}" if keywords else ""
            cause = f"where it needs {wanted}; correct or remove that line"
        raise InputError(f"line {first_line() + len(widths)} has {shown!r}, {cause}")
    filled = np.flatnonzero(widths)
    return Rows(values, widths[filled], filled, first_line)


def keep_lines(data: bytes, keywords: Sequence[str]) -> Rows:
    """Scan only the lines that begin with one of `keywords`."""
    other = rf"(?m)^(?![ \t]*(?:{'|'.join(keywords)})\b).+".encode()
    return scan(re.sub(other, b"", b"\n".join(data.splitlines())), keywords=keywords)


class TextStream:
    """Numbers one after another, whatever lines they are on. Types are NumPy's codes."""

    def __init__(self, rows: Rows) -> None:
        self._values = rows.values
        self.position = 0

    def records(self, count: int, *fields: tuple[str, int]) -> list[NDArray[Any]]:
        """An array (count, length) for each (type, length) in a record."""
        lengths = [length for _, length in fields]
        end = self.position + _span(count, lengths, len(self._values) - self.position)
        table = self._values[self.position : end].reshape(count, sum(lengths))
        self.position = end
        return [
            part if code[0] == "f" else whole_numbers(part, "a count, tag or node number")
            for part, (code, _) in zip(
                np.hsplit(table, np.cumsum(lengths)[:-1]), fields, strict=True
            )
        ]

    def finish(self) -> None:
        if left := len(self._values) - self.position:
            raise InputError(f"it holds {left:,} more numbers than it declares; correct its counts")


class ByteStream:
    """The binary twin of `TextStream`; `order` is ``<`` or ``>``."""

    def __init__(self, data: bytes, position: int, order: str) -> None:
        self.data, self.position, self.order = data, position, order

    def records(self, count: int, *fields: tuple[str, int]) -> list[NDArray[Any]]:
        sizes = [np.dtype(code).itemsize * length for code, length in fields]
        span = _span(count, sizes, len(self.data) - self.position)
        table = np.frombuffer(self.data, np.uint8, span, self.position).reshape(count, sum(sizes))
        self.position += span
        return [
            part.copy().view(self.order + code).astype(code, copy=False)
            for part, (code, _) in zip(np.hsplit(table, np.cumsum(sizes)[:-1]), fields, strict=True)
        ]

    def runs(
        self, count: int, key: slice, layout: Callable[[bytes], tuple[int, int]]
    ) -> dict[bytes, tuple["ByteStream", Ints]]:
        """Sort records of varying size by the bytes at `key` within each.

        `layout` gives, for those bytes, the record's size and how many of the `count` items it
        holds. For each key come a stream of its records, and the first item of each.
        """
        data, done = self.data, 0
        found: dict[bytes, tuple[int, int, list[bytes], list[range]]] = {}
        while done < count:
            at = self.position
            head = data[at + key.start : at + key.stop]
            _span(1, [key.stop], len(data) - at)
            if head not in found:
                found[head] = (*layout(head), [], [])
            size, items, parts, rows = found[head]
            _span(1, [size], len(data) - at)
            most = min((len(data) - at) // size, max((count - done) // items, 1))
            run = 1
            while run < most and data.startswith(head, at + run * size + key.start):
                run += 1
                if run >= 16:  # a long run: look ahead as far again at once
                    shape = (min(run, most - run), size)
                    ahead = np.frombuffer(data, np.uint8, shape[0] * size, at + run * size)
                    same = (ahead.reshape(shape)[:, key] == list(head)).all(axis=1)
                    run += int(np.append(same, False).argmin())
            parts.append(data[at : at + run * size])
            rows.append(range(done, done + run * items, items))
            self.position += run * size
            done += run * items
        return {
            head: (
                ByteStream(b"".join(parts), 0, self.order),
                np.fromiter(chain.from_iterable(rows), np.int64),
            )
            for head, (_, _, parts, rows) in found.items()
        }

    def finish(self) -> None:
        if self.data[self.position :].strip():
            left = len(self.data) - self.position
            raise InputError(f"it holds {left:,} more bytes than it declares; export it again")


Stream = TextStream | ByteStream


def integers(stream: Stream, code: str, count: int) -> list[int]:
    """The next few whole numbers."""
    return list(stream.records(1, (code, count))[0][0].tolist())


def _span(count: int, lengths: list[int], available: int) -> int:
    span = count * sum(lengths)
    # Without records, or without fields, the span is zero however large the other is.
    if min(count, *lengths) < 0 or max(count, *lengths) > MAX_FILE_BYTES or span > available:
        declared = f"{count:,} records" if count != 1 else "another record"
        raise InputError(f"it declares {declared} where it has no room for that; {CUT_SHORT}")
    return span
