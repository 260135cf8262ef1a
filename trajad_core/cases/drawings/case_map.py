"""The map of one case or of many, ready for the templates: every path is SVG data, every mark a position."""

import math
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import shapely

from trajad_core.ais.steps import silent_after_s
from trajad_core.cases.drawings.backdrop import LINE_PX, Backdrop, Room, Shift, draw_backdrop
from trajad_core.cases.drawings.sheet import WIDTH, Detail, Sheet, joined, path_data, whole
from trajad_core.cases.review.casebook import Case, Review
from trajad_core.cases.review.evidence import Evidence

ARROW_EVERY = WIDTH / 11
MOST_ARROWS = 24
END_LABEL_PX, PIN_PX = 32, 24
BESIDE_AN_END = [(-25, -12), (25, 12), (25, -12), (-25, 12), (0, -18), (0, 18)]
# A pin stands on its case or, if another is there, at the end of a short line.
BESIDE_A_CASE = [
    (PIN_PX * right, PIN_PX * down)
    for right, down in sorted(product(range(-2, 3), repeat=2), key=lambda steps: math.hypot(*steps))
]
FEW_CASES = 3  # fewer do not show where the traffic is
TANGLED_WIDTHS = 5  # a track that is longer than this many map widths, as a ferry's day is, needs a finer pen


@dataclass(frozen=True)
class CaseMap:
    backdrop: Backdrop
    partner: str
    similar: list[str]
    track: str
    is_tangled: bool
    silences: str
    odd: str
    arrows: list[list[int]]  # x, y, course
    start: tuple[list[int], Shift]  # and where its label goes
    end: tuple[list[int], Shift]
    events: list[tuple[dict[str, Any], list[int]]]


@dataclass(frozen=True)
class Overview:
    backdrop: Backdrop
    cases: list[tuple[Case, list[int], Shift]]  # its place, and how far from there its number goes


def heard(evidence: Evidence) -> np.ndarray:
    """For each leg of the track, whether the ship was reporting as it usually does."""
    time_s = evidence.track.time_s
    gaps_from_s = [event["start"].timestamp() for event in evidence.events if event["kind"] == "gap"]
    return is_heard(time_s) & ~np.isin(np.rint(time_s[:-1]), np.rint(gaps_from_s))


def is_heard(time_s: np.ndarray) -> np.ndarray:
    return np.diff(time_s) <= silent_after_s(time_s)


def sheet_of(evidence: Evidence) -> Sheet:
    """What shows the track in its window. Another ship is in view only if it is on the same MMSI."""
    case, tracks = evidence.case, [evidence.track]
    if evidence.partner and "shared_mmsi" in case["kinds"]:
        tracks.append(evidence.partner)
    places = (np.array([each.lat, each.lon])[:, evidence.in_window(each.time_s)] for each in tracks)
    return Sheet.around(*np.hstack([[[case["lat"]], [case["lon"]]], *places]))


def draw_map(review: Review, evidence: Evidence, sheet: Sheet, detail: Detail) -> CaseMap:
    track, partner, box = evidence.track, evidence.partner, detail.box
    x, y = sheet.place(track.lat, track.lon)
    was_heard, in_view = heard(evidence), np.maximum(np.abs(x), np.abs(y)) < WIDTH / 2
    similar = [review.book.trajectories.take([likeness.row]) for _, likeness in evidence.similar]
    silences, partners_track = path_data(joined(x, y, ~was_heard), box, 1), ""
    if partner:
        its_place, its_heard = sheet.place(partner.lat, partner.lon), is_heard(partner.time_s)
        partners_track = path_data(joined(*its_place, its_heard), box, detail.tolerance)
        silences += path_data(joined(*its_place, ~its_heard), box, 1)
    events = [(event, whole(*sheet.place(event["lat"], event["lon"]))) for event in evidence.events]
    ends, arrows, room = [whole(x[at], y[at]) for at in (0, -1)], _arrows(x, y), Room(detail)
    room.take_marks([*ends, *(at for _, at in events)])
    start, end = ((at, room.take(at, BESIDE_AN_END, (END_LABEL_PX, LINE_PX))) for at in ends)
    return CaseMap(
        draw_backdrop(review, sheet, detail, room, own_row=evidence.case["row"]),
        partners_track,
        [path_data(sheet.lines(voyage), box, detail.tolerance) for voyage in similar],
        path_data(joined(x, y, was_heard), box, detail.tolerance / 4),
        np.hypot(np.diff(x), np.diff(y))[in_view[1:] & in_view[:-1]].sum() > TANGLED_WIDTHS * WIDTH,
        silences,
        "".join(_stretch(*sheet.place(*each), detail) for each in evidence.odd_stretches()),
        arrows,
        start,
        end,
        events,
    )


def draw_overview(review: Review, cases: list[Case], detail: Detail, sheet: Sheet | None = None) -> Overview:
    """Many cases on one map. Unless a sheet is given it shows them all or, with few, the traffic too."""
    lat, lon = (np.array([case[axis] for case in cases], float) for axis in ("lat", "lon"))
    if sheet is None:
        reports = review.book.traffic.reports
        some = reports.select("lat", "lon").gather_every(1 + len(reports) // 2000).to_numpy().T
        all_lat, all_lon = np.hstack([[lat, lon], some]) if len(cases) < FEW_CASES else (lat, lon)
        sheet = Sheet.around(all_lat, all_lon, detail.overview_height)
    # Pins make way only for each other: one by the edge must not leave its case for the sake of a label.
    among_pins, room, pins = Room(detail, with_edges=False), Room(detail, detail.overview_height), []
    for case, at in zip(cases, sheet.points(lat, lon), strict=True):
        shift = among_pins.take(at, BESIDE_A_CASE, (PIN_PX, PIN_PX)) if case["number"] else (0, 0)
        room.take(at, [shift], (PIN_PX, PIN_PX))
        pins.append((case, at, shift))
    return Overview(draw_backdrop(review, sheet, detail, room), pins)


def _stretch(x: np.ndarray, y: np.ndarray, detail: Detail) -> str:
    """One of no length still shows, as the dot that its round ends make."""
    return path_data(shapely.linestrings(x, y), detail.box, 1) or f"M{x[0]:.0f} {y[0]:.0f}h1"


def _arrows(x: np.ndarray, y: np.ndarray) -> list[list[int]]:
    along = np.r_[0, np.cumsum(np.hypot(np.diff(x), np.diff(y)))]
    at = np.arange(ARROW_EVERY / 2, along[-1], ARROW_EVERY)
    at = at[np.maximum(*(np.abs(np.interp(at, along, axis)) for axis in (x, y))) < WIDTH / 2]
    at = at[:: 1 + len(at) // MOST_ARROWS]
    east, south = (np.interp(at + 30, along, axis) - np.interp(at - 30, along, axis) for axis in (x, y))
    marks = [np.interp(at, along, x), np.interp(at, along, y), np.degrees(np.arctan2(east, -south))]
    return np.rint(marks).astype(int).T.tolist()
