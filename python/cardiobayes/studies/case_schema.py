"""The keys of a case file."""

from difflib import get_close_matches
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from ..errors import InputError
from .case import ANISOTROPY
from .fibre_choice import RULE_BASED
from .selections import VENTRICULAR_SURFACES

FORMAT_VERSION = 1
MOST_COMPLAINTS = 10
OTHER_FORM = ("should be a table", "should be a valid list", "should be a valid number")


def _printable(text: str) -> str:
    if not text.strip():
        raise ValueError("is empty; give a name")
    if min(text) < " ":
        raise ValueError(f"is {text!r}; write it with / between folders")
    return text


def _any_case(*keywords: str) -> BeforeValidator:
    spelt = {keyword.lower(): keyword for keyword in keywords}
    return BeforeValidator(lambda v: spelt.get(v.lower(), v) if isinstance(v, str) else v)


Text = Annotated[str, AfterValidator(_printable)]
Positive = Annotated[float, Field(gt=0, le=1e6)]
Position = Annotated[
    list[Annotated[float, Field(ge=-1e6, le=1e6)]], Field(min_length=3, max_length=3)
]
Range = Annotated[list[float], Field(min_length=2, max_length=2)]
Angle = Annotated[float, Field(ge=-90, le=90)]


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


class PriorLaw(Table):
    """Normal, or log-normal."""

    mean: float | None = None
    sd: Positive | None = None
    median: Positive | None = None
    log_sd: Positive | None = None
    range: Range | None = None

    @model_validator(mode="after")
    def _is_one_law(self) -> Self:
        if self.model_fields_set - {"range"} not in ({"mean", "sd"}, {"median", "log_sd"}):
            raise ValueError("needs a mean and sd (normal), or a median and log_sd (log-normal)")
        return self


Quantity = Range | float | PriorLaw


class Selection(Table):
    array: str
    values: Annotated[list[float], Field(min_length=1)]


Surface = Annotated[Selection | Text, _any_case("all", "auto", *VENTRICULAR_SURFACES)]


class RuleBasedFibres(Table):
    endocardial_angle: Angle = 60
    epicardial_angle: Angle = -60


class MeshTable(Table):
    file: Text
    unit: str | None = None
    fibres: Annotated[Text | Position | RuleBasedFibres | None, _any_case(RULE_BASED)] = None
    anisotropy: Annotated[float, Field(gt=1e-6, le=1)] | Range | PriorLaw = ANISOTROPY


class TissueTable(Table):
    speed: Quantity
    cells: Selection | None = None


class LayerTable(Table):
    surface: Text
    speed: Quantity = [0.8, 3.5]
    centres: Annotated[int | Literal["aha"] | list[Position], _any_case("aha")] = 17
    septum: Position | None = None
    width: Positive | None = None
    exclude: list[str] = []

    @model_validator(mode="after")
    def _septum_is_used(self) -> Self:
        if self.septum and self.centres != "aha":
            raise ValueError('has a septum, which only centres = "aha" uses; remove it')
        return self


class OnsetTable(Table):
    surface: Text | None = None
    centre: Position | None = None
    radius: Positive | None = None
    position: Position | None = None
    delay: Quantity | None = None

    @model_validator(mode="after")
    def _is_one_form(self) -> Self:
        forms = ({"position"}, {"surface"}, {"surface", "centre", "radius"})
        if self.model_fields_set - {"delay"} not in forms:
            raise ValueError("needs a surface; or a surface, centre and radius; or only a position")
        return self


class Landmarks(Table):
    map: list[Position]
    mesh: list[Position]


class RegistrationTable(Table):
    matrix: Annotated[list[list[float]], Field(min_length=4)] | None = None
    landmarks: Landmarks | None = None
    icp: bool | None = None

    @model_validator(mode="after")
    def _has_one_start(self) -> Self:
        if self.matrix and self.landmarks:
            raise ValueError("has both a matrix and landmarks; give one")
        return self


class MapTable(Table):
    file: Text | None = None
    onset: OnsetTable | Annotated[list[OnsetTable], Field(min_length=1)]
    noise_sd: Positive | None = None
    surface: Text | None = None
    registration: Annotated[Literal["icp"] | RegistrationTable | None, _any_case("icp")] = None
    name: str | None = None
    unit: str | None = None
    time_unit: str | None = None
    decimal: str | None = None
    negative_times: bool = False

    @property
    def onsets(self) -> list[OnsetTable]:
        return self.onset if isinstance(self.onset, list) else [self.onset]


class DiffusionTable(Table):
    c0: Positive = 2.5
    tau: Positive = 1.0


class PriorTable(Table):
    uniform_in: Annotated[Literal["speed", "D"], _any_case("speed", "D")] = "speed"
    population: Text | None = None


class ErrorsTable(Table):
    outliers: bool = True
    correlated: bool = True
    mesh: bool = True
    length: Positive | None = None


class CaseFile(Table):
    format_version: Annotated[int, Field(ge=1, le=FORMAT_VERSION)] = FORMAT_VERSION
    mesh: MeshTable
    surfaces: dict[str, Surface] | None = None
    tissue: Annotated[dict[str, TissueTable], Field(min_length=1)]
    fast_layer: LayerTable | None = None
    map: Annotated[list[MapTable], Field(min_length=1)]
    diffusion: DiffusionTable | None = None
    prior: PriorTable = PriorTable()
    errors: ErrorsTable = ErrorsTable()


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


def _complaint(error: Any) -> str:
    match error["type"], error["loc"]:
        case "missing", _:
            return "is missing"
        case "extra_forbidden", (*_, key):
            return f"is not a key of that table; {_advice(key)}"
        case "value_error", _:
            return str(error["ctx"]["error"])
        case "model_type" | "dict_type", _:
            return "should be a table"
        case "list_type", ("map",):
            return "should be headed [[map]], in double brackets"
        case "less_than_equal", ("format_version",):
            return "is newer than this release's; upgrade cardiobayes"
    return (
        error["msg"].removeprefix("Input ").removeprefix("List ").replace(" after validation", "")
    )


def _advice(key: str) -> str:
    known = {name for table in Table.__subclasses__() for name in table.model_fields}
    if key in known:
        return "move it under its own heading"
    close = get_close_matches(key.lower(), sorted(known), 1)
    return f"did you mean {close[0]}?" if close else "check its spelling, or remove it"
