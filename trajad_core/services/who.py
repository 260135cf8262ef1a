"""Who was here? With the place and the times given as the command line takes them."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import date, datetime
from pathlib import Path
from typing import TypeAlias

import numpy as np
import polars as pl
import shapely

from trajad_core.ais.areas import named_area
from trajad_core.ais.columns.values import numbers
from trajad_core.ais.options import ImportOptions
from trajad_core.ais.senders import flag_state
from trajad_core.ais.summary import Summary
from trajad_core.ais.traffic import Traffic
from trajad_core.ais.trajectories import as_times
from trajad_core.errors import TrajadError
from trajad_core.geo import METRES_PER_NM
from trajad_core.services.opened import workspace
from trajad_core.shapes import cut_at_180
from trajad_core.store.parts import parts_in
from trajad_core.store.period import Period
from trajad_core.store.who import LONGEST_SILENCE, SILENT_FROM, Surroundings, checked_times, who_was_here
from trajad_core.waters.corridors import widened
from trajad_core.waters.visits import logged_shape, visits
from trajad_core.waters.zone_files import read_zones
from trajad_core.waters.zones import Zone

AnyArea: TypeAlias = str | Path | Sequence[float] | Zone | shapely.Geometry
VISITS_IN_ORDER = ("time", "mmsi", "zone", "lat")


def who(
    data: Traffic | str,
    point: str | Sequence[float] | None = None,
    within_nm: float | None = None,
    area: AnyArea | None = None,
    start: str | date | None = None,
    end: str | date | None = None,
    *,
    each_visit: bool = False,
) -> pl.DataFrame:
    """In traffic, or in the data set of this id. For the result, see `who_was_here` and `visits`.

    Times are UTC unless they say otherwise, and a bare date as `end` includes that day.
    """
    place = surroundings(point, within_nm, area)
    times = ImportOptions(start=str(start) if start else None, end=str(end) if end else None).period
    if each_visit:
        zones = _zones(place.shape if area is None else area)
        return visits_to([_with_distance(zone, place.within_nm) for zone in zones], data, *times)
    if isinstance(data, Traffic):
        spells = data.bad_positions.spells.filter(~pl.col("is_hint"))
        ends = {end: as_times(spells[f"{end}_s"].to_numpy()) for end in ("start", "end")}
        return with_doubt(who_was_here(data, place, *times), spells.with_columns(**ends))
    with workspace().using(data) as store:
        return who_was_here(store, place, *times)


def with_doubt(found: pl.DataFrame, spells: pl.DataFrame) -> pl.DataFrame:
    """`in_doubt` marks the ships that had one of these spells of false or missing positions about then."""
    then = pl.col("time").is_between(pl.col("start") - SILENT_FROM, pl.col("end") + SILENT_FROM)
    doubted = found["mmsi", "time"].join(spells["mmsi", "start", "end"], "mmsi").filter(then)
    return found.with_columns(in_doubt=pl.col("mmsi").is_in(doubted["mmsi"].implode()))


def visits_to(
    zones: Sequence[Zone], data: Traffic | str, start: datetime | None = None, end: datetime | None = None
) -> pl.DataFrame:
    """Those that touch the period, each whole and with the ship's `flag`."""
    first, last = checked_times(data.summary if isinstance(data, Traffic) else _summary(data), start, end)
    if isinstance(data, Traffic):
        found = visits(data.reports, zones)
    else:
        with workspace().using(data) as store:
            parts = parts_in(store, Period(first - LONGEST_SILENCE, last + LONGEST_SILENCE))
            found = pl.concat(visits(part.traffic().reports, zones) for part in parts)
    return with_flags(found.filter(pl.col("until") >= first, pl.col("time") <= last))


def with_flags(found: pl.DataFrame) -> pl.DataFrame:
    """Visits, in order."""
    flags = {mmsi: flag_state(mmsi) for mmsi in found["mmsi"].unique()}
    flag = pl.col("mmsi").replace_strict(flags, default=None, return_dtype=pl.String)
    return found.with_columns(flag=flag).sort(VISITS_IN_ORDER)


_DECIMAL = r"([-+]?[\d.]+(?:e[-+]?\d+)?)"
_AS_ON_A_CHART = r"(\d[^A-Z]*[NS])[,;\s]*(\d[^A-Z]*[EW])"
_TWO_ANGLES = re.compile(rf"{_AS_ON_A_CHART}|{_DECIMAL}[,;\s]+{_DECIMAL}", re.IGNORECASE)


def position_of(text: str) -> tuple[float, float]:
    """From "54°31.2′N 018°40.5′E" or "54.52, 18.675"."""
    match = _TWO_ANGLES.fullmatch(text.strip())
    angles = [*filter(None, match.groups())] if match else ["", ""]
    lat, lon = numbers(pl.Series(angles), position=True).fill_null(math.inf)
    if abs(lat) > 90 or abs(lon) > 180:
        raise TrajadError(
            f'"{text}" is not a position. Give the latitude first, as 54°31.2′N 018°40.5′E or 54.52, 18.675.'
        )
    return lat, lon


def surroundings(
    point: str | Sequence[float] | None, within_nm: float | None, area: AnyArea | None
) -> Surroundings:
    """A point as latitude and longitude with a distance, or an area or a line with or without one."""
    if (point is None) == (area is None):
        raise TrajadError("Give either a point with a distance, or an area.")
    if isinstance(area, Zone):
        return Surroundings(area.area, within_nm or 0)
    if point is None:
        return Surroundings(shapely.union_all([logged_shape(zone) for zone in _zones(area)]), within_nm or 0)
    try:
        lat, lon = position_of(point) if isinstance(point, str) else map(float, point)
    except ValueError:
        raise TrajadError(
            f'"{point}" is not a point. Write it as LAT,LON in degrees, such as 54.52,18.67.'
        ) from None
    return Surroundings.of_point(lat, lon, within_nm or 0)


def _summary(dataset_id: str) -> Summary:
    return workspace().store(dataset_id).manifest.summary


def _zones(area: AnyArea) -> Sequence[Zone]:
    if isinstance(area, shapely.Point):
        return [Zone("The point", area)]
    if isinstance(area, Zone | shapely.Geometry) or hasattr(area, "to_crs"):
        return read_zones(area)
    if isinstance(area, str | Path) and Path(area).is_file():
        zones = read_zones(Path(area))
        return [zone for zone in zones if not zone.is_only_drawn] or [
            replace(zone, role="cable") for zone in zones
        ]
    box = named_area(str(area) if isinstance(area, str | Path) else ",".join(map(str, area)))
    outline = shapely.box(box.west, box.south, box.east + 360 * (box.east < box.west), box.north)
    return [Zone("The area", shapely.from_wkt(box.polygon_wkt) if box.polygon_wkt else cut_at_180(outline))]


def _with_distance(zone: Zone, within_nm: float) -> Zone:
    if not within_nm:
        return zone
    parts = shapely.get_parts(logged_shape(zone))
    around = shapely.make_valid(widened(parts, np.full(len(parts), 2 * within_nm * METRES_PER_NM)))
    return Zone(zone.name, cut_at_180(shapely.union_all(around)))
