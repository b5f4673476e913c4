"""Runs one of VTK's readers as a program of its own, since a damaged file can crash them.

Arguments: a key of `READERS` and the file. Output: one line of JSON, then the bytes of the
arrays that it lists. Neither NumPy nor this package is imported, which keeps the start short.
"""

import json
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

READERS = {
    "legacy": ("vtkIOLegacy", "vtkDataSetReader"),
    "UnstructuredGrid": ("vtkIOXML", "vtkXMLUnstructuredGridReader"),
    "PolyData": ("vtkIOXML", "vtkXMLPolyDataReader"),
    "StructuredGrid": ("vtkIOXML", "vtkXMLStructuredGridReader"),
    "RectilinearGrid": ("vtkIOXML", "vtkXMLRectilinearGridReader"),
    "ImageData": ("vtkIOXML", "vtkXMLImageDataReader"),
}


def _limit_resources(file_size: int, may_be_packed: bool) -> None:
    """Stop a reader that believes a huge declared size, or that loops at the end of a file."""
    with suppress(ImportError, ValueError, OSError):  # not on Windows, nor above a site's limits
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        seconds = 2 + file_size // (100_000 if may_be_packed else 2_000_000)  # processor time
        resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
        # zlib packs at most 1,032 bytes into one.
        memory = 2**30 + (1100 if may_be_packed else 50) * file_size
        resource.setrlimit(resource.RLIMIT_DATA, (memory, memory))


def _read(kind: str, path: str) -> tuple[Any, str]:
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


def main(kind: str, path: str) -> None:
    sys.modules["numpy"] = None  # type: ignore[assignment]  # VTK then skips its NumPy sugar
    _limit_resources(Path(path).stat().st_size, may_be_packed=kind != "legacy")
    try:
        data, complaints = _read(kind, path)
    except ImportError as error:
        print(json.dumps({"import_error": str(error)}))
        return
    header: dict[str, Any] = {"complaints": complaints}
    buffers = []
    if data is None or complaints:
        header["complaints"] = complaints or "it holds no mesh or image"
    else:
        facts, arrays = _contents(data)
        buffers = [_buffer(array) for _, _, array in arrays]
        listed = zip(arrays, buffers, strict=True)
        header |= facts | {"arrays": [(r, n, b.format, b.shape) for (r, n, _), b in listed]}
    sys.stdout.buffer.write(json.dumps(header).encode() + b"\n")
    for buffer in buffers:
        sys.stdout.buffer.write(buffer)


if __name__ == "__main__":
    main(*sys.argv[1:])
