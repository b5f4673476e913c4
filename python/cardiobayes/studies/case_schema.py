"""The keys of a case file."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from .case import ANISOTROPY
from .fibre_choice import RULE_BASED
from .onsets import MOST_MAPS
from .selections import VENTRICULAR_SURFACES
from .toml_file import Table, Text

FORMAT_VERSION = 1
MOST_PARTS = 1000  # tissues, or surfaces: each takes a pass over the mesh


def _any_case(*keywords: str) -> BeforeValidator:
    spelt = {keyword.lower(): keyword for keyword in keywords}
    return BeforeValidator(lambda v: spelt.get(v.lower(), v) if isinstance(v, str) else v)


Positive = Annotated[float, Field(gt=0, le=1e6)]
Position = Annotated[
    list[Annotated[float, Field(ge=-1e6, le=1e6)]], Field(min_length=3, max_length=3)
]
Range = Annotated[list[float], Field(min_length=2, max_length=2)]
Angle = Annotated[float, Field(ge=-90, le=90)]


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
    speed: Quantity = Field([0.8, 3.5])
    centres: Annotated[int | Literal["aha"] | list[Position], _any_case("aha")] = 17
    septum: Position | None = None
    width: Positive | None = None
    exclude: list[str] = Field([])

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
    surfaces: Annotated[dict[str, Surface], Field(max_length=MOST_PARTS)] | None = None
    tissue: Annotated[dict[str, TissueTable], Field(min_length=1, max_length=MOST_PARTS)]
    fast_layer: LayerTable | None = None
    map: Annotated[list[MapTable], Field(min_length=1, max_length=MOST_MAPS)]
    diffusion: DiffusionTable | None = None
    prior: PriorTable = PriorTable()
    errors: ErrorsTable = ErrorsTable()
