"""Every parser of the package: its valid samples, and a call that checks whatever it returns."""

import re
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

import cardiobayes as cb
import linear_problem
from cardiobayes.forward.tissue_run import TissueState
from cardiobayes.io import carp_data, carp_model, electrograms, maps, mesh_bytes, meshes
from cardiobayes.io.case_list import read_case_list
from cardiobayes.studies.cohort_folder import Finished, read_index
from cardiobayes.studies.lesions import ablate
from cardiobayes.studies.plan_file import read_plans
from cardiobayes.studies.prepared import PreparedSurrogate
from cardiobayes.studies.saved import Opened, model_of

from . import measurement_files, mesh_files, study_files
from .study_files import stored

LARGEST = 1e9  # of a coordinate, in the unit of its file


class Parser(NamedTuple):
    """A sample is files by name, and `read` gets the first. Those `beside` it stay whole."""

    samples: Callable
    read: Callable
    beside: Callable = dict


def finite(*arrays):
    return all(np.isfinite(np.asarray(array, float)).all() for array in arrays)


def numbers(path):
    """Python's own conversion must agree with the compiled one, to the bit."""
    data = path.read_bytes()
    lines = [re.split(rb"[ \t]+", line.partition(b"#")[0]) for line in data.splitlines()]
    words = [re.sub(rb"\(\w*\)$", b"", word) for line in lines for word in line if word]
    reals = mesh_bytes.scan(data).values
    assert np.array_equal(reals, [float(word) for word in words], equal_nan=True)
    if ((np.abs(reals) < 2**31) & (reals == np.floor(reals))).all():
        assert np.array_equal(mesh_bytes.scan(data, integers=True).values, reals)


def check_anatomy(anatomy):
    assert (np.abs(anatomy.points) < 1e6 * LARGEST).all()
    if isinstance(anatomy, cb.Grid):
        assert anatomy.mask.any() and (anatomy.spacing > 0).all()
        return
    for block in (*anatomy.blocks, anatomy.facets):
        assert block.dtype == np.int32 and ((block >= 0) & (block < anatomy.n_points)).all()
    assert all(len(array) == anatomy.n_points for array in anatomy.point_data.values())
    assert all(len(array) == anatomy.n_cells for array in anatomy.cell_data.values())


def mesh(path):
    file = meshes.open_mesh(path)
    file.scaled(None)
    check_anatomy(file.anatomy)


def model(path):
    found = carp_model.read_model(path)
    check_anatomy(found.mesh)
    assert finite(found.speed, found.fibres, found.ratio, found.source_times)
    assert ((found.sources >= 0) & (found.sources < found.mesh.n_points)).all()


def node_list(path):
    assert np.isin(carp_data.read_vtx(path, 10), range(10)).all()


def values(path):
    assert len(carp_data.read_dat(path, 3)) == 3


def series(path):
    found = carp_data.read_igb(path)
    assert finite(found.times) and len(found.times) == len(found.values) > 0


def lat_map(path):
    found = cb.read_map(path)
    assert (np.abs(found.positions) <= LARGEST).all() and finite(found.lat)
    assert found.sd is None or (finite(found.sd) and (found.sd > 0).all())


def signals(path):
    found = cb.read_electrograms(path, rate=1000)
    assert found.signals.ndim == 2 and found.signals.dtype == float
    assert found.window is None or (found.window[:, 0] < found.window[:, 1]).all()


def export(read):
    """An export is its archive, or else its folder."""
    return lambda path: read(path if path.suffix == ".zip" else path.parent)


def openep(path):
    """One use at a time, since each starts a process."""
    (mesh, lat_map, signals, maps.list_maps)[sum(path.read_bytes()[128:]) % 4](path)


def positions(path):
    found = electrograms.read_positions(path)
    assert found.shape[1:] == (3,) and len(found) and not np.isinf(found).any()


def paced_maps(path):
    for found in cb.read_paced_maps(path):
        assert finite(found.pacing, found.positions, found.s2)
        assert (np.abs(found.positions) <= LARGEST).all()


def case(path):
    found = cb.read_case(path)
    check_anatomy(found.mesh)
    assert all(faces.max() < found.mesh.n_points for faces in found.surfaces.values())


def plans(path):
    found = read_plans(path)
    assert finite([*found["plan_costs"].values()], [*(found["costs"] or {}).values()])
    for plan in found["plans"].values():
        ablate(study_files.SURFACE, [part for part in plan if isinstance(part, cb.Lesion)][:3])


def case_list(path):
    assert all(name and isinstance(file, Path) for name, file in read_case_list(path))


def population(path):
    for prior in cb.Population.load(path).values():
        assert finite(prior.median, prior.log_sd, prior.range) and prior.median > 0


def cohort_index(path):
    assert isinstance(read_index(path.parent)["options"], dict)


def cohort_record(path):
    assert Finished.load(path.parent).summary


def surrogate(path):
    found = cb.Surrogate.load(path)
    assert finite(found.weights, found.indices)


def prepared(path):
    found = PreparedSurrogate.load(path)
    assert len(found.names) == found.surrogate.dim
    assert sum(map(len, found.nodes)) == found.surrogate.outputs


def table(path):
    found = cb.LookupTable.load(path, linear_problem.PARAMETERS, linear_problem.PROTOCOL)
    assert finite(found.values) and len(found.outputs) == len(found.values)


