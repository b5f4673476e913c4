"""The keys of a case file."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ..errors import InputError

FORMAT_VERSION = 1

Positive = Annotated[float, Field(gt=0)]
Position = Annotated[list[float], Field(min_length=3, max_length=3)]
Speed = Annotated[list[float], Field(min_length=2, max_length=2)] | float


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


class Selection(Table):
    array: str
    values: Annotated[list[float], Field(min_length=1)]


class RuleBasedFibres(Table):
    endocardial_angle: float = 60
    epicardial_angle: float = -60


class MeshTable(Table):
    file: str
    unit: str | None = None
    fibres: str | RuleBasedFibres | None = None
    anisotropy: Annotated[float, Field(gt=0, le=1)] = 0.15


class TissueTable(Table):
    speed: Speed
    cells: Selection | None = None


class LayerTable(Table):
    surface: str
    speed: Speed = [0.8, 3.5]
    centres: int | Literal["aha"] | list[Position] = 17
    septum: Position | None = None
    width: Positive | None = None
    exclude: list[str] = []


class OnsetTable(Table):
    surface: str | None = None
    centre: Position | None = None
    radius: Positive | None = None
    position: Position | None = None


class Landmarks(Table):
    map: list[Position]
    mesh: list[Position]


class RegistrationTable(Table):
    matrix: list[list[float]] | None = None
    landmarks: Landmarks | None = None
    icp: bool | None = None


class MapTable(Table):
    file: str | None = None
    onset: OnsetTable
    noise_sd: Positive | None = None
    surface: str | None = None
    registration: Literal["icp"] | RegistrationTable | None = None
    name: str | None = None
    unit: str | None = None
    time_unit: str | None = None
    decimal: str | None = None
    negative_times: bool = False


class DiffusionTable(Table):
    c0: Positive = 2.5
    tau: Positive = 1.0


class PriorTable(Table):
    uniform_in: Literal["speed", "D"] = "speed"


class CaseFile(Table):
    format_version: Annotated[int, Field(ge=1, le=FORMAT_VERSION)] = FORMAT_VERSION
    mesh: MeshTable
    surfaces: dict[str, Selection | str] | None = None
    tissue: Annotated[dict[str, TissueTable], Field(min_length=1)]
    fast_layer: LayerTable | None = None
    map: Annotated[list[MapTable], Field(min_length=1, max_length=1)]
    diffusion: DiffusionTable | None = None
    prior: PriorTable = PriorTable()


def validate(document: dict[str, Any]) -> CaseFile:
    """The document as tables, or an error that lists each wrong key."""
    try:
        return CaseFile.model_validate(document)
    except ValidationError as failure:
        errors = failure.errors()
    # Where a value may take several forms, each form objects. Keep those that got furthest in.
    complaints: dict[str, list[str]] = {}
    for error in errors:
        key = _key(document, error["loc"], error["type"] == "missing")
        complaints.setdefault(key, []).append(_complaint(error))
    lines = [
        f"{key} {', or '.join(dict.fromkeys(texts))}"
        for key, texts in complaints.items()
        if not any(other.startswith((f"{key}.", f"{key}[")) for other in complaints)
    ]
    raise InputError("; ".join(lines))


def _key(document: Any, location: tuple[int | str, ...], missing: bool) -> str:
    """The location without the names that pydantic gives to the forms of a value."""
    key = ""
    for part in location:
        if isinstance(document, list) and isinstance(part, int):
            key, document = f"{key}[{part}]", document[part]
        elif isinstance(document, dict) and part in document:
            key, document = f"{key}.{part}", document[part]
    return (f"{key}.{location[-1]}" if missing else key).lstrip(".")


def _complaint(error: Any) -> str:
    match error["type"], error["loc"]:
        case "missing", _:
            return "is missing"
        case "extra_forbidden", _:
            return "is not a key of a case file; check its spelling and its table"
        case "model_type" | "dict_type", _:
            return "should be a table"
        case "list_type", ("map",):
            return "should be headed [[map]], in double brackets"
        case "too_long", ("map",):
            return "appears more than once; a case has one map"
        case "less_than_equal", ("format_version",):
            return "is newer than this release's; upgrade cardiobayes"
    return (
        error["msg"].removeprefix("Input ").removeprefix("List ").replace(" after validation", "")
    )
