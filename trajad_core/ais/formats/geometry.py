"""Points and lines, in any CRS, as rows of longitude and latitude."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np
import polars as pl
import shapely

from trajad_core import ragged
from trajad_core.ais.columns.names import field_of
from trajad_core.ais.columns.times import looks_like_times
from trajad_core.ais.formats.table import FAULT
from trajad_core.ais.summary import Reason
from trajad_core.errors import TrajadError

POINT, LINE, POLYGON = 0, 1, 3  # shapely's type ids


def geoparquet_points(frame: pl.DataFrame, geo: dict[str, Any], vertices: "Vertices") -> pl.DataFrame:
    column = geo["primary_column"]
    crs, cells = geo["columns"][column].get("crs"), _storage(frame[column])
    if cells.dtype == pl.Struct:  # GeoArrow points
        shapes = shapely.points(cells.struct.unnest().to_numpy()[:, :2])
    elif cells.dtype == pl.Binary:
        shapes = shapely.from_wkb(cells.to_numpy(), on_invalid="ignore")
    else:
        raise TrajadError("This GeoParquet's geometry is neither WKB nor points. Save it with WKB geometry.")
    return vertices(frame.drop(column), shapes, crs)


def point_coordinates(cells: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Longitudes and latitudes of points written as WKT, WKB or hexadecimal WKB."""
    cells = _storage(cells)
    if cells.dtype != pl.Binary:
        cells = cells.cast(pl.String).str.replace(r"(?i)^SRID=\d+;", "")
    as_text = cells.dtype == pl.String and cells.str.contains("(", literal=True).any()
    shapes = (shapely.from_wkt if as_text else shapely.from_wkb)(cells.to_numpy(), on_invalid="ignore")
    shapes[shapely.is_empty(shapes)] = None
    return pl.Series(shapely.get_x(shapes), nan_to_null=True), pl.Series(
        shapely.get_y(shapes), nan_to_null=True
    )


def _storage(cells: pl.Series) -> pl.Series:
    return cells.ext.storage() if isinstance(cells.dtype, pl.datatypes.BaseExtension) else cells


class Vertices:
    """Turns one layer's features, batch after batch, into a row per point or vertex with its attributes."""

    def __init__(self, name: str, as_lines: bool | None = None) -> None:
        self._name = name
        self._lines_before = 0
        self.as_lines = as_lines  # a file may hold both; the first batch says which are the data

    def __call__(self, features: pl.DataFrame, shapes: np.ndarray, crs: Any) -> pl.DataFrame:
        nowhere = shapely.Point(np.inf, np.inf)
        shapes = np.where(shapely.is_missing(shapes) | shapely.is_empty(shapes), nowhere, shapes)
        parts, feature = shapes, np.arange(len(shapes))
        if (shapely.get_type_id(shapes) > POLYGON).any():
            parts, feature = shapely.get_parts(shapes, return_index=True)
        is_line = shapely.get_type_id(parts) == LINE
        parts[~is_line & (shapely.get_type_id(parts) != POINT)] = nowhere
        xy, part = shapely.get_coordinates(parts, return_index=True)
        placed = np.isfinite(xy[:, 0])
        if not placed.any() and features.width and self.as_lines is None:
            return features  # the attributes may still give positions
        xy[placed] = in_degrees(xy[placed], crs)
        if self.as_lines is None:
            self.as_lines = bool(is_line[part].mean() > 2 / 3)

        attributes = [_storage(cells) for cells in features if field_of(cells.name) not in ("lat", "lon")]
        owner = feature[part]
        if self.as_lines:
            line = f"{self._name} " + pl.Series("trajectory id", part + self._lines_before).cast(pl.String)
            self._lines_before += len(parts)
            columns = [*_along_lines(attributes, owner), line.alias("trajectory id")]
        else:
            columns = [cells.gather(owner) for cells in attributes if not cells.dtype.is_nested()]
        if (other_kind := (is_line[part] != self.as_lines) & placed).any():
            columns = [cells for cells in columns if cells.name != FAULT]
            columns.append(pl.Series(FAULT, [None, Reason.NOT_A_REPORT.value]).gather(other_kind * 1))
        return pl.DataFrame([*columns, pl.Series("longitude", xy[:, 0]), pl.Series("latitude", xy[:, 1])])


def _along_lines(attributes: list[pl.Series], owner: np.ndarray) -> Iterator[pl.Series]:
    """A line's single time, speed or course belongs to no vertex. A list of times belongs to each."""
    for cells in attributes:
        if cells.dtype == pl.List and re.search(r"(?i)time", cells.name):
            starts = ragged.offsets_of(cells.list.len().fill_null(0).to_numpy())
            at = pl.Series(starts[owner] + np.arange(len(owner)) - np.searchsorted(owner, owner))
            at = at.set(at >= pl.Series(starts[owner + 1]), None)
            yield cells.filter(cells.list.len() > 0).explode().gather(at).alias("time")
        elif not (
            cells.dtype.is_nested()
            or field_of(cells.name) in ("time", "date", "sog", "cog", "heading", "trajectory_id")
            or (not field_of(cells.name) and looks_like_times(cells))
        ):
            yield cells.gather(owner)


def in_degrees(xy: np.ndarray, crs: Any) -> np.ndarray:
    if crs in (None, "EPSG:4326", "OGC:CRS84", "urn:ogc:def:crs:OGC:1.3:CRS84"):
        return xy
    import pyproj

    try:
        return np.column_stack(
            _to_degrees(pyproj.CRS.from_user_input(crs)).transform(xy[:, 0], xy[:, 1])
        ).round(9)
    except pyproj.exceptions.ProjError:
        raise TrajadError(f'The CRS "{str(crs)[:60]}" is not known. Save the file in EPSG:4326.') from None


@lru_cache(maxsize=8)
def _to_degrees(crs: Any) -> Any:
    import pyproj

    return pyproj.Transformer.from_crs(crs, "EPSG:4326", always_xy=True)
