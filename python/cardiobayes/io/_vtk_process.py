"""Runs one of VTK's readers, within `isolated.read`."""

import sys
from importlib import import_module
from typing import Any

READERS = {
    "legacy": ("vtkIOLegacy", "vtkDataSetReader"),
    "UnstructuredGrid": ("vtkIOXML", "vtkXMLUnstructuredGridReader"),
    "PolyData": ("vtkIOXML", "vtkXMLPolyDataReader"),
    "StructuredGrid": ("vtkIOXML", "vtkXMLStructuredGridReader"),
    "RectilinearGrid": ("vtkIOXML", "vtkXMLRectilinearGridReader"),
    "ImageData": ("vtkIOXML", "vtkXMLImageDataReader"),
}


def _load(kind: str, path: str) -> tuple[Any, str]:
    """The data set, and whatever VTK complained of."""
    common = import_module("vtkmodules.vtkCommonCore")
    complaints = common.vtkStringOutputWindow()
    common.vtkOutputWindow.SetInstance(complaints)
    common.vtkLogger.SetStderrVerbosity(common.vtkLogger.VERBOSITY_OFF)
    module, name = READERS[kind]
    reader = getattr(import_module(f"vtkmodules.{module}"), name)()
    reader.SetFileName(path)
    if kind == "legacy":
        for role in ("Scalars", "Vectors", "Normals", "Tensors", "ColorScalars", "TCoords"):
            getattr(reader, f"ReadAll{role}On")()
        reader.ReadAllFieldsOn()
    reader.Update()
    text = complaints.GetOutput()  # bytes if it quotes something that is not UTF-8
    return reader.GetOutput(), text if isinstance(text, str) else text.decode("latin-1")


def _contents(data: Any) -> tuple[dict[str, Any], list[tuple[str, str, Any]]]:
    """Plain facts, and the arrays as (role, name, array)."""
    facts: dict[str, Any] = {}
    arrays = []
    if data.IsA("vtkImageData"):
        facts["image"] = {
            "extent": data.GetExtent(),
            "spacing": data.GetSpacing(),
            "origin": data.GetOrigin(),
            "axes": data.GetDirectionMatrix().GetData(),
        }
    else:
        if data.IsA("vtkPolyData"):
            # In the order in which cell data runs through them.
            lists = {n: getattr(data, f"Get{n}")() for n in ("Verts", "Lines", "Polys", "Strips")}
        else:
            if not data.IsA("vtkUnstructuredGrid"):
                unstructured = import_module("vtkmodules.vtkFiltersCore").vtkAppendFilter()
                unstructured.AddInputData(data)
                unstructured.Update()
                data = unstructured.GetOutput()
            lists = {"Cells": data.GetCells()}
            if data.GetNumberOfCells():
                arrays.append(("types", "Cells", data.GetCellTypesArray()))
        if data.GetPoints() is not None:
            arrays.append(("geometry", "points", data.GetPoints().GetData()))
        for name, cells in lists.items():
            if cells is not None and cells.GetNumberOfCells() > 0:
                arrays.append(("offsets", name, cells.GetOffsetsArray()))
                arrays.append(("nodes", name, cells.GetConnectivityArray()))
    for role in ("Point", "Cell", "Field"):
        named = getattr(data, f"Get{role}Data")()
        for k in range(named.GetNumberOfArrays()):
            if (array := named.GetArray(k)) is not None:  # None for arrays of text
                name = array.GetName() or f"array_{k}"
                arrays.append(
                    (role, name if isinstance(name, str) else name.decode("latin-1"), array)
                )
    return facts, arrays


def _buffer(array: Any) -> memoryview:
    """Arrays of bits, and those that VTK computes on demand, have no buffer until copied."""
    common = import_module("vtkmodules.vtkCommonCore")
    is_bits = array.IsA("vtkBitArray")
    if is_bits or not array.HasStandardMemoryLayout():
        kind = common.VTK_UNSIGNED_CHAR if is_bits else array.GetDataType()
        plain = common.vtkDataArray.CreateDataArray(kind)
        plain.DeepCopy(array)
        array = plain
    return memoryview(array)


def read(path: str, kind: str) -> tuple[dict[str, Any], list[tuple[str, str, memoryview]]]:
    """`kind` is a key of `READERS`."""
    sys.modules["numpy"] = None  # type: ignore[assignment]  # VTK then skips its NumPy sugar
    data, complaints = _load(kind, path)
    if data is None or complaints:
        return {"complaints": complaints or "it holds no mesh or image"}, []
    facts, arrays = _contents(data)
    return facts, [(role, name, _buffer(array)) for role, name, array in arrays]
