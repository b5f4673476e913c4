"""What a column's or an array's name says: the quantity, and its unit."""

import re
from dataclasses import dataclass

from ..errors import InputError
from ..mapping.lat_map import name_key
from .mesh_units import MILLIMETRES

MS_PER_UNIT = {"ms": 1.0, "s": 1000.0, "us": 0.001}
_SPELLINGS = {
    "mm": "millimet(er|re)s?",
    "cm": "centimet(er|re)s?",
    "m": "met(er|re)s?",
    "um": "μm|microns?|micromet(er|re)s?",
    "ms": "msecs?|milliseconds?",
    "s": "secs?|seconds?",
    "us": "μs|usec|microseconds?",
    "samples": "sample|ticks?",
}

_LAT = "(lats?|(local )?activation( ?times?)?|act ?times?)"
_SD = "(sd|std|stdev|std dev|sigma|uncertainty|noise|standard deviation)"
_PLACE = "(pos|position|coord|coordinates?|loc|location|points?|roving|catheter|p)"
_NOT_TIMES = "(valid|flag|err|error|var|variance|residual|score|match|quality|confidence|type|id)"
# Each quantity's names, the surest first. A column is the first quantity that fits it.
_NAMES = {
    **{
        axis: [axis, f"{_PLACE} ?{axis}|{axis} ?{_PLACE}|points {index}"]
        for index, axis in enumerate("xyz")
    },
    "sd": [f"({_LAT} |noise )?{_SD}|{_SD} {_LAT}"],
    "surface": ["surface( name)?", "surf|wall|layer"],
    "include": [f"included?|used?|valid|accepted|utili[sz]ed|keep|{_LAT} valid"],
    "exclude": ["excluded?|rejected|deleted|ignored?|invalid"],
    "window start": ["(woi|window) (from|start)"],
    "window end": ["(woi|window) (to|end)"],
    "reference": ["ref(erence)? ?annot(ation)?|ref(erence)? lat|lat ref(erence)?"],
    "map": ["map( name)?"],
    "lat": [
        rf"(?!.*\b{_NOT_TIMES}\b)((.+ )?{_LAT}( .+)?|lat\d+)",
        "map ?annot(ation)?",
        "at|acts?|t ?act|arrival( time)?",
        "t|times?",
    ],
}
_MEANINGS = {
    f"{quantity.replace(' ', '_')}{rank}": (quantity, rank)
    for quantity, patterns in _NAMES.items()
    for rank in range(len(patterns))
}
# One pattern for all, since every cell of the rows above a header is tried.
_ANY_NAME = re.compile(
    "|".join(f"(?P<{g}>{_NAMES[q][rank]})" for g, (q, rank) in _MEANINGS.items())
)
_ANY_UNIT = re.compile("|".join(f"(?P<{unit}>{unit}|{also})" for unit, also in _SPELLINGS.items()))
ANNOTATION_RANK = 1  # a time of this rank is not yet relative to the reference
_BRACKETS = re.compile(r"[(\[]([^()\[\]]*)[)\]]")
_LONGEST_NAME = 200


@dataclass(frozen=True)
class Column:
    """`rank` is 0 for the quantity's surest names. `unit` is as written if it is unknown."""

    index: int
    title: str
    quantity: str
    rank: int
    unit: str | None


def known_unit(text: str) -> str | None:
    key = name_key(text).strip("()[] ").removeprefix("in ")
    return found.lastgroup if (found := _ANY_UNIT.fullmatch(key)) else None


def recognise(title: str, index: int = 0) -> Column | None:
    """The meaning of a name such as ``X [cm]``, ``lat_ms`` or ``Activation time (s)``."""
    key = name_key(title[:_LONGEST_NAME])
    if not key.islower():  # no letters, as in the many cells of a row of numbers
        return None
    words = re.findall(r"[\w\ufffd]+", _BRACKETS.sub(" ", key))
    unit = None
    if bracketed := [text for text in _BRACKETS.findall(key) if text.strip()]:
        unit = next(filter(None, map(known_unit, bracketed)), bracketed[-1])
    elif len(words) > 1 and (known_unit(words[-1]) or "\ufffd" in words[-1]):
        last = words.pop()
        unit = known_unit(last) or last
        words = words[:-1] if words[-1] == "in" else words
    if not (found := _ANY_NAME.fullmatch(" ".join(words))):
        return None
    quantity, rank = _MEANINGS[str(found.lastgroup)]
    return Column(index, " ".join(title.split()), quantity, rank, unit)


def unit_factor(column: Column, given: str | None, usual: str) -> float:
    """Millimetres or milliseconds per unit of a column.

    The unit is the one in its name, or else the one `given` by keyword, or else the `usual` one.
    """
    length = column.quantity in ("x", "y", "z")
    factors, keyword = (MILLIMETRES, "unit") if length else (MS_PER_UNIT, "time_unit")
    if column.unit in factors and given not in (None, column.unit):
        raise InputError(f"{column.title!r} contradicts {keyword}={given!r}; correct one of them")
    unit = given or column.unit or usual
    if unit not in factors or column.unit == "samples":
        remedy = (
            "save the file as UTF-8"
            if "\ufffd" in unit
            else f"give the values in one of {', '.join(factors)}, and name that unit"
        )
        raise InputError(f"the unit of {column.title!r} is not understood; {remedy}")
    return factors[unit]
