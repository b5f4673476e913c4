"""One case of a cohort, as a worker does it.

A worker never writes in the cohort's folder. It sends the files back, so none can go on writing
there after the driver is killed.
"""

import tempfile
import tomllib
import warnings
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..anatomy.grid import Grid
from ..anatomy.mesh import Mesh
from ..errors import ConvergenceError, InputError
from ..jobs.digest import digest
from ..mapping.lat_map import LatMap
from . import toml_file
from .case import PLAIN, Case
from .cohort_members import Member


@dataclass(frozen=True)
class Outcome:
    """With neither `files` nor `error`, the case was finished already."""

    id: str = ""
    inputs: str = ""  # their digest
    files: dict[str, bytes] = field(default_factory=dict)
    evidence: dict[str, Any] = field(default_factory=dict)  # for pooling
    error: str = ""
    cautions: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class CaseWork:
    options: dict[str, Any]  # of `personalise`, and "plain"
    report: bool
    finished: dict[str, str]  # by id, the inputs of each result that needs no replacing
    protected: set[str]  # the ids whose folders are not to be replaced

    def __call__(self, member: Member, threads: int) -> Outcome:
        outcome = Outcome(member.id or "")
        with warnings.catch_warnings(record=True) as caught:
            try:
                case = _read(member.case)
                inputs = case_digest(case)
                outcome = Outcome(member.id or f"case-{inputs[:12]}", inputs)
                if self.finished.get(outcome.id) != inputs:
                    outcome = self._personalised(case, outcome, threads)
            except (InputError, ConvergenceError) as error:
                outcome = replace(outcome, error=str(error))
            except MemoryError:
                outcome = replace(outcome, error="it ran out of memory; run fewer cases at once")
            except Exception as error:
                text = f"an unexpected {type(error).__name__}, which is a fault here: {error}"
                outcome = replace(outcome, error=text)
        return replace(outcome, cautions=[str(caution.message) for caution in caught])

    def _personalised(self, case: Case, outcome: Outcome, threads: int) -> Outcome:
        from .personalise import personalise
        from .pool import evidence_of

        if outcome.id in self.protected:
            raise InputError(
                "its folder holds a result of other inputs or options, or a damaged one; move "
                "that, or ask to overwrite"
            )
        options = dict(self.options)
        case = replace(case, errors=PLAIN) if options.pop("plain") else case
        result = personalise(case, **options, threads=threads)
        with tempfile.TemporaryDirectory() as folder:
            files = {
                path.name: path.read_bytes() for path in result.save(folder, report=self.report)
            }
        return replace(outcome, files=files, evidence=evidence_of(result))


def _read(case: Case | Path) -> Case:
    from .case_file import as_case

    if isinstance(case, Path) and case.is_dir():
        raise InputError("it is a folder with no case file that can be read; write one there")
    return as_case(case, maps=True)


def case_digest(case: Case) -> str:
    """Of what was read, so it does not matter where the files are or how they are named."""
    mesh, fibres = case.mesh, case.fibres
    if not isinstance(mesh, Mesh | Grid):
        raise InputError(f"mesh is a {type(mesh).__name__}; give a cb.Mesh or a cb.Grid")
    if isinstance(mesh, Mesh):
        shape: list[Any] = [mesh.points, mesh.blocks]
        data = [mesh.point_data, mesh.cell_data]
    else:
        shape, data = [mesh.mask, mesh.spacing, mesh.origin, mesh.axes], [mesh.data]
    shape += [{k: v for k, v in own.items() if v.dtype.kind in "biuf"} for own in data]
    if isinstance(fibres, np.ndarray):
        fibres = fibres.round(4)  # the last bits of rule-based fibres depend on the processor
    maps = [replace(recording, lat_map=_measured(recording.lat_map)) for recording in case.maps]
    return digest(replace(case, mesh=shape, fibres=fibres, maps=maps))  # type: ignore[arg-type]


def _measured(lat_map: LatMap | None) -> Any:
    if not isinstance(lat_map, LatMap):
        raise InputError("a recording has no map; give it a cb.LatMap")
    return [lat_map.positions, lat_map.lat, lat_map.surface, lat_map.sd, lat_map.dropped]


def files_named(case: Case | Path) -> list[str]:
    """How a message may name a case's files."""
    if isinstance(case, Case):
        return []
    paths = [case]
    with suppress(InputError, ValueError, RecursionError):
        paths += [case.parent / name for name in _files(tomllib.loads(toml_file.read_text(case)))]
    return [text for path in paths for text in (str(path), str(path.parent), path.name)]


def _files(value: Any, key: str = "") -> list[str]:
    """Those that a part of a case file may name."""
    if isinstance(value, dict):
        return [name for own, part in value.items() for name in _files(part, own)]
    if isinstance(value, list):
        return [name for part in value for name in _files(part, key)]
    return [value] if isinstance(value, str) and (key == "file" or "." in value) else []
