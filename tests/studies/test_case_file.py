import numpy as np
import pytest

import cardiobayes as cb
from cardiobayes.anatomy.idealised import block
from cardiobayes.studies.case_file import parse_case
from cardiobayes.studies.inspection import check_case
from cardiobayes.studies.model import ActivationModel
from case_samples import CASE, save_case, ventricle

MESH = ventricle()
SURFACES = CASE[CASE.index("[surfaces]") : CASE.index("[tissue")]
ONSET = CASE[CASE.index("onset =") :]
EPICARDIUM = '{ array = "surface", values = [2] }'
BARE = '[mesh]\nfile = "a"\n{}\n[tissue.a]\nspeed = [0.3, 1]\n[[map]]\nonset.position = [0, 0, 0]'


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = save_case(tmp_path_factory.mktemp("case")).parent
    outer = np.flatnonzero(MESH.point_data["surface"] == 2)
    np.savetxt(folder / "outer.vtx", outer, "%d", header=f"{len(outer)}\nintra", comments="")
    (folder / "beyond.vtx").write_text("1\nintra\n999999\n")
    return folder


def edited(folder, old, new, **options):
    assert old in CASE
    return parse_case(CASE.replace(old, new, 1), folder, domain=MESH, **options)


def labels_of(triangles):
    return set(MESH.point_data["surface"][triangles].ravel())


def test_a_file_gives_the_case_that_it_spells(folder):
    case = cb.read_case(folder / "case.toml")
    np.testing.assert_array_equal(case.tissues["scar"].cells, MESH.cell_data["region"] == 2)
    assert (case.tissues["healthy"].speed, case.tissues["healthy"].cells) == ([0.3, 1.0], None)
    assert labels_of(case.surfaces["endocardium"]) == {3}
    assert (case.anisotropy, case.prior, case.diffusion) == (0.15, "speed", None)
    assert (case.maps[0].noise_sd, case.maps[0].onset.radius) == (1, 15)


def test_the_reference_case_is_read(shared):
    model, (observations,) = check_case(cb.read_case(shared / "cases/biventricular/case.toml"))
    assert (model.dim, len(observations.lat)) == (3 + 17 + 2, 958)


@pytest.mark.parametrize("source", ['"auto"', '"epicardium"', '"outer.vtx"'])
def test_each_way_to_a_surface_finds_the_same_faces(folder, source):
    faces = [edited(folder, EPICARDIUM, s).surfaces["epicardium"] for s in (EPICARDIUM, source)]
    assert {frozenset(face) for face in faces[0]} == {frozenset(face) for face in faces[1]}


def test_keywords_match_in_any_letter_case():
    from cardiobayes.studies import case_schema, toml_file

    def validate(document):
        return toml_file.validate(document, case_schema.CaseFile)

    def document(spell):
        return {
            "mesh": {"file": "A.vtu", "fibres": spell("rule-based")},
            "surfaces": {"a": spell("all"), "b": spell("endocardium"), "c": "B.vtx"},
            "tissue": {"t": {"speed": 1}},
            "fast_layer": {"surface": "b", "centres": spell("aha")},
            "map": [{"onset": {"surface": "a"}, "registration": spell("icp")}],
            "prior": {"uniform_in": spell("D")},
        }

    assert validate(document(str.swapcase)) == validate(document(str))
    assert validate(document(str)).surfaces["c"] == "B.vtx"


def test_surfaces_are_found_without_their_table(folder):
    case = edited(folder, SURFACES, "")
    assert labels_of(case.surfaces["endocardium"]) == {3}
    assert labels_of(case.surfaces["epicardium"]) == {2}


def test_surfaces_that_only_the_map_names_do_not_change_the_model(folder):
    text = BARE.format("").replace("[0, 0, 0]", '[-34, 0, -35]\nfile = "map.csv"')
    models = [ActivationModel(parse_case(text, folder, maps=m, domain=MESH)) for m in (0, 1)]
    assert models[0].fingerprint() == models[1].fingerprint()
    assert "epicardium" in models[0].heart.surfaces


def test_a_surface_mesh_is_selected_cell_by_cell(folder):
    sheet = block((5, 5), 10.0)
    sheet.cell_data["tag"] = np.arange(sheet.n_cells) % 2
    text = BARE.format('[surfaces]\nodd = { array = "tag", values = [1] }')
    case = parse_case(text, folder, maps=False, domain=sheet)
    np.testing.assert_array_equal(case.surfaces["odd"], sheet.cells[1::2])


def test_anisotropy_without_fibres_is_pointed_out(folder):
    with pytest.warns(UserWarning, match="no effect without mesh.fibres"):
        assert edited(folder, 'fibres = "fibre"', "anisotropy = 0.2").fibres is None


