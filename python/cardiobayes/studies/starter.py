"""A first case file for a mesh and a map, with each choice explained."""

import json
import os
import re
import textwrap
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from .._saving import PathLike, check_output, replacing
from ..anatomy.grid import Grid
from ..anatomy.mesh import Mesh
from ..errors import InputError
from ..io import mesh_units
from ..io.maps import list_maps, read_map
from ..io.meshes import open_mesh
from ..mapping.lat_map import LatMap, name_key
from . import starter_anatomy as guess
from .case import ANISOTROPY, Alignment, FastLayer, Recording
from .case_file import parse_case
from .case_schema import FORMAT_VERSION
from .fibre_choice import RULE_BASED
from .heart import Heart
from .inspection import check_case
from .model import ActivationModel
from .observations import Observations, observe
from .selections import label_counts, ventricular_surfaces
from .starter_onset import propose_onset

ANY_TISSUE = [0.15, 1.5]  # m/s, from dense scar to atrial bundles
ON_SURFACE = 1.0  # mm; a map whose median distance is below this needs no registration
WORTH_MOVING = 0.7  # nor does one whose distance a registration leaves above this fraction


@dataclass(frozen=True)
class Starter:
    text: str
    problems: list[str]  # what must be mended before it can be personalised
    warnings: list[str]


def write_starter_case(
    path: PathLike,
    mesh: PathLike,
    lat_map: PathLike | None = None,
    *,
    unit: str | None = None,
    map_options: dict[str, Any] | None = None,
    overwrite: bool = False,
) -> Starter:
    """Write a case file for a mesh's file and, if there is one yet, a map's.

    `unit` is the mesh's, by default the one that gives it a heart's size. `map_options` are the
    keywords of `read_map`. The case is tried as far as its first solve.
    """
    target = Path(path)
    if target.suffix.lower() != ".toml":
        raise InputError(f"cannot write {target.name}; end a case file's name in .toml")
    check_output(target.parent, [target.name], overwrite)
    draft = _Draft(target.parent, Path(mesh), unit)
    if lat_map is not None:
        draft.add_map(Path(lat_map), map_options or {})
    starter = draft.finish()
    with replacing(target, overwrite) as file:
        file.write_text(starter.text, encoding="utf-8")
    return starter


class _Table:
    def __init__(self, heading: str) -> None:
        self.lines = [heading]

    def note(self, comment: str) -> None:
        # A name from a file must not be able to end the comment.
        safe = "".join(letter if letter.isprintable() else "?" for letter in comment)
        self.lines += [f"# {line}" for line in textwrap.wrap(safe, 96)]

    def add(self, key: str, value: Any, comment: str = "") -> None:
        self.note(comment)
        self.lines.append(f"{_key(key)} = {_toml(value)}")


