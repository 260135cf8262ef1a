"""Shapes as SVG path data, in whole units."""

from itertools import pairwise
from typing import Any

import numpy as np
import shapely

from trajad_core import ragged

Box = tuple[float, float, float, float]  # left, top, right, bottom


def path_data(shapes: np.ndarray | shapely.Geometry, box: Box, tolerance: float) -> str:
    """Lines or polygons, cut to a box and without the bends smaller than `tolerance`."""
    parts = shapely.get_parts(shapely.clip_by_rect(shapes, *box))
    parts = shapely.get_parts(shapely.simplify(parts, tolerance, preserve_topology=False))
    is_area = shapely.get_dimensions(parts) == 2
    lines = np.concatenate([parts[~is_area], shapely.get_rings(parts[is_area])])
    lines = lines[shapely.get_num_coordinates(lines) > 1]
    if not len(lines):
        return ""
    points = np.rint(shapely.get_coordinates(lines)).astype(np.int64)
    offsets = ragged.offsets_of(shapely.get_num_coordinates(lines))
    steps = np.diff(points, axis=0, prepend=points[:1])
    return "".join(
        f"M{points[first, 0]} {points[first, 1]}l"
        + " ".join(map(str, steps[first + 1 : stop].ravel().tolist()))
        for first, stop in pairwise(offsets)
    )


def joined(x: np.ndarray, y: np.ndarray, drawn: np.ndarray) -> np.ndarray:
    """Lines through the points, where `drawn[i]` says whether point i is joined to the next."""
    before, after = np.r_[False, drawn], np.r_[drawn, False]
    used = before | after
    if not used.any():
        return np.empty(0, object)
    return shapely.linestrings(x[used], y[used], indices=np.cumsum(after & ~before)[used] - 1)


def whole(*values: Any) -> list[int]:
    return [round(float(value)) for value in values]
