"""Writing a report. Spacings of 2, 1 and 0.5 mm give 0.09, 0.7 and 5 million cells."""

from copy import copy
from dataclasses import replace
from io import BytesIO

import numpy as np
from scipy.spatial import KDTree

import cardiobayes as cb
from cardiobayes.anatomy.idealised import left_ventricle
from cardiobayes.anatomy.surface import boundary
from cardiobayes.report.page import page
from cardiobayes.studies.demo import SURFACES, simulated_case
from cardiobayes.studies.heart import Heart
from cardiobayes.studies.reporting import describe

from .sizes import sizes


def _coarse_result():
    case, _ = simulated_case(mesh=left_ventricle(6.0))
    return cb.personalise(case, refine=False, draws=200)


def _moved_onto(mesh, result):
    """The same posterior on a finer heart, which would take minutes to personalise."""
    case, model, fields = result.model.case, copy(result.model), result.fields
    region, faces = mesh.cell_data["region"], boundary(mesh)
    labels = mesh.point_data["surface"][faces]
    tissues = {n: replace(t, cells=region == k) for k, (n, t) in enumerate(case.tissues.items())}
    surfaces = {name: faces[(labels == label).all(axis=1)] for name, label in SURFACES.items()}
    model.heart = Heart(replace(case, mesh=mesh, tissues=tissues, surfaces=surfaces, fibres=None))
    nearest = KDTree(case.mesh.points).query(mesh.points)[1]
    alike = np.unique(case.mesh.cell_data["region"], return_index=True)[1][region]
    on_nodes = {name: values[nearest] for name, values in fields.on_nodes.items()}
    on_nodes["lat_mean"] = np.linalg.norm(mesh.points - result.onset, axis=1) / 0.6
    on_cells = {name: values[alike] for name, values in fields.on_cells.items()}
    model.layer = replace(model.layer, nodes=np.flatnonzero(np.isin(nearest, model.layer.nodes)))
    return replace(
        result, model=model, fields=replace(fields, on_nodes=on_nodes, on_cells=on_cells)
    )


class Page:
    params = sizes(2.0, 1.0, 0.5)
    param_names = ["spacing"]
    timeout = 300

    def setup(self, spacing):
        self.result = _moved_onto(left_ventricle(spacing), _coarse_result())

    def time_page(self, spacing):
        page(describe(self.result))

    def track_megabytes(self, spacing):
        return len(page(describe(self.result)).encode()) / 1e6

    track_megabytes.unit = "MB"


class Figures:
    params = ["activation", "fit"]
    param_names = ["name"]

    def setup(self, name):
        self.result = _coarse_result()

    def time_png(self, name):
        self.result.figure(name).savefig(BytesIO(), format="png")