def test_rule_based_fibres_follow_their_angles(folder):
    level = "fibres = { endocardial_angle = 0, epicardial_angle = 0 }"
    assert np.median(np.abs(edited(folder, 'fibres = "fibre"', level).fibres[:, 2])) < 0.05
    helix = edited(folder, '"fibre"', '"rule-based"').fibres
    assert np.median(np.abs(np.sum(helix * MESH.cell_data["fibre"], axis=1))) > 0.99


@pytest.mark.parametrize("domain", [block((21, 21), 2.0), cb.Grid(np.ones((21, 21)), 2.0)])
def test_one_direction_for_all_fibres(folder, domain):
    text = BARE.format("fibres = [0, 3, 0]\nanisotropy = 0.25")
    model = ActivationModel(parse_case(text, folder, maps=False, domain=domain))
    along, across = model.times(np.ones((1, 1)), np.array([20, 20 * 21]))[0]
    np.testing.assert_allclose([along, across], [40, 80], rtol=0.01)


MATRIX = "registration.matrix = [[2, 0, 0, 0], [0, 2, 0, 0], [0, 0, 2, 0], [0, 0, 0, 1]]"
MISTAKES = [
    ("[mesh]", "format_version = 2\n[mesh]", "format_version is newer"),
    ("[mesh]", "[mesh", "not valid TOML.*line 2"),
    ("[mesh]", "deep = " + "[" * 5000 + "\n[mesh]", "not valid TOML"),
    ("heart.vtu", r"C:\data\heart.vtu", "with / between folders"),
    ("heart.vtu", r"data\new.vtu", "mesh.file is .*with / between folders"),
    ('file = "heart.vtu"', "", "mesh.file is missing"),
    ("fibres", "fibers", "mesh.fibers is not a key.*did you mean fibres"),
    ("fibres =", "noise_sd =", "mesh.noise_sd is not a key.*under its own heading"),
    ('"fibre"', '"fibre"\nanisotropy = nan', "mesh.anisotropy should be a finite"),
    ('"fibre"', '"fibre"\nanisotropy = 4', "mesh.anisotropy should be less"),
    ('"fibre"', '"absent"', "mesh.fibres: .*'absent'.*'fibre'"),
    ('"fibre"', '"region"', "mesh.fibres: .*no array of vectors named 'region'"),
    ('"fibre"', '"filler"', "mesh.fibres: .*placeholder"),
    ('"fibre"', '"tensor9"', "mesh.fibres: 'tensor9' holds symmetric tensors"),
    ('"fibre"', '"tensor6"', "mesh.fibres: 'tensor6' holds symmetric tensors"),
    ('"fibre"', '"holed"', r"'holed' is \[nan, nan, nan\] at cell 7"),
    ('"fibre"', "[0, 0, 0]", "mesh.fibres: the direction is zero"),
    ('"fibre"', "[1, 0]", "mesh.fibres .*at least 3 items"),
    ('"fibre"', "[1, inf, 0]", r"mesh.fibres\[1\] should be a finite"),
    ('"fibre"', "{ epicardial_angle = 200 }", "mesh.fibres.epicardial_angle should be less"),
    (EPICARDIUM, '"outside"', "surfaces.epicardium: it is 'outside'"),
    (EPICARDIUM, '"right_endocardium"', "surfaces.epicardium: .*those found are base"),
    (EPICARDIUM, '"beyond.vtx"', r"surfaces.epicardium: beyond.vtx: nodes\[0\] is 999999"),
    (EPICARDIUM, '{ array = "surface", values = [0] }', "surfaces.epicardium: no boundary face"),
    (EPICARDIUM, '{ array = "surface", values = [2, 9] }', "never 9; its values are 0, 1, 2, 3"),
    (EPICARDIUM, '{ array = "surface", values = [] }', "surfaces.epicardium.values should have"),
    (EPICARDIUM, EPICARDIUM + '\nEpicardium = "all"', "'epicardium' and 'Epicardium' read the"),
    ('"region"', '"zone"', "tissue.scar.cells: .*no array 'zone'.*'region'"),
    ('"region"', '"surface"', "tissue.scar.cells: 'surface' is a point array"),
    ('"region"', '"fibre"', "tissue.scar.cells: the array 'fibre' has shape"),
    ('"region"', '"gappy"', "tissue.scar.cells: .*NaN at cell 5"),
    ("[tissue.scar]", '[tissue."a/b"]', "a tissue is named 'a/b'"),
    ("[tissue.scar]", "[tissue.more]\nspeed = 1\n[tissue.scar]", "'more' both lack cells"),
    ("1.0]", '1.0]\ncells = { array = "region", values = [0, 1, 2] }', "in both tissue 'scar'"),
    ("1.0]", '1.0]\ncells = { array = "region", values = [0] }', "are in no tissue"),
    ("[0.3, 1.0]", "[1.0, 0.3]", "speed of tissue 'healthy'"),
    ("[0.3, 1.0]", "[300, 1000]", "speed of tissue 'healthy'.*m/s"),
    ("[0.3, 1.0]", "[0,3, 1,0]", "tissue.healthy.speed should have at most 2"),
    ("0.25", '"0.25"', "tissue.scar.speed should be"),
    ("0.25", "9" * 400, "tissue.scar.speed should be"),
    ('surface = "endocardium"', 'surface = "inside"', "fast_layer.surface names .*'inside'"),
    ("centres = 3", "centres = 0", "fast_layer.centres is 0"),
    ("centres = 3", "centres = [[500, 0, 0]]", r"fast_layer.centres\[0\] is \d+ mm from"),
    ("centres = 3", 'centres = "aha"', "fast_layer.centres: .*give septum"),
    ("centres = 3", "septum = [-1, 0, 0]", "fast_layer has a septum"),
    ("centres = 3", 'exclude = ["fat"]', "fast_layer.exclude names 'fat'"),
    ("[[map]]", "[map]", "double brackets"),
    (ONSET, f"{ONSET}[[map]]\n{ONSET}", "map.file is missing"),
    ("radius = 15", "radius = 15, delay = 5", "onset is its map's first"),
    ("[0.3, 1.0]", "{ mean = 0.6, log_sd = 0.1 }", "healthy.speed needs a mean and sd"),
    ("[0.3, 1.0]", "{ mean = 60, sd = 10 }", "middle of the speed of tissue 'healthy' is 60"),
    ("[0.3, 1.0]", "{ mean = 0.6, sd = 0.1, range = [1, 2] }", "give a range around its centre"),
    ("[fast_layer]", "[errors]\noutlier = false\n[fast_layer]", "did you mean outliers"),
    ('file = "map.csv"', "", "map.file is missing"),
    ("map.csv", "absent.csv", "map.file: absent.csv: there is no such file"),
    ("map.csv", "m" * 300 + ".csv", "map.file: m+.csv: "),
    ("noise_sd = 1.0", "noise_sd = 0", "map.noise_sd should be greater than 0"),
    ("noise_sd = 1.0", 'time_unit = "min"', "time_unit is 'min'"),
    ("noise_sd = 1.0", MATRIX, "map.registration: the matrix scales"),
    ("noise_sd = 1.0", "registration.matrix = []", "map.registration.matrix should have"),
    ("noise_sd = 1.0", "registration.landmarks = { map = [], mesh = [] }", "map.registration: "),
    (", radius = 15", "", "map.onset needs"),
    ("[-34, 0, -35]", "[-34, 0, nan]", r"map.onset.centre\[2\] should be a finite"),
    ("[-34, 0, -35]", "[-340, 0, 0]", "the onset's region: the patch is empty"),
    (ONSET, "onset.position = [900, 0, 0]", "onset.*outside the tissue"),
    (ONSET, ONSET + "[diffusion]\ntau = -1", "diffusion.tau should be greater than 0"),
    (ONSET, ONSET + '[prior]\nuniform_in = "time"', "prior.uniform_in should be 'speed' or 'D'"),
]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("old", "new", "message"), MISTAKES, ids=[m[2] for m in MISTAKES])
def test_a_mistake_is_named(folder, old, new, message):
    with pytest.raises(cb.InputError, match=message):
        check_case(edited(folder, old, new))