def network(path):
    found = cb.NeuralPosterior.load(path, linear_problem.PARAMETERS, linear_problem.PROTOCOL)
    assert finite(found.information, *found.weights.values()) and repr(found)


def twin(path):
    found = cb.Twin.load(path)
    check_anatomy(found.mesh())
    assert finite(found.ratio, found.mean, found.root) and repr(found)
    assert found.fibres is None or finite(found.fibres)
    assert len({np.shape(column) for column in found.points.values()}) == 1


def shape_model(path):
    found = cb.ShapeModel.load(path)
    assert finite(found.mean, found.modes, found.total_variance)


def eigenbasis(path):
    found = cb.Eigenbasis.load(path, study_files.sheet())
    assert finite(found.values, found.on_shell)


def tissue_state(path):
    found = TissueState.load(path)
    assert finite(*np.broadcast_arrays(found.voltage, found.gate), found.time)


@cache
def _stored_model():
    return model_of(study_files.FORMAT_1 / "result", study_files.FORMAT_1 / "case.toml")


def _opened(path):
    return Opened(path.parent, _stored_model())


def ensemble(path):
    found = _opened(path).ensemble()
    assert len(found.xi) > 1 and (np.abs(found.xi) <= 1).all()
    assert all(len(beat.lat) and (beat.sd > 0).all() for beat in found.beats)


def posterior(path):
    draws, places = _opened(path).draws(["speed.muscle"])
    assert finite(*draws.values(), *places) and len(places[0]) == len(draws["speed.muscle"]) > 0


def _texts(name, *texts):
    return lambda: [{name: text} for text in texts]


def _stored(name, read, beside=dict):
    return Parser(partial(stored, name), read, beside)


def _summary():
    return stored("studies/format-1/result/summary.json")[0]


_MESHES = (
    "gmsh",
    "medit",
    "tetgen",
    "ply",
    "stl",
    "obj",
    "carp",
    "carto",
    "ensite",
    "nifti",
    "vtk",
)
_REALS = "1 -2.5 +3e2\t1234567.12345678 # a\r\n.5 5. 12345678 0.000000001\r-0 nan 4.9e-324 7 8 9\n"
PARSERS = {
    "numbers": Parser(_texts("a", _REALS, "1 22 333 12345678 2147483647 1e3\n" * 2), numbers),
    **{f"mesh-{name}": Parser(getattr(mesh_files, name), mesh) for name in _MESHES},
    "carp-par": Parser(mesh_files.carp_model, model),
    "carp-vtx": Parser(_texts("a.vtx", "# a\n2\nintra\n5\n1\n", "5\n1\n"), node_list),
    "carp-dat": Parser(_texts("a.dat", "3\n1 2\n3 4\n5 6\n", "0.5\n-1\n2\n"), values),
    "carp-igb": Parser(mesh_files.igb, series),
    "map-table": Parser(measurement_files.map_tables, lat_map),
    "map-xlsx": Parser(measurement_files.workbook, lat_map),
    "map-carto": Parser(measurement_files.carto_maps, export(lat_map)),
    "map-ensite-x": Parser(measurement_files.ensite_x, lat_map),
    "map-ensite-precision": Parser(measurement_files.ensite_precision, lat_map),
    "map-on-mesh": Parser(mesh_files.carto, lat_map),
    "map-paced": Parser(measurement_files.paced_tables, paced_maps),
    "openep": Parser(measurement_files.openep, openep),
    "signal-table": Parser(measurement_files.signal_tables, signals),
    "signal-positions": Parser(measurement_files.positions, positions),
    "signal-carto": Parser(measurement_files.carto, export(signals)),
    "signal-numpy": Parser(measurement_files.signal_arrays, signals),
    "signal-ts": Parser(measurement_files.time_series, signals),
    "signal-wfdb": Parser(measurement_files.wfdb, signals),
    "case": Parser(_texts("case.toml", study_files.CASE), case, study_files.beside),
    "plans": Parser(_texts("plans.toml", study_files.PLANS), plans, study_files.beside),
    "cohort-list": Parser(
        _texts("a.csv", 'Study\nid;case;age\nA1;a/c.toml;7\nB;"b;c"\n'), case_list
    ),
    "cohort-index": Parser(study_files.cohort_index, cohort_index),
    "cohort-record": Parser(study_files.cohort_record, cohort_record),
    "stored-population": Parser(study_files.population, population),
    "stored-surrogate": _stored("inference/surrogate-format-1.npz", surrogate),
    "stored-prepared": _stored("studies/format-1/prepared.npz", prepared),
    "stored-table": _stored("inference/table-format-1.npz", table),
    "stored-network": _stored("inference/network-format-1.npz", network),
    "stored-twin": _stored("studies/twin-format-1.npz", twin),
    "stored-shapes": Parser(study_files.shape_model, shape_model),
    "stored-eigenbasis": Parser(study_files.eigenbasis, eigenbasis),
    "stored-state": Parser(study_files.tissue_state, tissue_state),
    "result-summary": _stored("studies/format-1/result/summary.json", _opened),
    "result-ensemble": _stored("studies/format-1/result/ensemble.npz", ensemble, _summary),
    "result-posterior": _stored("studies/format-1/result/posterior.nc", posterior, _summary),
}
