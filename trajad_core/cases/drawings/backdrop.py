"""What lies under the tracks of a drawn map, and says where it is: land, towns, zones and graticule."""

from dataclasses import dataclass

import numpy as np
import polars as pl
import shapely

from trajad_core.ais.trajectories import Trajectories
from trajad_core.cases.drawings.sheet import HEIGHT, WIDTH, Detail, Sheet, path_data, whole
from trajad_core.cases.review.casebook import Review
from trajad_core.geo import wrap_deg
from trajad_core.towns import CREDIT as TOWNS_CREDIT
from trajad_core.towns import towns
from trajad_core.waters.symbols import credit_for, symbols_of
from trajad_core.waters.zones import Zone
from trajad_core.words import position_text

Label = tuple[str, list[int]]  # the text, and its x and y

MOST_TRAFFIC_FIXES = 30_000
TRAFFIC_COATS = 5
MOST_TOWNS_TRIED = 300
MOST_ZONE_NAMES = 12
LEAST_NAMED = WIDTH * HEIGHT / 2000  # a smaller zone would be hidden by its own name
LABEL_ROOM = (WIDTH / 5, HEIGHT / 6)  # no other name comes this near
GRATICULE_STEPS_MIN = (0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 1200, 1800, 3600, 5400)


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


def draw_backdrop(review: Review, sheet: Sheet, detail: Detail, own_row: int | None = None) -> Backdrop:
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
        _towns(sheet),
        _zone_names(near, sheet),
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


def _towns(sheet: Sheet) -> list[Label]:
    west, south, east, north = sheet.degrees(0.39)  # nearer the edge, a name would be cut or cover a latitude
    is_on_sheet = pl.col("lat").is_between(south, north) & ((pl.col("lon") - west) % 360 <= east - west)
    near = towns().filter(is_on_sheet).head(MOST_TOWNS_TRIED)
    places = np.column_stack(sheet.place(near["lat"].to_numpy(), near["lon"].to_numpy()))
    return _spaced([(name, whole(*at)) for name, at in zip(near["name"], places, strict=True)])


def _zones_near(review: Review, sheet: Sheet, reach: float) -> list[Zone]:
    west, south, east, north = sheet.degrees(reach)
    areas = shapely.STRtree([zone.area for zone in review.zones])
    _, near = areas.query([shapely.box(west + turn, south, east + turn, north) for turn in (-360, 0, 360)])
    return [review.zones[at] for at in np.unique(near)]


def _zone_names(zones: list[Zone], sheet: Sheet) -> list[Label]:
    """The gravest first. Arrows name a lane well enough."""
    in_view = shapely.box(-WIDTH / 2, -HEIGHT / 2, WIDTH / 2, HEIGHT / 2)
    labels: list[Label] = []
    named = (zone for zone in zones if zone.role not in ("lane", "separation"))
    for zone in sorted(named, key=lambda zone: zone.gravity)[: 10 * MOST_ZONE_NAMES]:
        pieces = shapely.clip_by_rect(sheet.areas([zone.area], 0.5), *in_view.bounds)
        if len(pieces) and (areas := shapely.area(pieces)).max() > LEAST_NAMED:
            labels.append((zone.name, whole(*pieces[areas.argmax()].point_on_surface().coords[0])))
    return _spaced(labels)[:MOST_ZONE_NAMES]


def _spaced(labels: list[Label]) -> list[Label]:
    """Those that have room, first come first served."""
    kept: list[Label] = []
    for text, (x, y) in labels:
        if all(abs(x - at[0]) > LABEL_ROOM[0] or abs(y - at[1]) > LABEL_ROOM[1] for _, at in kept):
            kept.append((text, [x, y]))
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
    parallels = [
        (_labels(lat, 0)[0], round(float(sheet.y_of(lat))))
        for lat in round_degrees(south, north, width_deg * np.cos(np.radians(sheet.lat)) / 11)
    ]
    return meridians, parallels


def _labels(lat: float, lon: float) -> list[str]:
    return position_text(lat, lon).replace(".0′", "′").split()
