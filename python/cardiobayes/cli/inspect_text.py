"""What `inspect_file` found, in words. Names are quoted, so that none can steer a terminal."""

from collections.abc import Iterator, Mapping
from typing import Any

Facts = Mapping[str, Any]


def describe(found: Facts) -> str:
    lines = list(_mesh(found["mesh"])) if "mesh" in found else []
    if "maps" in found:
        lines.append("Maps:" if found["maps"] else "It holds no activation map.")
        for summary in found["maps"]:
            lines += _map(summary)
    if "case" in found:
        lines += _case(found["case"])
    return "\n".join([*lines, *(f"Problem: {problem}" for problem in found["problems"])])


def _mesh(mesh: Facts) -> Iterator[str]:
    kind = f"{mesh.get('format', 'The')} {'image' if 'shape' in mesh else 'mesh'}"
    yield f"{kind}: {_counted(mesh['counts'])}"
    if "shape" in mesh:
        yield f"Grid: {_by(mesh['shape'])} voxels of {_by(mesh['spacing_mm'])} mm"
    size = _by([high - low for low, high in zip(*mesh["bounds_mm"], strict=True)])
    yield f"Size: {size} mm" + (f", with lengths in {mesh['unit']}" if "unit" in mesh else "")
    if mesh.get("unit") != mesh.get("format_unit"):
        yield f"  This format is read in {mesh['format_unit']} unless the unit is given."
    yield "Arrays:" if mesh["arrays"] else "Arrays: none"
    for array in mesh["arrays"]:
        yield f"  {array['name']!r} on {array['on']}: {'; '.join(_array(array))}"
    if "defects" in mesh:
        defects = [f"{name.replace('_', ' ')} ({n:,})" for name, n in mesh["defects"].items() if n]
        yield f"Defects: {', '.join(defects) or 'none'}"
    if mesh.get("ventricular_surfaces"):
        yield f"Surfaces found from its shape: {', '.join(mesh['ventricular_surfaces'])}"


def _array(array: Facts) -> Iterator[str]:
    if array["components"] > 1:
        yield f"{array['components']} components" + ", a tensor" * ("tensors" in array)
    if "labels" in array:
        yield "labels " + ", ".join(f"{label} ({n:,})" for label, n in array["labels"].items())
    elif "range" in array:
        yield "from {:.6g} to {:.6g}".format(*array["range"])
    if array["not_finite"]:
        yield f"{array['not_finite']:,} without a finite value"
    if array.get("zero_vectors"):
        yield f"{array['zero_vectors']:,} zero vectors"
    if array.get("placeholder"):
        yield "all one direction, so probably a placeholder"


def _map(summary: Facts) -> Iterator[str]:
    times = ", from {:.6g} to {:.6g} ms".format(*summary["lat_range"]) if summary["usable"] else ""
    yield f"  {summary['name']!r} ({summary['format']}): {summary['usable']:,} usable points{times}"
    for name, count in summary["surfaces"].items():
        yield f"    {count:,} on {name!r}"
    yield from _dropped(summary)
    if summary["problem"]:
        yield f"    Cannot be used: {summary['problem']}"


def _case(case: Facts) -> Iterator[str]:
    yield "Case:"
    for name, tissue in case["tissues"].items():
        yield f"  Tissue {name!r}: {tissue['cells']:,} cells at {_range(tissue['speed'])} m/s"
    for name, count in case["surfaces"].items():
        yield f"  Surface {name!r}: {count:,} triangles"
    yield f"  Anisotropy: {_range(case['anisotropy'] or []) or 'none'}"
    centres = case["fast_layer_centres"]
    yield f"  Fast layer: {f'{centres} centres' if centres else 'none'}"
    for area in case["onset_areas_mm2"]:
        yield f"  Onset: {f'anywhere on {area:,.0f} mm²' if area else 'known'}"
    yield f"  Diffusion term: {'on' if case['diffusion'] else 'off'}"
    yield f"  Unknowns: {len(case['unknowns'])}"
    for lat_map in case["maps"]:
        yield (
            f"  Map: {lat_map['usable']:,} usable points, half within "
            f"{lat_map['median_distance_mm']:.1f} mm of their surface"
            + " after registration"
            * lat_map["registered"]
        )
        yield from _dropped(lat_map)
        yield from (f"    Warning: {warning}" for warning in lat_map["warnings"])


def _range(bounds: list[float]) -> str:
    return " to ".join(f"{value:g}" for value in dict.fromkeys(bounds))


def _dropped(summary: Facts) -> Iterator[str]:
    return (f"    {count:,} dropped: {reason}" for reason, count in summary["dropped"].items())


def _counted(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items())


def _by(lengths: list[float]) -> str:
    return " × ".join(f"{length:.4g}" for length in lengths)
