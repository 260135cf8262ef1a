"""The analyst's zones and the chart: what each is for, and whom it is closed to."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import count
from typing import Any

import numpy as np
import shapely
from scipy.spatial import KDTree

from trajad_core import geo
from trajad_core.waters.seamarks import ALL_SHIPS
from trajad_core.words import count_text, distance_text

# The gravest first. What lies between and beside the lanes of a separation scheme is only drawn.
ROLES = {
    "cable": "Cable or pipeline",
    "restricted": "Restricted area",
    "lane": "Lane",
    "anchorage": "Anchorage",
    "port": "Port",
    "separation": "Separation",
}
# The name of a zone that was given none. On a chart it says what the zone is.
NUMBERED = re.compile(r"(Zone |(?:Cable|Pipeline|Restricted area|Lane|Anchorage|Port|Separation) #)\d+")
FAR_NM = 50.0  # beyond the range of a shore receiver


@dataclass(frozen=True)
class Zone:
    name: str
    area: shapely.Geometry  # in longitude and latitude, cut at 180°
    role: str = "restricted"  # one of ROLES
    line: shapely.Geometry | None = None  # if it was drawn as one. A lane runs the way its line does,
    course_deg: float | None = None  # or on this course
    # Of a restricted area: ALL_SHIPS, FISHING, ANCHORING, or ship types in lower case.
    closed_to: tuple[str, ...] = (ALL_SHIPS,)
    closed_at_times: bool = False  # which are not known, unless one of these two gives them
    closed_from: datetime | None = None
    closed_until: datetime | None = None
    chart: str | None = None  # the kind of chart that it is from; None for the analyst's own

    @property
    def is_only_drawn(self) -> bool:
        """It bounds the lanes: no case names it, and it has no log."""
        return self.role == "separation"

    @property
    def has_dates(self) -> bool:
        return bool(self.closed_from or self.closed_until)

    @property
    def is_always_closed(self) -> bool:
        is_closed = self.role == "restricted" and ALL_SHIPS in self.closed_to
        return is_closed and not (self.closed_at_times or self.has_dates)

    @property
    def gravity(self) -> int:
        """0 for the gravest. An area that is open to most comes after the lanes."""
        is_mostly_open = self.role == "restricted" and not self.is_always_closed
        return 2 * list(ROLES).index(self.role) + 3 * is_mostly_open

    @property
    def has_direction(self) -> bool:
        return self.role == "lane" and (self.line is not None or self.course_deg is not None)

    @property
    def meaning(self) -> str:
        """What it gives, for the analyst."""
        if self.role != "restricted":
            wrongs = "Sailing against it or stopping" if self.has_direction else "Stopping"
            return {
                "cable": "Slowing, stopping or trawling on it is a case. Crossings are logged.",
                "lane": f"{wrongs} in it is a case.",
                "anchorage": "Ships may wait and drift here.",
                "port": "Calls are logged.",
                "separation": "It bounds the lanes.",
            }[self.role]
        if self.is_always_closed:
            return "Entering it is a case."
        if not self.closed_to:
            return "Entries are logged."
        whom = "all ships" if ALL_SHIPS in self.closed_to else " and ".join(self.closed_to)
        if self.closed_at_times and not self.has_dates:
            return f"Closed to {whom} at times. Entries are logged."
        dates = {"from": self.closed_from, "until": self.closed_until}
        when = "".join(f" {word} {time:%d %b %Y %H:%M} UTC" for word, time in dates.items() if time)
        return f"Closed to {whom}{when}, which is a case. Other entries are logged."

    def courses_at(self, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
        """Which way a lane runs at each of these positions."""
        if self.course_deg is not None:
            return np.full(len(lat), self.course_deg)
        points, part = shapely.get_coordinates(
            shapely.get_parts(shapely.segmentize(self.line, 0.002)), return_index=True
        )
        legs = np.flatnonzero((np.diff(part) == 0) & np.diff(points, axis=0).any(axis=1))
        start, end = points[legs, ::-1].T, points[legs + 1, ::-1].T
        _, nearest = KDTree(geo.points_nm(*(start + end) / 2)).query(geo.points_nm(lat, lon))
        return geo.course_deg(*geo.offset_nm(*start, *end))[nearest]


def updated(zones: Sequence[Zone], added: Sequence[Zone]) -> list[Zone]:
    """An added zone replaces those of its name. One that has only a number replaces only its very copy."""
    named = {zone.name for zone in added if not NUMBERED.fullmatch(zone.name)}
    return together([zone for zone in zones if zone.name not in named], added)


def together(*lots: Sequence[Zone]) -> list[Zone]:
    """Each zone once, as the last lot has it."""
    kept: dict[tuple[str, shapely.Geometry], Zone] = {}
    for zone in (zone for lot in lots for zone in lot):
        # Two charts may show one lane with other boundaries round it.
        shape = zone.line if zone.chart and zone.line is not None else zone.area
        key = ("" if NUMBERED.fullmatch(zone.name) else zone.name, shape)
        earlier = kept.setdefault(key, zone)
        if earlier is not zone:
            kept[key] = replace(zone, name=earlier.name)
    return told_apart(list(kept.values()))


def told_apart(zones: list[Zone]) -> list[Zone]:
    """A zone whose number is taken gets a free one. Zones of one name are pieces of one, so of one role."""
    taken, seen, numbers = {zone.name for zone in zones}, set[str](), dict[str, count]()
    apart, role_of = [], dict[str, str]()
    for zone in zones:
        if zone.name in seen and (numbered := NUMBERED.fullmatch(zone.name)):
            names = (f"{numbered[1]}{number}" for number in numbers.setdefault(numbered[1], count(1)))
            zone = replace(zone, name=next(name for name in names if name not in taken))
        if not zone.is_only_drawn and role_of.setdefault(zone.name, zone.role) != zone.role:
            zone = replace(zone, name=f"{zone.name} ({zone.role})")
        seen.add(zone.name)
        apart.append(zone)
    return apart


def zones_to_geojson(zones: Sequence[Zone]) -> dict[str, Any]:
    """`zones_from_geojson` gives them back as they are."""

    def properties(zone: Zone) -> dict[str, Any]:
        given = {name: value for name, value in vars(zone).items() if name not in ("area", "line")}
        given |= {name: time.isoformat() for name, time in given.items() if isinstance(time, datetime)}
        given["closed_to"] = ", ".join(zone.closed_to) or "nobody"
        given["centre_line"] = shapely.to_wkt(zone.line, rounding_precision=-1)
        return {name: value for name, value in given.items() if value is not None}

    features = [
        {
            "type": "Feature",
            "properties": properties(zone),
            "geometry": json.loads(shapely.to_geojson(zone.area)),
        }
        for zone in zones
    ]
    return {"type": "FeatureCollection", "features": features}


def far_from(zones: Sequence[Zone], lat: np.ndarray, lon: np.ndarray) -> list[str]:
    """A warning, if zones lie far from all these positions. A chart need only have some part near them."""
    zones = [zone for zone in zones if not zone.is_only_drawn]
    if not (zones and len(lat)):
        return []
    traffic, areas = KDTree(geo.points_nm(lat, lon)), np.array([zone.area for zone in zones], object)
    points, owner = shapely.get_coordinates(shapely.segmentize(areas, 0.25), return_index=True)
    apart_nm = np.full(len(zones), np.inf)
    np.minimum.at(apart_nm, owner, traffic.query(geo.points_nm(points[:, 1], points[:, 0]))[0])
    apart_nm[shapely.STRtree(shapely.points(lon, lat)).query(areas, "intersects")[0]] = 0
    is_far, is_charted = apart_nm > FAR_NM, np.array([bool(zone.chart) for zone in zones])
    if not len(far := np.flatnonzero(is_far & (~is_charted | is_far[is_charted].all()))):
        return []
    zone = zones[nearest := far[apart_nm[far].argmin()]]
    along_nm = 2 * geo.EARTH_RADIUS_NM * np.arcsin(apart_nm[nearest] / 2 / geo.EARTH_RADIUS_NM)
    note = f'The zone "{zone.name}" lies about {distance_text(float(f"{along_nm:.2g}"))} from the data'
    note += f", and {count_text(len(far) - 1, 'other')} at least as far." if len(far) > 1 else "."
    middle = zone.area.centroid
    is_swapped = abs(middle.x) <= 90 and traffic.query(geo.points_nm(middle.x, middle.y))[0] <= FAR_NM
    return [note + " Its latitude and longitude seem to be swapped." * bool(is_swapped)]
