"""The cases of a cohort, from however they were given."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from .._saving import PathLike
from ..errors import InputError
from ..io.case_list import SUFFIXES, read_case_list
from . import toml_file
from .case import Case

MOST_CASES = 20_000
Cases = PathLike | Iterable[Case | PathLike] | Mapping[str, Case | PathLike]

# An id names a folder, on any system.
_ID = re.compile(r"(?!(con|prn|aux|nul|com\d|lpt\d)$)[a-z0-9][a-z0-9_-]{0,63}", re.I | re.A)


@dataclass(frozen=True)
class Member:
    case: Case | Path  # absolute, since a worker may be anywhere
    id: str | None = None  # if the user gave one


def members_of(cases: Cases, table: Path) -> list[Member]:
    """`table` is the file that the cohort will write."""
    found: list[Member] = []
    for member in _members(cases, table):
        found.append(member)
        if len(found) > MOST_CASES:
            raise InputError(f"there are over {MOST_CASES:,} cases; divide them into cohorts")
    if not found:
        raise InputError("there are no cases; give case files, folders of them, or a list of them")
    seen = set()
    for name in (member.id for member in found if member.id is not None):
        if not (isinstance(name, str) and _ID.fullmatch(name)):
            raise InputError(
                f"the id {name!r} cannot name a folder; give a study code of up to 64 letters, "
                "digits, - and _, such as 'P017', and never a patient's name"
            )
        if name.lower() in seen:
            raise InputError(f"two cases have the id {name!r}; give each its own")
        seen.add(name.lower())
    # Or a mistyped path would put a table of one failure in place of a finished study's.
    if not any(isinstance(m.case, Case) or os.path.isfile(m.case) for m in found):  # noqa: PTH113
        raise InputError(f"there is no case file at {found[0].case}; check the path")
    return found


def _members(cases: Cases, table: Path) -> Iterator[Member]:
    if isinstance(cases, Mapping):
        yield from (_with_id(name, _checked(case)) for name, case in cases.items())
        return
    several = isinstance(cases, Iterable) and not isinstance(cases, str)
    for given in map(_checked, cases if several else [cases]):  # type: ignore[arg-type]
        if isinstance(given, Case):
            yield Member(given)
        elif given.resolve() == table.resolve():
            raise InputError(f"the table would replace the list {table}; choose another folder")
        elif given.suffix.lower() in SUFFIXES and not given.is_dir():
            yield from (_with_id(name, path) for name, path in read_case_list(given))
        else:
            yield from map(Member, _case_files(given))


def _with_id(name: str, case: Case | Path) -> Member:
    files = [case] if isinstance(case, Case) else _case_files(case)
    if len(files) > 1:
        raise InputError(f"the folder of {name!r} holds {len(files)} .toml files; name its case")
    return Member(files[0], name)


def _checked(case: object) -> Case | Path:
    if not isinstance(case, Case | str | os.PathLike) or case == "":
        raise InputError(f"a case is {case!r:.60}; give a cb.Case or a path")
    return case if isinstance(case, Case) else Path(case).absolute()


def _case_files(path: Path) -> list[Path]:
    """A path that leads to no case stays, so that it gets its row among the failures."""
    found: list[PathLike] = []
    visited = set()
    walk = os.walk(path, onerror=lambda error: found.append(error.filename), followlinks=True)
    for parent, folders, names in walk:
        again = (real := os.path.realpath(parent)) in visited
        visited.add(real)
        folders[:] = [] if again else sorted(name for name in folders if name[0] != ".")
        if not again:
            files = [Path(parent, name) for name in sorted(names) if name[0] != "."]
            cases = [file for file in files if _may_be_case(file)]
            found += cases or [file for file in files if _is_lost_folder(file)]
    return [Path(file) for file in found] or [path]


def _may_be_case(file: Path) -> bool:
    """Any TOML file but a sound one of ablation plans."""
    if file.suffix.lower() != ".toml":
        return False
    with suppress(InputError):
        if "[plan" in (text := toml_file.read_text(file)):
            from .plan_file import PlanFile

            toml_file.parse(text, PlanFile)
            return False
    return True


def _is_lost_folder(file: Path) -> bool:
    """A link that leads nowhere, as to a patient's folder on a disk that is not mounted."""
    return not file.suffix and not os.path.exists(file)  # noqa: PTH110