class _Draft:
    def __init__(self, folder: Path, mesh_file: Path, unit: str | None) -> None:
        self._folder = folder
        self._lat_map: LatMap | None = None
        self._mesh, self._surfaces = _Table("[mesh]"), _Table("[surfaces]")
        self._map = _Table("[[map]]")
        self._tissues: list[_Table] = []
        self._sources: dict[str, Any] = {}
        self._problems: list[str] = []
        self._domain = domain = self._read_mesh(mesh_file, unit)
        name, labels = guess.region_array(domain) or ("", None)
        cavities = guess.cavities(domain, name) if name and isinstance(domain, Grid) else []
        self._choose_surfaces(name, cavities)
        self._choose_tissues(name, labels, cavities, self._choose_fibres(labels))

    def add_map(self, file: Path, given: dict[str, Any]) -> None:
        options = {key: value for key, value in given.items() if value}
        self._map.add("file", self._relative(file))
        comments = {}
        if "name" not in options:
            usable = [summary for summary in list_maps(file, **options) if summary.usable]
            # Values on an OpenEP shell are interpolated, however many there are.
            usable = [s for s in usable if (s.format, s.name) != ("OpenEP", "surface")]
            if len(usable) > 1:
                usable.sort(key=lambda summary: -summary.usable)
                others = ", ".join(repr(summary.name) for summary in usable[1:11])
                options["name"] = usable[0].name
                comments["name"] = f"The map with most points. Others: {others}."
        self._lat_map = read_map(file, **options)
        for key, value in options.items():
            self._map.add(key, value, comments.get(key, ""))
        self._map.note("The noise is inferred. To fix it, give noise_sd in ms.")
        self._add_map_surfaces(self._lat_map)

    def finish(self) -> Starter:
        if self._lat_map is None:
            self._map.note('Name the activation map here, as in: file = "map.csv"')
            self._problems.append("it names no map yet; set map.file")
        draft = self._text() + "onset = { position = [0, 0, 0] }\n"
        case = parse_case(draft, self._folder, maps=False, domain=self._domain)
        model = ActivationModel(case)
        onset, reason, warnings = propose_onset(model, self._place_map(model.heart))
        self._map.add("onset", onset, " ".join([reason, *warnings]))

        try:
            has_map = self._lat_map is not None
            case = parse_case(self._text(), self._folder, maps=has_map, domain=self._domain)
            warnings += [text for points in check_case(case)[1] for text in points.warnings]
        except InputError as error:
            self._problems.append(str(error))
        return Starter(self._text(), self._problems, warnings)

    def _read_mesh(self, file: Path, stated: str | None) -> Mesh | Grid:
        content = open_mesh(file)
        unit, problem = content.scaled(stated)
        if problem:
            raise InputError(f"{file.name}: {problem}")
        self._mesh.add("file", self._relative(file))
        size = content.size * mesh_units.MILLIMETRES[unit]
        self._mesh.add("unit", unit, f"In this unit the heart is {size:.0f} mm across.")
        return content.anatomy

    def _choose_surfaces(self, labels: str, cavities: list[int]) -> None:
        domain = self._domain
        facets = guess.named_facets(domain) if isinstance(domain, Mesh) else {}
        found = {}
        with suppress(InputError):
            found = ventricular_surfaces(domain)
        self._is_ventricle = bool(found) or {"endocardium", "epicardium"} <= facets.keys()
        if found.keys() - facets.keys():
            self._surfaces.note('"auto" finds a ventricular surface from the shape of the mesh.')
        for name in found | facets:
            source = {"array": facets[name], "values": [1]} if name in facets else "auto"
            self._add_surface(name, source)
        for name, label in zip(("endocardium", "right_endocardium"), cavities, strict=False):
            comment = f"Label {label} is too thick for a wall, so it is taken for a cavity."
            self._add_surface(name, {"array": labels, "values": [label]}, comment)
        if not self._is_ventricle:
            self._add_surface("wall", "all", "The whole surface.")

    def _add_surface(self, name: str, source: Any, comment: str = "") -> None:
        self._sources[name] = source
        self._surfaces.add(name, source, comment)

    def _add_map_surfaces(self, lat_map: LatMap) -> None:
        for name in filter(None, np.unique(lat_map.surface).tolist()):
            if name_key(name) not in map(name_key, self._sources):
                meant = guess.surface_meant(name) or ""
                source = self._sources.get(meant, "all")
                taken = f"the {meant}" if meant in self._sources else "any part of the surface"
                comment = f"The map's name for some points, taken to mean {taken}."
                self._add_surface(name, meant if source == "auto" else source, comment)

    def _choose_fibres(self, labels: Any) -> list[int]:
        name, bath, reason = guess.fibre_array(self._domain, labels)
        if name is None and not self._is_ventricle:
            self._mesh.note(f"Tissue is isotropic: {reason}.")
            return []
        comment = f"A helix from 60° inside to -60° outside: {reason}."
        self._mesh.add("fibres", name or RULE_BASED, "The file's own." if name else comment)
        comment = "(speed across the fibre / speed along it) squared"
        self._mesh.add("anisotropy", ANISOTROPY, comment)
        return bath

    def _choose_tissues(self, name: str, labels: Any, cavities: list[int], bath: list[int]) -> None:
        comment = "The prior's range for the speed along the fibre, in m/s."
        if labels is None:
            self._tissues.append(table := _Table("[tissue.myocardium]"))
            table.note("One tissue, since no array looks like a few tissue labels.")
            table.add("speed", ANY_TISSUE, comment)
            return
        comment += " It covers scar too; narrow it where you know the tissue, or give 0 to block."
        stem = re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")
        for label, count in label_counts(labels).items():
            if label not in cavities:
                self._tissues.append(table := _Table(f"[tissue.{stem}_{label}]"))
                share = f"{count:,} cells, {count / len(labels):.1%} of all."
                table.add("cells", {"array": name, "values": [label]}, share)
                if label in bath:
                    table.add("speed", 0, "These have no fibres, so they are taken for bath.")
                else:
                    table.add("speed", ANY_TISSUE, comment)
                    comment = ""

    def _place_map(self, heart: Heart) -> Observations | None:
        """The map's points on the heart, after a registration if that brings them much closer."""
        if self._lat_map is None:
            return None
        recording, nodes = Recording(self._lat_map, (0, 0, 0)), np.arange(len(heart.points))
        as_it_is = None
        with suppress(InputError):
            as_it_is = observe(heart, recording, nodes, 0, None)
        if as_it_is is None or np.median(as_it_is.distance) > ON_SURFACE:
            with suppress(InputError):  # trying the finished case reports what is wrong
                fitted = replace(recording, alignment=Alignment(icp=True))
                moved = observe(heart, fitted, nodes, 0, None)
                assert moved.registration is not None
                before = np.median(moved.registration.distance_before)
                after = np.median(moved.distance)
                if after < WORTH_MOVING * before:
                    comment = (
                        f"Half the points are over {before:.1f} mm from their surface. A rigid "
                        f"fit brings that to {after:.1f} mm."
                    )
                    self._map.add("registration", "icp", comment)
                    return moved
        if as_it_is is not None:
            distance = np.median(as_it_is.distance)
            self._map.note(
                f"Not registered. Half the points are within {distance:.1f} mm as it is."
            )
        return as_it_is

    def _text(self) -> str:
        tables = [self._mesh, self._surfaces, *self._tissues]
        if "endocardium" in self._sources:
            tables.append(layer := _Table("[fast_layer]"))
            layer.note("Stands for the Purkinje system. Remove this table if the mesh is atrial.")
            layer.add("surface", "endocardium")
            layer.add("centres", FastLayer.centres)
            layer.add("speed", FastLayer.speed)
        opening = [
            "# These choices were guessed from the files. Check each before you trust a result.",
            f"format_version = {FORMAT_VERSION}",
        ]
        parts = [opening, *(table.lines for table in (*tables, self._map))]
        return "\n\n".join("\n".join(lines) for lines in parts) + "\n"

    def _relative(self, file: Path) -> str:
        whole = file.parent.resolve() / file.name
        with suppress(ValueError):  # on another drive
            whole = Path(os.path.relpath(whole, self._folder.resolve()))
        return whole.as_posix()


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _toml(name)


def _toml(value: Any) -> str:
    """JSON's strings, numbers and booleans are TOML's too, but for the delete character."""
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{_key(k)} = {_toml(v)}" for k, v in value.items()) + " }"
    text = json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
    if re.search("[\ud800-\udfff]", text):
        raise InputError(f"the name {value!r} is not Unicode text; rename it")
    return text
