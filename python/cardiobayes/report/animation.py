"""Sets maps of a report's page in motion."""

import json
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files

import numpy as np
from numpy.typing import NDArray

from .._checks import Floats


@dataclass(frozen=True)
class Film:
    """Frames for a map of nodal values whose scale runs from 0 to 1."""

    section: str
    map: int  # its place in the section
    frames: NDArray[np.float32]  # (frames, the shape's nodes)
    times: Floats  # ms


def animated(page: str, films: Sequence[Film]) -> str:
    """The page with a play button and a slider under each film's map. A value takes one byte."""
    encoded = [
        {
            "section": film.section,
            "map": film.map,
            "times": film.times.tolist(),
            "bytes": b64encode(np.round(255 * film.frames.clip(0, 1)).astype("u1", "C")).decode(),
        }
        for film in films
    ]
    script = (files(__package__) / "animation.js").read_text(encoding="utf-8")
    body, end, rest = page.rpartition("</body>")
    data = json.dumps(encoded).replace("<", "\\u003c")
    return (
        f'{body}<script type="application/json" id="films">{data}</script>\n'
        f"<script>{script}</script>\n{end}{rest}"
    )