def test_what_needs_ventricles_is_refused_elsewhere(folder):
    grid = cb.Grid(np.ones((4, 4, 4)), 10.0, data={"f": np.arange(192.0).reshape(4, 4, 4, 3)})
    grid.data["f"][1, 2, 3] = 0
    for text, message in [
        (BARE.format('fibres = "rule-based"'), "mesh.fibres: .*tetrahedra"),
        (BARE.format('fibres = "f"'), r"fibres: voxel \[1, 2, 3\]"),
        (BARE.format('[fast_layer]\nsurface = "endocardium"'), r"fast_layer.surface.*\[surfaces\]"),
    ]:
        with pytest.raises(cb.InputError, match=message):
            ActivationModel(parse_case(text, folder, maps=False, domain=grid))


def test_files_that_are_no_case_files(folder, tmp_path):
    (tmp_path / "wide.toml").write_text(CASE, encoding="utf-16")
    (tmp_path / "large.toml").write_text("#" * 1_000_001)
    (tmp_path / "long.toml").write_text(CASE.replace("heart", "h" * 300))
    for name, message in [
        ("wide.toml", "save it as UTF-8"),
        ("large.toml", "over 1 MB"),
        ("absent.toml", "cannot read it"),
        ("long.toml", "mesh.file: h+"),
    ]:
        with pytest.raises(cb.InputError, match=f"{name}: .*{message}"):
            cb.read_case(tmp_path / name)
