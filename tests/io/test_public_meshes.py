"""Other people's files, against the counts that come with them."""

import pytest

from cardiobayes import InputError
from cardiobayes.anatomy.defects import mesh_defects
from cardiobayes.anatomy.fibres import is_placeholder
from cardiobayes.io.carp_data import read_vtx
from cardiobayes.io.meshes import read_mesh

BILAYER = "carp-atrialmtk/Bilayer_Combined_all_Lines_IAC.elem"


@pytest.mark.parametrize(
    ("name", "unit", "nodes", "cells", "defects"),
    [
        ("biv-crtdemo/crtdemo_mesh_oriented.vtk", None, 4569, [17866], {"slivers": 1}),
        ("biv-crtdemo/True_endo.vtu", None, 4569, [17866], {"slivers": 1}),
        ("biv-crtdemo/True_LVtree.vtu", None, 1141, [1140], {"islands": 0}),
        ("biv-crtdemo/True_RVtree.vtu", None, 2002, [2001], {"islands": 0}),
        ("biv-crtdemo/crtdemo_LVendo_heart_cut.obj", None, 441, [848], {"duplicate_nodes": 0}),
        ("biv-crtdemo/crtdemo_RVendo_heart_cut.obj", None, 817, [1582], {"duplicate_nodes": 0}),
        ("la-fibernet/LA_model.vtk", None, 8843, [17444], {"slivers": 0}),
        ("lv-ldrb/mesh.msh", None, 417, [1260], {"slivers": 0, "inverted_cells": 0}),
        ("eam-openep2/openep_mesh_2_dense.vtk", None, 8848, [16942], {"slivers": 75, "islands": 1}),
        ("carto-format/2-Map.mesh", None, 2916, [5828], {"islands": 0}),
        ("carp-atrialmtk/LA_1.pts", "mm", 12639, [24854], {"unused_nodes": 0}),
        (BILAYER, None, 50949, [97937, 21567], {"non_manifold_facets": 166}),
        ("carp-small-atria/atria", "mm", 1724, [3444], {"unused_nodes": 0}),
    ],
)
def test_counts(shared, name, unit, nodes, cells, defects):
    mesh = read_mesh(shared / "data" / name, unit)
    assert (mesh.n_points, [len(block) for block in mesh.blocks]) == (nodes, cells)
    assert mesh_defects(mesh).items() >= defects.items()


def test_labels_fibres_and_node_lists(shared):
    data = shared / "data"
    ventricle = read_mesh(data / "lv-ldrb/mesh.msh")
    assert sum(ventricle.facet_data[name].sum() for name in ("ENDO", "EPI", "BASE")) == 776
    assert sum(ventricle.point_data[name].sum() for name in ("ENDORING", "EPIRING")) == 32
    assert is_placeholder(read_mesh(data / "carp-small-atria/atria", "mm").cell_data["fibre"])
    assert not is_placeholder(read_mesh(data / BILAYER).cell_data["fibre"])
    assert len(read_vtx(data / "carp-small-atria/pv_1.vtx", 1724)) == 5


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("biv-crtdemo/crtdemo_f0_oriented.vtk", "4,569 points but no cells"),
        ("carp-atrialmtk/LA_1.pts", "probably mm"),
    ],
)
def test_refusals(shared, name, cause):
    with pytest.raises(InputError, match=cause):
        read_mesh(shared / "data" / name)
