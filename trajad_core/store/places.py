"""A spot or an area, and how near straight steps come to it."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import shapely
from shapely.affinity import scale, translate

from trajad_core import geo
from trajad_core.errors import TrajadError
from trajad_core.memo import computed_once

FARTHEST_NM = 1000


class StraightLines(NamedTuple):
    """Straight steps. `to_lon` runs on past 180°, so that each goes the short way."""

    lat: np.ndarray
    lon: np.ndarray
    to_lat: np.ndarray
    to_lon: np.ndarray

    def take(self, at: np.ndarray) -> "StraightLines":
        return StraightLines(*(values[at] for values in self))

    def point(self, share: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.lat + share * (self.to_lat - self.lat), self.lon + share * (self.to_lon - self.lon)

    def boxes(self) -> tuple[np.ndarray, ...]:
        """West, south, east and north."""
        lons, lats = (self.lon, self.to_lon), (self.lat, self.to_lat)
        return np.minimum(*lons), np.minimum(*lats), np.maximum(*lons), np.maximum(*lats)


@dataclass(frozen=True)
class Surroundings:
    """A point, areas or lines, in longitude and latitude and cut at 180°, and all within a distance of it."""

    shape: shapely.Geometry
    within_nm: float

    def __post_init__(self) -> None:
        if not 0 <= self.within_nm <= FARTHEST_NM:
            raise TrajadError(f"The distance must be from 0 to {FARTHEST_NM:,} nm, not {self.within_nm:g}.")

    @classmethod
    def of_point(cls, lat: float, lon: float, within_nm: float) -> "Surroundings":
        if not (abs(lat) <= 90 and abs(lon) <= 180):
            raise TrajadError(f"{lat:g},{lon:g} is not a position. Give the latitude first, in degrees.")
        if not within_nm > 0:
            raise TrajadError("Give a distance from the point, above 0 nm.")
        return cls(shapely.Point(lon, lat), within_nm)

    def may_meet(
        self, west: np.ndarray, south: np.ndarray, east: np.ndarray, north: np.ndarray
    ) -> np.ndarray:
        """False for boxes that are surely too far away."""
        own_west, own_south, own_east, own_north = self.shape.bounds
        reach_deg = self.within_nm / geo.NM_PER_DEGREE
        poleward = min(max(abs(own_south), abs(own_north)) + reach_deg, 90)
        half_width = (own_east - own_west) / 2 + reach_deg / math.cos(math.radians(poleward))
        apart = np.abs(geo.wrap_deg((west + east - own_west - own_east) / 2))
        beside = apart <= half_width + (east - west) / 2 + 1e-9
        return beside & (north >= own_south - reach_deg) & (south <= own_north + reach_deg)

    def distance_nm(self, lines: StraightLines) -> np.ndarray:
        """How near each line comes. Beyond `within_nm` it may be given as infinite."""
        if isinstance(self.shape, shapely.Point):
            return geo.distance_nm(self.shape.y, self.shape.x, *lines.point(self.nearest_share(lines)))
        nm = np.where(shapely.intersects_xy(self._areas, *self._in_miles(lines.lat, lines.lon).T), 0, np.inf)
        outside = np.flatnonzero(nm)
        drawn = self._drawn(lines.take(outside))
        nm[outside[shapely.STRtree(drawn).query(shapely.get_parts(self._flat), "intersects")[1]]] = 0
        if self.within_nm:
            near = (nm[outside] > 0) & shapely.dwithin(self._flat, drawn, self.within_nm)
            nm[outside[near]] = shapely.length(shapely.shortest_line(self._flat, drawn[near]))
        return nm

    def nearest_share(self, lines: StraightLines) -> np.ndarray:
        """How far along each line it is first at its nearest, from 0 to 1."""
        if isinstance(self.shape, shapely.Point):
            start = np.array(geo.offset_nm(self.shape.y, self.shape.x, lines.lat, lines.lon))
            step = np.array(geo.offset_nm(self.shape.y, self.shape.x, lines.to_lat, lines.to_lon)) - start
            return np.clip(-(start * step).sum(axis=0) / np.maximum((step * step).sum(axis=0), 1e-18), 0, 1)
        drawn, starts = self._drawn(lines), self._in_miles(lines.lat, lines.lon)
        nearest = shapely.get_point(shapely.shortest_line(self._flat, drawn), 1)
        along_nm = shapely.distance(nearest, shapely.points(starts))
        # A chart has hundreds of parts, of which a line enters few.
        parts = shapely.get_parts(self._flat)
        line, part = shapely.STRtree(parts).query(drawn, "intersects")
        inside = shapely.intersection(drawn[line], parts[part])
        np.fmin.at(along_nm, line, shapely.distance(inside, shapely.points(starts[line])))
        return np.minimum(along_nm / np.maximum(shapely.length(drawn), 1e-9), 1)

    @computed_once
    def _miles_per_degree(self) -> np.ndarray:
        """East and north, at the area's middle latitude."""
        _, south, _, north = self.shape.bounds
        return geo.NM_PER_DEGREE * np.array([math.cos(math.radians((south + north) / 2)), 1])

    @computed_once
    def _flat(self) -> shapely.Geometry:
        """The area in miles, with copies a turn of the globe to each side for lines near 180°."""
        turns = shapely.union_all([translate(self.shape, turn) for turn in (-360, 0, 360)])
        shapely.prepare(flat := scale(turns, *self._miles_per_degree, origin=(0, 0)))
        return flat

    @computed_once
    def _areas(self) -> shapely.Geometry:
        """Its polygons alone, for which a test of a point is quick."""
        parts = shapely.get_parts(self._flat)
        shapely.prepare(areas := shapely.MultiPolygon(list(parts[shapely.get_dimensions(parts) == 2])))
        return areas

    def _in_miles(self, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
        return np.column_stack([lon, lat]) * self._miles_per_degree

    def _drawn(self, lines: StraightLines) -> np.ndarray:
        start, end = self._in_miles(lines.lat, lines.lon), self._in_miles(lines.to_lat, lines.to_lon)
        drawn = shapely.linestrings(np.stack([start, end], axis=1))
        still = (start == end).all(axis=1)  # a line of no length is not a valid shape
        drawn[still] = shapely.points(start[still])
        return drawn
