"""The map of one case, ready for the templates: every path is SVG data, every mark a position."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely

from trajad_core.ais.cleaning.segments import gap_limit_s
from trajad_core.ais.options import Segmentation
from trajad_core.ais.trajectories import Trajectories
from trajad_core.cases.drawings.svg import Box, joined, path_data
from trajad_core.cases.review.evidence import Case, Evidence, Review
from trajad_core.cases.review.verdicts import TRAJECTORY
from trajad_core.geo import NM_PER_DEGREE, mean_lon, wrap_deg

WIDTH, HEIGHT = 16_000, 8_400  # in units fine enough for a tenfold zoom
NARROWEST_NM = 1.5
ARROW_EVERY = WIDTH / 11
MOST_ARROWS = 24
MOST_TRAFFIC_FIXES = 30_000
TRAFFIC_COATS = 5


@dataclass(frozen=True)
class Detail:
    reach: float  # how far the drawing goes from its centre, in map widths
    tolerance: float
    traffic_lines: int

    @property
    def box(self) -> Box:
        reach = self.reach * WIDTH
        return -reach, -reach, reach, reach


TO_EXPLORE = Detail(reach=1.0, tolerance=4, traffic_lines=200)
TO_PRINT = Detail(reach=0.51, tolerance=12, traffic_lines=80)


@dataclass(frozen=True)
class Sheet:
    """A flat piece of sea: the centre is at 0, 0, and y runs south."""

    lat: float
    lon: float
    units_per_nm: float

    @classmethod
    def around(cls, lat: np.ndarray, lon: np.ndarray) -> Sheet:
        meridian = mean_lon(lon)
        east_deg = wrap_deg(lon - meridian)
        middle_lat = float(lat.min() + lat.max()) / 2
        width_nm = np.ptp(east_deg) * NM_PER_DEGREE * np.cos(np.radians(middle_lat))
        needed_nm = max(1.15 * width_nm, 1.25 * np.ptp(lat) * NM_PER_DEGREE * WIDTH / HEIGHT, NARROWEST_NM)
        return cls(
            middle_lat, meridian + float(east_deg.min() + east_deg.max()) / 2, float(WIDTH / needed_nm)
        )

    @property
    def units_per_deg(self) -> np.ndarray:
        return self.units_per_nm * NM_PER_DEGREE * np.array([np.cos(np.radians(self.lat)), -1])

    def place(self, lat: Any, lon: Any) -> tuple[np.ndarray, np.ndarray]:
        east, south = self.units_per_deg
        return wrap_deg(np.subtract(lon, self.lon)) * east, np.subtract(lat, self.lat) * south

    def degrees(self, reach: float) -> Box:
        """West, south, east and north of the square that reaches this many map widths from the centre."""
        lon_deg, lat_deg = np.abs(reach * WIDTH / self.units_per_deg).tolist()
        return self.lon - lon_deg, self.lat - lat_deg, self.lon + lon_deg, self.lat + lat_deg

    def lines(self, trajectories: Trajectories) -> np.ndarray:
        x, y = self.place(trajectories.lat, trajectories.lon)
        far_side = np.abs(np.diff(x)) > 180 * self.units_per_deg[0]
        return joined(x, y, (np.diff(trajectories.owner) == 0) & ~far_side)

    def areas(self, areas: Any, reach: float) -> np.ndarray:
        """The part of some polygons that is on the sheet, on whichever side of 180° they are given."""
        west, south, east, north = self.degrees(1.01 * reach)
        pieces = []
        for turn in (-360, 0, 360):
            near = shapely.clip_by_rect(np.array(areas, object), west + turn, south, east + turn, north)
            origin = (self.lon + turn, self.lat)
            pieces.append(
                shapely.transform(shapely.get_parts(near), lambda at, o=origin: (at - o) * self.units_per_deg)
            )
        return shapely.orient_polygons(np.concatenate(pieces))  # SVG tells a hole by its winding

    def scale_bar(self) -> tuple[float, int]:
        """A round number of miles, and its length in units."""
        nm = max(
            m * 10.0**e
            for m in (1, 2, 5)
            for e in range(-2, 4)
            if m * 10.0**e * self.units_per_nm < WIDTH / 6
        )
        return nm, round(nm * self.units_per_nm)


@dataclass(frozen=True)
class Backdrop:
    sheet: Sheet
    land: str
    zones: str
    traffic: list[str]


@dataclass(frozen=True)
class CaseMap:
    backdrop: Backdrop
    partner: str
    similar: list[str]
    track: str
    is_tangled: bool  # as a ferry's day is: it needs a finer pen
    silences: str
    odd: str
    odd_box: list[int]  # left, top, right, bottom; empty if no stretch is marked
    arrows: list[list[int]]  # x, y, course
    start: list[int]
    end: list[int]
    events: list[tuple[Case, list[int]]]


@dataclass(frozen=True)
class Overview:
    backdrop: Backdrop
    cases: list[tuple[Case, str, list[int]]]  # its line, if it is a trajectory, and where its number goes


def heard(track: Trajectories) -> np.ndarray:
    """For each leg of a track, whether the ship was reporting as it usually does."""
    seconds = np.diff(track.time_s, prepend=track.time_s[0])
    return (seconds <= gap_limit_s(seconds, np.arange(len(seconds)) == 0, Segmentation()))[1:]


def draw_map(review: Review, evidence: Evidence, detail: Detail, close_up: bool = False) -> CaseMap:
    """The whole track or, in a close-up, just its odd stretch."""
    case, track, partner, box = evidence.case, evidence.track, evidence.partner, detail.box
    stretch = _odd_stretch(case, track)
    in_view: list[Any] = (
        [stretch] if close_up else [[each.lat, each.lon] for each in (track, partner) if each]
    )
    if case["kind"] != TRAJECTORY:
        in_view.append([[case["lat"]], [case["lon"]]])
    sheet = Sheet.around(*np.hstack(in_view))
    x, y = sheet.place(track.lat, track.lon)
    was_heard = heard(track)

    odd, odd_box = "", []
    if stretch.size:
        odd_x, odd_y = sheet.place(*stretch)
        # A stretch of no length still shows, as the dot that its round ends make.
        odd = path_data(shapely.linestrings(odd_x, odd_y), box, 1) or f"M{odd_x[0]:.0f} {odd_y[0]:.0f}h1"
        odd_box = _whole(odd_x.min(), odd_y.min(), odd_x.max(), odd_y.max())

    similar = [review.book.trajectories.take([likeness.row]) for _, likeness in evidence.similar]
    return CaseMap(
        _backdrop(review, sheet, detail, own_row=case["row"]),
        path_data(sheet.lines(partner), box, detail.tolerance) if partner else "",
        [path_data(sheet.lines(voyage), box, detail.tolerance) for voyage in similar],
        path_data(joined(x, y, was_heard), box, detail.tolerance / 4),
        not close_up and np.hypot(np.diff(x), np.diff(y)).sum() > 5 * WIDTH,
        path_data(joined(x, y, ~was_heard), box, 1),
        odd,
        odd_box,
        _arrows(x, y),
        _whole(x[0], y[0]),
        _whole(x[-1], y[-1]),
        [(event, _whole(*sheet.place(event["lat"], event["lon"]))) for event in evidence.events],
    )


def draw_overview(review: Review, cases: list[Case]) -> Overview:
    """Many cases on one map."""
    tracks = [None if c["kind"] != TRAJECTORY else review.book.trajectories.take([c["row"]]) for c in cases]
    spots = [_spot(case, track) for case, track in zip(cases, tracks, strict=True)]
    sheet = Sheet.around(*np.hstack([np.transpose(spots), *([t.lat, t.lon] for t in tracks if t)]))
    lines = [path_data(sheet.lines(t), TO_PRINT.box, TO_PRINT.tolerance) if t else "" for t in tracks]
    places = [_whole(*sheet.place(*spot)) for spot in spots]
    return Overview(_backdrop(review, sheet, TO_PRINT), list(zip(cases, lines, places, strict=True)))


def _backdrop(review: Review, sheet: Sheet, detail: Detail, own_row: int | None = None) -> Backdrop:
    book = review.book
    rows = np.flatnonzero(review.normal)
    if len(rows):
        rows = rows[book.routes.crossing(*sheet.degrees(0.5))[rows] & (rows != own_row)]
    land, zones = (
        path_data(sheet.areas(areas, detail.reach), detail.box, detail.tolerance)
        for areas in (shapely.get_parts(book.land), [zone.area for zone in review.zones])
    )
    return Backdrop(sheet, land, zones, _traffic(sheet, book.trajectories, rows, detail))


def _odd_stretch(case: Case, track: Trajectories) -> np.ndarray:
    """Its latitudes and longitudes; empty if the case has none."""
    if case["odd_start"] is None:
        return np.empty((2, 0))
    start_s, end_s = case["odd_start"].timestamp(), case["odd_end"].timestamp()
    time_s = np.r_[start_s, track.time_s[(track.time_s > start_s) & (track.time_s < end_s)], end_s]
    return np.array(
        [np.interp(time_s, track.time_s, axis) for axis in (track.lat, np.unwrap(track.lon, period=360))]
    )


def _spot(case: Case, track: Trajectories | None) -> tuple[float, float]:
    """One position that stands for a case."""
    if track is None:
        return case["lat"], case["lon"]
    lat, lon = stretch if (stretch := _odd_stretch(case, track)).size else (track.lat, track.lon)
    return lat[len(lat) // 2], lon[len(lon) // 2]


def _traffic(sheet: Sheet, trajectories: Trajectories, rows: np.ndarray, detail: Detail) -> list[str]:
    """An even sample of these trajectories, as a backdrop. Busy lanes get several coats."""
    if not len(rows):
        return []
    affordable = int(MOST_TRAFFIC_FIXES / np.diff(trajectories.offsets)[rows].mean()) + 1
    some = rows[np.linspace(0, len(rows) - 1, min(len(rows), detail.traffic_lines, affordable)).astype(int)]
    lines = sheet.lines(trajectories.take(some))
    return [
        path_data(lines[i::TRAFFIC_COATS], detail.box, 2 * detail.tolerance) for i in range(TRAFFIC_COATS)
    ]


def _arrows(x: np.ndarray, y: np.ndarray) -> list[list[int]]:
    along = np.r_[0, np.cumsum(np.hypot(np.diff(x), np.diff(y)))]
    at = np.arange(ARROW_EVERY / 2, along[-1], ARROW_EVERY)
    at = at[np.maximum(*(np.abs(np.interp(at, along, axis)) for axis in (x, y))) < WIDTH / 2]
    at = at[:: 1 + len(at) // MOST_ARROWS]
    east, south = (np.interp(at + 30, along, axis) - np.interp(at - 30, along, axis) for axis in (x, y))
    marks = [np.interp(at, along, x), np.interp(at, along, y), np.degrees(np.arctan2(east, -south))]
    return np.rint(marks).astype(int).T.tolist()


def _whole(*values: Any) -> list[int]:
    return [round(float(value)) for value in values]
