"""A zone as a sea chart draws it, in longitude and latitude, for every kind of map."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import shapely

from trajad_core import coast, geo
from trajad_core.waters.seamarks import OSM
from trajad_core.waters.zones import Zone

MAGENTA = (170, 60, 155)
DASH_NM, MOST_DASHES = 0.2, 150
ARROWS_APART_NM, MOST_ARROWS, LARGEST_SYMBOL_NM = 4.0, 12, 1.5
# East and north, in the symbol's own length.
ARROW = [
    [(0, 0.5), (0.2, 0.15), (0.08, 0.15), (0.08, -0.5), (-0.08, -0.5), (-0.08, 0.15), (-0.2, 0.15), (0, 0.5)]
]
ANCHOR = [
    [(0, 0.5), (0, -0.5)],
    [(-0.22, 0.28), (0.22, 0.28)],
    [(-0.4, -0.1), (-0.27, -0.38), (0, -0.5), (0.27, -0.38), (0.4, -0.1)],
]


class Symbols(NamedTuple):
    is_tinted: bool  # its area
    lines: list[shapely.Geometry]


def credit_for(zones: Sequence[Zone]) -> str:
    """For the coastline, and for a chart from the same source."""
    has_chart = any(zone.chart == OSM for zone in zones)
    return coast.CREDIT.replace("Coastline", "Coastline and chart") if has_chart else coast.CREDIT


@lru_cache(maxsize=2048)
def symbols_of(zone: Zone) -> Symbols:
    """Only water that ships keep out of is tinted, so that the tracks stay clear."""
    outline = shapely.boundary(zone.area)
    if zone.is_only_drawn:
        return Symbols(zone.line is None, _dashes(zone.line) if zone.line else [])
    if zone.role == "cable" or zone.is_always_closed:
        return Symbols(True, [zone.line or outline])
    if zone.role == "lane":
        # A chart draws the boundaries between its lanes itself.
        return Symbols(False, _arrows(zone) + ([] if zone.chart and zone.line else _dashes(outline)))
    if zone.role == "anchorage":
        radius = shapely.maximum_inscribed_circle(zone.area)
        lon, lat = radius.coords[0]
        return Symbols(False, _dashes(outline) + _drawn(ANCHOR, lat, lon, _length_nm(radius), 0))
    return Symbols(False, _dashes(outline))


def _length_nm(line: shapely.Geometry) -> float:
    shrink = np.cos(np.radians(line.centroid.y))
    return geo.NM_PER_DEGREE * shapely.transform(line, lambda at: at * (shrink, 1)).length


def _dashes(lines: shapely.Geometry) -> list[shapely.Geometry]:
    dashes = []
    for line in shapely.get_parts(lines):
        count = int(np.clip(_length_nm(line) / DASH_NM / 1.5, 6, MOST_DASHES))
        shares = (np.arange(count)[:, None] + (0, 1 / 3, 2 / 3)) / count
        points = shapely.get_coordinates(shapely.line_interpolate_point(line, shares, normalized=True))
        dashes += list(shapely.linestrings(points.reshape(count, 3, 2)))
    return dashes


def _arrows(lane: Zone) -> list[shapely.Geometry]:
    if not lane.has_direction:
        return []
    half_width_nm = _length_nm(shapely.maximum_inscribed_circle(lane.area))
    points = np.array([lane.area.point_on_surface()])
    if lane.line:
        count = int(np.clip(round(_length_nm(lane.line) / ARROWS_APART_NM), 1, MOST_ARROWS))
        points = shapely.line_interpolate_point(lane.line, (np.arange(count) + 0.5) / count, normalized=True)
    lon, lat = shapely.get_coordinates(points).T
    places = zip(lat, lon, lane.courses_at(lat, lon), strict=True)
    return [
        line for lat, lon, course in places for line in _drawn(ARROW, lat, lon, 4 * half_width_nm, course)
    ]


def _drawn(symbol: list, lat: float, lon: float, size_nm: float, course_deg: float) -> list[shapely.Geometry]:
    turn = min(size_nm, LARGEST_SYMBOL_NM) * np.exp(-1j * np.radians(course_deg))
    strokes = (np.array(stroke) @ (1, 1j) * turn for stroke in symbol)
    per_nm = np.array([1 / np.cos(np.radians(lat)), 1]) / geo.NM_PER_DEGREE
    return [shapely.LineString((lon, lat) + np.column_stack([x.real, x.imag]) * per_nm) for x in strokes]
