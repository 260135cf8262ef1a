"""The piece of sea that a drawn map shows, where positions lie on it, and shapes on it as SVG path data."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import shapely

from trajad_core import ragged
from trajad_core.ais.trajectories import Trajectories
from trajad_core.geo import NM_PER_DEGREE, wrap_deg
from trajad_core.map_frame import TILE_PX, Frame, mercator_deg

Box = tuple[float, float, float, float]  # left, top, right, bottom


def path_data(shapes: np.ndarray | shapely.Geometry, box: Box, tolerance: float) -> str:
    """Lines or polygons, cut to a box and without the bends smaller than `tolerance`."""
    parts = shapely.get_parts(shapely.clip_by_rect(shapes, *box))
    parts = shapely.get_parts(shapely.simplify(parts, tolerance, preserve_topology=False))
    is_area = shapely.get_dimensions(parts) == 2
    areas = shapely.orient_polygons(parts[is_area])  # SVG tells a hole by its winding, which a cut can turn
    lines = np.concatenate([parts[~is_area], shapely.get_rings(areas)])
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


WIDTH, HEIGHT = 16_000, 8_400  # in units fine enough to zoom in a little before the map is drawn again
UNITS_PER_PX = 20
MARGIN = 0.03  # round what must be in view, as a share of its size
FARTHEST_LAT = 85  # Mercator's map has no poles


@dataclass(frozen=True)
class Detail:
    reach: float  # how far the drawing goes from its centre, in map widths
    tolerance: float
    traffic_lines: int
    overview_height: int  # of the map of many cases
    units_per_px: float  # on a small screen or on paper, where its labels need the most room

    @property
    def box(self) -> Box:
        reach = self.reach * WIDTH
        return -reach, -reach, reach, reach


TO_EXPLORE = Detail(reach=1.0, tolerance=6, traffic_lines=200, overview_height=WIDTH, units_per_px=24)
TO_PRINT = Detail(reach=0.51, tolerance=12, traffic_lines=80, overview_height=HEIGHT, units_per_px=24)
TO_PRINT_SMALL = replace(TO_PRINT, units_per_px=52)


@dataclass(frozen=True)
class Sheet:
    """On Mercator's projection, as a chart is. The centre is at 0, 0, and y runs south."""

    lat: float
    lon: float
    units_per_deg: float  # of longitude

    @classmethod
    def around(cls, lat: np.ndarray, lon: np.ndarray, height: int = HEIGHT) -> Sheet:
        view = Frame.around(lat, lon).widened(MARGIN).view(WIDTH // UNITS_PER_PX, height // UNITS_PER_PX)
        px_per_deg = TILE_PX * 2 ** view["zoom"] / 360
        return cls(view["latitude"], float(wrap_deg(view["longitude"])), px_per_deg * UNITS_PER_PX)

    @property
    def units_per_nm(self) -> float:
        """At the centre."""
        return self.units_per_deg / (NM_PER_DEGREE * float(np.cos(np.radians(self.lat))))

    def place(self, lat: Any, lon: Any) -> tuple[np.ndarray, np.ndarray]:
        return wrap_deg(np.subtract(lon, self.lon)) * self.units_per_deg, self.y_of(lat)

    def points(self, lat: Any, lon: Any) -> list[list[int]]:
        """The x and y of each position, for marks."""
        x, y = self.place(np.asarray(lat, float), np.asarray(lon, float))
        return np.rint([x, y]).astype(int).T.tolist()

    def y_of(self, lat: Any) -> np.ndarray:
        return (mercator_deg(self.lat) - mercator_deg(lat)) * self.units_per_deg

    def degrees(self, reach: float) -> Box:
        """West, south, east and north of the square that reaches this many map widths from the centre."""
        reach_deg = reach * WIDTH / self.units_per_deg
        northing_deg = mercator_deg(self.lat) + np.array([-reach_deg, reach_deg])
        lat = np.degrees(np.arctan(np.sinh(np.radians(northing_deg))))
        south, north = np.clip(lat, -FARTHEST_LAT, FARTHEST_LAT).tolist()
        return self.lon - reach_deg, south, self.lon + reach_deg, north

    def lines(self, trajectories: Trajectories) -> np.ndarray:
        x, y = self.place(trajectories.lat, trajectories.lon)
        far_side = np.abs(np.diff(x)) > 180 * self.units_per_deg
        return joined(x, y, (np.diff(trajectories.owner) == 0) & ~far_side)

    def areas(self, areas: Any, reach: float) -> np.ndarray:
        """The part of some shapes that is on the sheet, on whichever side of 180° they are given."""
        west, south, east, north = self.degrees(1.01 * reach)
        pieces = []
        for turn in (-360, 0, 360):

            def on_sheet(at: np.ndarray, meridian: float = self.lon + turn) -> np.ndarray:
                return np.column_stack([(at[:, 0] - meridian) * self.units_per_deg, self.y_of(at[:, 1])])

            near = shapely.clip_by_rect(np.array(areas, object), west + turn, south, east + turn, north)
            pieces.append(shapely.transform(shapely.get_parts(near), on_sheet))
        return np.concatenate(pieces)

    def scale_bar(self) -> tuple[float, int]:
        """A round number of miles, and its length in units."""
        lengths_nm = (step * 10.0**power for step in (1, 2, 5) for power in range(-4, 4))
        nm = max(nm for nm in lengths_nm if nm * self.units_per_nm < WIDTH / 6)
        return nm, round(nm * self.units_per_nm)
