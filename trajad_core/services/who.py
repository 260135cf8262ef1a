"""Who was here? With the place and the times given as the command line takes them."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import TypeAlias

import polars as pl
import shapely

from trajad_core.ais.areas import parse_area
from trajad_core.ais.options import ImportOptions
from trajad_core.ais.traffic import Traffic
from trajad_core.errors import TrajadError
from trajad_core.services.opened import workspace
from trajad_core.shapes import cut_at_180
from trajad_core.store.places import Surroundings
from trajad_core.store.who import who_was_here
from trajad_core.waters.zones import Zone

AnyArea: TypeAlias = str | Path | Sequence[float] | Zone | shapely.Geometry


def who(
    data: Traffic | str,
    point: str | Sequence[float] | None = None,
    within_nm: float | None = None,
    area: AnyArea | None = None,
    start: str | date | None = None,
    end: str | date | None = None,
) -> pl.DataFrame:
    """In traffic, or in the data set of this id. See `surroundings` and, for the result, `who_was_here`.

    Times are UTC unless they say otherwise, and a bare date as `end` includes that day.
    """
    place = surroundings(point, within_nm, area)
    times = ImportOptions(start=str(start) if start else None, end=str(end) if end else None).period
    if isinstance(data, Traffic):
        return who_was_here(data, place, *times)
    with workspace().using(data) as store:
        return who_was_here(store, place, *times)


def surroundings(
    point: str | Sequence[float] | None, within_nm: float | None, area: AnyArea | None
) -> Surroundings:
    """A point as latitude and longitude with a distance, or an area with or without one."""
    if (point is None) == (area is None):
        raise TrajadError("Give either a point with a distance, or an area.")
    if point is None:
        return Surroundings(_shape(area), within_nm or 0)
    try:
        lat, lon = map(float, point.split(",") if isinstance(point, str) else point)
    except ValueError:
        raise TrajadError(
            f'"{point}" is not a point. Write it as LAT,LON in degrees, such as 54.52,18.67.'
        ) from None
    return Surroundings.of_point(lat, lon, within_nm or 0)


def _shape(area: AnyArea) -> shapely.Geometry:
    if isinstance(area, Zone):
        return area.area
    if isinstance(area, shapely.Geometry):
        return area
    box = parse_area(str(area) if isinstance(area, str | Path) else ",".join(map(str, area)))
    if box.polygon_wkt:
        return shapely.from_wkt(box.polygon_wkt)
    return cut_at_180(shapely.box(box.west, box.south, box.east + 360 * (box.east < box.west), box.north))
