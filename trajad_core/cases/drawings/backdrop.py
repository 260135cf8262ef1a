"""What lies under the tracks of a drawn map, and says where it is: land, towns, zones and graticule."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
import shapely

from trajad_core.ais.trajectories import Trajectories
from trajad_core.cases.drawings.sheet import HEIGHT, WIDTH, Box, Detail, Sheet, path_data, whole
from trajad_core.cases.review.casebook import Review
from trajad_core.geo import wrap_deg
from trajad_core.towns import CREDIT as TOWNS_CREDIT
from trajad_core.towns import towns
from trajad_core.waters.symbols import credit_for, symbols_of
from trajad_core.waters.zones import Zone
from trajad_core.words import position_text

Shift = tuple[float, float]  # right and down, in pixels
Size = tuple[float, float]
Name = tuple[str, list[int]]  # the text, and the x and y of what it names
Label = tuple[str, list[int], Shift]  # and how far from there it is written

MOST_TRAFFIC_FIXES = 30_000
TRAFFIC_COATS = 5
MOST_TOWNS_TRIED = 300
MOST_ZONE_NAMES = 12
LEAST_NAMED = WIDTH * HEIGHT / 2000  # a smaller zone would be hidden by its own name
LONGEST_ZONE_NAME = 24
NAMES_APART = (WIDTH / 5, HEIGHT / 6)  # of two towns or two zones, or the map would be all names
# Sizes on the screen, as parts.css has them.
LETTER_PX, LINE_PX, MARK_PX = 6.2, 16, 14
BESIDE_A_TOWN = [(0, -11), (0, 11), (-26, -11), (26, -11), (-26, 11), (26, 11)]
IN_A_ZONE = [(0, 0), (0, -LINE_PX), (0, LINE_PX)]
DEGREES_PX, FOOT_PX, BUTTONS_PX = 56, 28, (190, 52)
GRATICULE_STEPS_MIN = (0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 1200, 1800, 3600, 5400)


class Room:
    """What is taken on a map. Whatever is written on it asks here, the most important first."""

    def __init__(self, detail: Detail, height: int = HEIGHT, with_edges: bool = True) -> None:
        self.units_per_px, self.height = detail.units_per_px, height
        right, bottom, far = WIDTH / 2 / self.units_per_px, height / 2 / self.units_per_px, np.inf
        # The edges hold the degrees, the scale, the credit and the buttons.
        edges = [
            (-far, -far, DEGREES_PX - right, far),
            (-far, -far, far, LINE_PX - bottom),
            (right, -far, far, far),
            (-far, bottom - FOOT_PX, far, far),
            (right - BUTTONS_PX[0], -far, far, BUTTONS_PX[1] - bottom),
        ]
        self._taken = np.array(edges) if with_edges else np.empty((0, 4))

    def take_marks(self, places: Iterable[Sequence[int]]) -> None:
        self._taken = np.vstack([self._taken, *(self._box(at, (0, 0), (MARK_PX, MARK_PX)) for at in places)])

    def take(self, at: Sequence[int], shifts_px: Sequence[Shift], size_px: Size) -> Shift:
        """The first of these places beside `at` that covers the least."""
        shift = min(shifts_px, key=lambda shift: self._covered(self._box(at, shift, size_px)))
        self._taken = np.vstack([self._taken, self._box(at, shift, size_px)])
        return shift

    def take_if_free(self, at: Sequence[int], shifts_px: Sequence[Shift], size_px: Size) -> Shift | None:
        free = [shift for shift in shifts_px if not self._covered(self._box(at, shift, size_px))]
        return self.take(at, free, size_px) if free else None

    def _box(self, at: Sequence[int], shift_px: Shift, size_px: Size) -> Box:
        x, y = at[0] / self.units_per_px + shift_px[0], at[1] / self.units_per_px + shift_px[1]
        return x - size_px[0] / 2, y - size_px[1] / 2, x + size_px[0] / 2, y + size_px[1] / 2

    def _covered(self, box: Box) -> int:
        """In square pixels."""
        shared = np.minimum(self._taken[:, 2:], box[2:]) - np.maximum(self._taken[:, :2], box[:2])
        return round(shared.clip(0).prod(axis=1).sum())


@dataclass(frozen=True)
class Backdrop:
    sheet: Sheet
    land: str
    zones: str  # what is tinted
    zone_lines: str
    credit: str
    traffic: list[str]
    towns: list[Label]
    zone_names: list[Label]
    meridians: list[tuple[str, int]]  # label and x
    parallels: list[tuple[str, int]]  # label and y


def draw_backdrop(
    review: Review, sheet: Sheet, detail: Detail, room: Room, own_row: int | None = None
) -> Backdrop:
    """Its names get the `room` that the marks of the case have left."""
    book = review.book
    rows = np.flatnonzero(review.normal)
    if len(rows):
        rows = rows[book.routes.crossing(*sheet.degrees(0.5))[rows] & (rows != own_row)]
    near = _zones_near(review, sheet, detail.reach)
    tinted = [zone.area for zone in near if symbols_of(zone).is_tinted]
    lines = [line for zone in near for line in symbols_of(zone).lines]
    land, zones, zone_lines = (
        path_data(sheet.areas(shapes, detail.reach), detail.box, detail.tolerance)
        for shapes in (shapely.get_parts(book.land), tinted, lines)
    )
    return Backdrop(
        sheet,
        land,
        zones,
        zone_lines,
        f"{credit_for(near)}. {TOWNS_CREDIT}",
        _traffic(sheet, book.trajectories, rows, detail),
        _placed(_towns(sheet), room, BESIDE_A_TOWN),
        _placed(_zone_names(near, sheet, room.height), room, IN_A_ZONE)[:MOST_ZONE_NAMES],
        *_graticule(sheet, detail),
    )


def _traffic(sheet: Sheet, trajectories: Trajectories, rows: np.ndarray, detail: Detail) -> list[str]:
    """An even sample of these trajectories. Busy lanes get several coats."""
    if not len(rows):
        return []
    affordable = int(MOST_TRAFFIC_FIXES / np.diff(trajectories.offsets)[rows].mean()) + 1
    some = rows[np.linspace(0, len(rows) - 1, min(len(rows), detail.traffic_lines, affordable)).astype(int)]
    lines = sheet.lines(trajectories.take(some))
    return [
        path_data(lines[i::TRAFFIC_COATS], detail.box, 2 * detail.tolerance) for i in range(TRAFFIC_COATS)
    ]


def _towns(sheet: Sheet) -> list[Name]:
    west, south, east, north = sheet.degrees(0.5)
    is_on_sheet = pl.col("lat").is_between(south, north) & ((pl.col("lon") - west) % 360 <= east - west)
    near = towns().filter(is_on_sheet).head(MOST_TOWNS_TRIED)
    return list(zip(near["name"], sheet.points(near["lat"], near["lon"]), strict=True))


def _zones_near(review: Review, sheet: Sheet, reach: float) -> list[Zone]:
    west, south, east, north = sheet.degrees(reach)
    areas = shapely.STRtree([zone.area for zone in review.zones])
    _, near = areas.query([shapely.box(west + turn, south, east + turn, north) for turn in (-360, 0, 360)])
    return [review.zones[at] for at in np.unique(near)]


def _zone_names(zones: list[Zone], sheet: Sheet, height: int) -> list[Name]:
    """The gravest first. Arrows name a lane well enough."""
    in_view = (-WIDTH / 2, -height / 2, WIDTH / 2, height / 2)
    labels: list[Name] = []
    named = (zone for zone in zones if zone.role not in ("lane", "separation"))
    for zone in sorted(named, key=lambda zone: zone.gravity)[: 10 * MOST_ZONE_NAMES]:
        pieces = shapely.clip_by_rect(sheet.areas([zone.area], 0.5), *in_view)
        if len(pieces) and (areas := shapely.area(pieces)).max() > LEAST_NAMED:
            name = (
                zone.name[: LONGEST_ZONE_NAME - 1] + "…" if len(zone.name) > LONGEST_ZONE_NAME else zone.name
            )
            labels.append((name, whole(*pieces[areas.argmax()].point_on_surface().coords[0])))
    return labels


def _placed(names: list[Name], room: Room, shifts_px: Sequence[Shift]) -> list[Label]:
    """Those that have room, first come first served."""
    kept: list[Label] = []
    for text, at in names:
        is_apart = all((np.abs(np.subtract(at, other)) > NAMES_APART).any() for _, other, _ in kept)
        if is_apart and (shift := room.take_if_free(at, shifts_px, (LETTER_PX * len(text), LINE_PX))):
            kept.append((text, at, shift))
    return kept


def _graticule(sheet: Sheet, detail: Detail) -> tuple[list[tuple[str, int]], list[tuple[str, int]]]:
    def round_degrees(low: float, high: float, apart_deg: float) -> list[float]:
        steps_deg = np.array(GRATICULE_STEPS_MIN) / 60
        step_deg = steps_deg[min(steps_deg.searchsorted(apart_deg), len(steps_deg) - 1)]
        return (np.arange(np.ceil(low / step_deg), high / step_deg) * step_deg).tolist()

    west, south, east, north = sheet.degrees(detail.reach)
    width_deg = WIDTH / sheet.units_per_deg
    meridians = [
        (_labels(0, float(wrap_deg(lon)))[1], round((lon - sheet.lon) * sheet.units_per_deg))
        for lon in round_degrees(west, east, width_deg / 6)
    ]
    corner = DEGREES_PX * detail.units_per_px  # where a longitude would be cut, or run into a latitude
    meridians = [(label * (abs(x + WIDTH / 2) > corner), x) for label, x in meridians]
    parallels = [
        (_labels(lat, 0)[0], round(float(sheet.y_of(lat))))
        for lat in round_degrees(south, north, width_deg * np.cos(np.radians(sheet.lat)) / 11)
    ]
    return meridians, parallels


def _labels(lat: float, lon: float) -> list[str]:
    return position_text(lat, lon).replace(".0′", "′").split()
