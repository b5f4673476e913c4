"""The commands that put a result to use."""

from pathlib import Path
from typing import Annotated, Any

import cardiobayes as cb

from .._saving import replacing
from .console import (
    DEFAULT_READING,
    OUTPUT,
    SIGNED,
    MapReading,
    Overwrite,
    Quiet,
    Seed,
    Threads,
    check_file,
    progress_bars,
)

Positions = Annotated[list[tuple[float, float, float]] | None, SIGNED]


def predict(
    case: Path,
    result: Path,
    *,
    output: Annotated[Path, OUTPUT],
    points: Path | None = None,
    at: Positions = None,
    positions: Path | None = None,
    surface: str | None = None,
    onset: Positions = None,
    block: Positions = None,
    block_surface: str | None = None,
    block_width: float = 0.0,
    map: int = 1,
    figure: Path | None = None,
    reading: MapReading = DEFAULT_READING,
    seed: Seed = 0,
    threads: Threads = None,
    overwrite: Overwrite = False,
    quiet: Quiet = False,
) -> None:
    """Predict activation times with bands: at any points, from another site, or with a block.

    Parameters
    ----------
    case
        The case file.
    result
        The folder that `cardiobayes personalise` wrote for it.
    output
        The CSV file to write.
    points
        A map, in the frame of the fitted one, to predict and compare with. By default every node.
    at
        X Y Z in the mesh's frame, in place of a map. Repeat it for more points.
    positions
        A table of such points, with columns x, y and z in mm.
    surface
        The surface of points that name none.
    onset
        X Y Z to pace from instead. Repeat it for several sites at once.
    block
        X Y Z of a line of block through the wall. Repeat it for each point along the line.
    block_surface
        The surface on which the line is drawn. By default the nearest.
    block_width
        In mm, beyond the cells that the line touches.
    map
        The number of the map whose beat is meant.
    figure
        Also draw the bands in this .png, .svg or .pdf file.
    """
    from ..studies.illustrated import rendered

    places = _places(points, reading, positions, at)
    if not block and (block_surface or block_width):
        raise cb.InputError("there is no line of block; give its points with --block X Y Z")
    if figure and figure.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise cb.InputError(f"cannot draw {figure.name}; end its name in .png, .svg or .pdf")
    for path in filter(None, (output, figure)):
        check_file(path, overwrite)
    with progress_bars(quiet) as progress:
        prediction = cb.predict(
            result,
            places,
            case=case,
            surface=surface,
            onset=onset,
            block=cb.Block(block, block_surface, block_width) if block else None,
            map=map,
            seed=seed,
            threads=threads,
            progress=progress,
        )
    prediction.save(output, overwrite=overwrite)
    if figure:
        with replacing(figure, overwrite) as file:
            file.write_bytes(rendered(prediction.figure(), figure.suffix[1:].lower()))
    print(f"{prediction}\nThe prediction is in {output}")


def advise(
    case: Path,
    result: Path,
    *,
    output: Annotated[Path | None, OUTPUT] = None,
    count: int = 20,
    surface: list[str] | None = None,
    candidates: Path | None = None,
    positions: Path | None = None,
    reading: MapReading = DEFAULT_READING,
    per_surface: int = 100,
    map: int = 1,
    threads: Threads = None,
    overwrite: Overwrite = False,
    quiet: Quiet = False,
) -> None:
    """Say where to map next: rank points and whole surfaces by expected information gain.

    Parameters
    ----------
    case
        The case file.
    result
        The folder that `cardiobayes personalise` wrote for it.
    output
        A CSV file for the chosen points.
    count
        How many points to choose.
    surface
        A surface that the catheter can reach; repeat it for more. By default all but the base.
    candidates
        A map whose points to choose among. By default the nodes of those surfaces.
    positions
        In its place, a table with columns x, y and z, in mm in the mesh's frame.
    per_surface
        The evenly spread points by which a surface is judged.
    map
        The number of the map to add to.
    """
    if output:
        check_file(output, overwrite)
    with progress_bars(quiet) as progress:
        advice = cb.advise(
            result,
            count,
            case=case,
            surfaces=surface,
            candidates=_places(candidates, reading, positions),
            per_surface=per_surface,
            map=map,
            threads=threads,
            progress=progress,
        )
    print(advice)
    if output:
        advice.save(output, overwrite=overwrite)


def _places(
    lat_map: Path | None, reading: MapReading, table: Path | None, typed: Any = None
) -> Any:
    from ..io.electrograms import read_positions

    if sum(map(bool, (lat_map, table, typed))) > 1:
        raise cb.InputError("the points are given in more than one way; choose one")
    if lat_map:
        return reading.read(lat_map)
    return read_positions(table) if table else typed
