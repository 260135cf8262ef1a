"""GeoJSON, GeoPackage, Shapefile, GPX and geometry columns, in any CRS, as rows of longitude and latitude."""

import mmap
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import shapely

from trajad_core import ragged
from trajad_core.ais.columns.names import field_of
from trajad_core.ais.columns.times import looks_like_times
from trajad_core.ais.formats.archives import File, unpacked
from trajad_core.ais.formats.feature_count import features_written
from trajad_core.ais.formats.files import gis_driver
from trajad_core.ais.formats.table import BATCH_ROWS, FAULT, HEAD_ROWS, Batches, Table, picked
from trajad_core.ais.summary import Reason, Summary
from trajad_core.errors import TrajadError
from trajad_core.progress import silent

_POINT, _LINE, _POLYGON = 0, 1, 3  # shapely's type ids
_PREFIXED = ("GPKG", "GeoJSON", "GeoJSONSeq")  # drivers that can be named in the path
_OPEN_OPTIONS = {
    "GeoJSON": {
        "DATE_AS_STRING": "YES",
        "FLATTEN_NESTED_ATTRIBUTES": "YES",
        "NESTED_ATTRIBUTE_SEPARATOR": ".",
    }
}
_FEATURE_TYPE = 'Each feature must have "type": "Feature", spelt so.'
_GPX_LAYERS = ("track_points", "route_points", "waypoints")


def open_layers(path: Path, name: str, driver: str) -> list[Table]:
    """The file's layers of points or, if it has none, of lines."""
    import pyogrio

    with _gdal(path, name, driver) as source:
        kinds = {str(layer): str(kind) for layer, kind in pyogrio.list_layers(source)}
    if driver == "GPX":
        layers = (_layer(path, name, driver, layer, name) for layer in _GPX_LAYERS)
        filled = [table for table in layers if table.head.height]
        tables = filled[:1]
        if len(filled) > 1:
            tables[0].notes.append(
                f"Routes or waypoints beside the ships' positions in {name} were not read."
            )
    else:
        points = [layer for layer, kind in kinds.items() if "Point" in kind]
        chosen = points or [layer for layer, kind in kinds.items() if "Line" in kind or kind == "Unknown"]
        tables = [
            _layer(path, name, driver, layer, f"{name}, layer {layer}" if len(chosen) > 1 else name)
            for layer in chosen
        ]
        tables = [table for table in tables if table.head.height]
        # Beside a layer of reports, one without times is ports or buoys.
        tables = [table for table in tables if any(map(looks_like_times, table.head))] or tables
        if tables and len(kinds) > len(tables):
            tables[0].notes.append(
                f"Read {len(tables)} of the {len(kinds)} layers of {name}: those with reports."
            )
    if not tables and driver.startswith("GeoJSON") and not any(_count(path, name, driver, kinds)):
        raise TrajadError(f"{name} holds no GeoJSON feature. {_FEATURE_TYPE}")
    if not tables:
        raise TrajadError(f"{name} holds no points or lines. A polygon belongs in the area filter.")
    return tables


def _count(path: Path, name: str, driver: str, layers: Iterable[str]) -> list[int]:
    """The features that GDAL can read in each layer."""
    import pyogrio

    with _gdal(path, name, driver) as source:
        return [
            pyogrio.read_info(source, layer=layer, force_feature_count=True)["features"] for layer in layers
        ]


def read_polygons(path: Path) -> np.ndarray:
    import pyogrio

    polygons = []
    for file in unpacked(File(path, path.name, silent), Summary()):
        if not (driver := gis_driver(file.path)):
            continue
        with _gdal(file.path, file.name, driver) as source:
            for layer, _ in pyogrio.list_layers(source):
                about, _, shapes, _ = pyogrio.raw.read(source, layer=layer, columns=[])
                shapes = shapely.from_wkb(shapes if shapes is not None else [], on_invalid="fix")
                if driver.startswith("GeoJSON") and features_written(file.path, driver, layer) > len(shapes):
                    raise TrajadError(f"Part of the area in {file.name} cannot be read. {_FEATURE_TYPE}")
                parts = shapely.get_parts(shapes)
                parts = parts[shapely.get_type_id(parts) == _POLYGON]
                polygons.extend(shapely.transform(parts, lambda xy, crs=about["crs"]: _in_degrees(xy, crs)))
    if not polygons:
        raise TrajadError(f"{path.name} holds no polygon. Use GeoJSON, a GeoPackage or a zipped Shapefile.")
    return np.array(polygons)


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


@contextmanager
def _gdal(path: Path, name: str, driver: str) -> Iterator[str]:
    """The name to open the file by, with GDAL's errors turned into ours."""
    from pyogrio.errors import DataLayerError, DataSourceError
    from pyproj.exceptions import ProjError

    if driver.startswith("GeoJSON"):
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            if re.search(
                rb'"(?:crs|CRS)"\s*:\s*\{[^}]{0,500}"(?i:href|url)"', content
            ):  # GDAL would fetch it
                raise TrajadError(f"{name} gives its CRS as a web address. Save it with an EPSG code.")
    try:
        yield f"{driver}:{path.resolve()}" if driver in _PREFIXED else str(path.resolve())
    except (DataSourceError, DataLayerError, ProjError, OSError) as error:
        cause = re.sub(r"\S*/\S*|; It might help.*", "", str(error).partition("\n")[0])[:160].strip()
        advice = "Zip it with its .shx, .dbf and .prj." if "Shape" in driver else "Export it again."
        raise TrajadError(f"{name} is damaged, cut off or incomplete ({cause}). {advice}") from None


def _layer(path: Path, file: str, driver: str, layer: str, name: str) -> Table:
    import pyogrio

    def frames(batch_rows: int) -> Iterator[tuple[pl.DataFrame, int]]:
        """Rows, and the number of features that they come from."""
        vertices = Vertices(name)
        with _gdal(path, file, driver) as source:
            settings = {"batch_size": batch_rows, "use_pyarrow": True, "datetime_as_string": True}
            with pyogrio.open_arrow(
                source, layer=layer, **settings, **_OPEN_OPTIONS.get(driver, {})
            ) as opened:
                about, reader = opened
                column = about["geometry_name"] or "wkb_geometry"
                for batch in reader:
                    shapes = shapely.from_wkb(
                        batch[column].to_numpy(zero_copy_only=False), on_invalid="ignore"
                    )
                    batch = batch.drop_columns(column)
                    features = pl.DataFrame(batch) if batch.num_columns else pl.DataFrame()
                    if driver == "GPX":
                        features = _gpx_fields(features, source, name)
                    yield vertices(features, shapes, about["crs"]), len(shapes)

    def batches(columns: list[str], _: Collection[str]) -> Batches:
        written = features_written(path, driver, layer)
        total, done = written or _count(path, file, driver, [layer])[0], 0
        for frame, features in frames(BATCH_ROWS // 5):
            done += features
            yield picked(frame, columns), min(done / max(total, 1), 1)
        if written > done:
            yield picked(pl.DataFrame({FAULT: [Reason.MALFORMED.value] * (written - done)}), columns), 1

    head, _ = next(frames(HEAD_ROWS), (pl.DataFrame(), 1))
    return Table(name, head, batches)


def _gpx_fields(points: pl.DataFrame, source: str, name: str) -> pl.DataFrame:
    """In GPX the track, not the point, carries the ship's name."""
    import pyogrio

    kept = {"time": "time", "course": "course", "speed": "speed (m/s)"}
    fields = [
        points[old].alias(new) for old, new in kept.items() if old in points.columns and points[old].count()
    ]
    for kind in ("track", "route"):
        if f"{kind}_fid" in points.columns:
            *_, (names,) = pyogrio.raw.read(source, layer=f"{kind}s", columns=["name"], read_geometry=False)
            ships = pl.Series("vessel", list(names), pl.String).fill_null(Path(name).stem)
            fields += [ships.gather(points[f"{kind}_fid"]), points[f"{kind}_fid"].alias("track id")]
    return pl.DataFrame(fields)


def _storage(cells: pl.Series) -> pl.Series:
    return cells.ext.storage() if isinstance(cells.dtype, pl.datatypes.BaseExtension) else cells


class Vertices:
    """Turns one layer's features, batch after batch, into a row per point or vertex with its attributes."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._lines_before = 0
        self._as_lines: bool | None = None  # a file may hold both; the first batch says which are the data

    def __call__(self, features: pl.DataFrame, shapes: np.ndarray, crs: Any) -> pl.DataFrame:
        nowhere = shapely.Point(np.inf, np.inf)
        shapes = np.where(shapely.is_missing(shapes) | shapely.is_empty(shapes), nowhere, shapes)
        parts, feature = shapes, np.arange(len(shapes))
        if (shapely.get_type_id(shapes) > _POLYGON).any():
            parts, feature = shapely.get_parts(shapes, return_index=True)
        is_line = shapely.get_type_id(parts) == _LINE
        parts[~is_line & (shapely.get_type_id(parts) != _POINT)] = nowhere
        xy, part = shapely.get_coordinates(parts, return_index=True)
        placed = np.isfinite(xy[:, 0])
        if not placed.any() and features.width and self._as_lines is None:
            return features  # the attributes may still give positions
        xy[placed] = _in_degrees(xy[placed], crs)
        if self._as_lines is None:
            self._as_lines = bool(is_line[part].mean() > 2 / 3)

        attributes = [_storage(cells) for cells in features if field_of(cells.name) not in ("lat", "lon")]
        owner = feature[part]
        if self._as_lines:
            line = f"{self._name} " + pl.Series("trajectory id", part + self._lines_before).cast(pl.String)
            self._lines_before += len(parts)
            columns = [*_along_lines(attributes, owner), line.alias("trajectory id")]
        else:
            columns = [cells.gather(owner) for cells in attributes if not cells.dtype.is_nested()]
        if (other_kind := is_line[part] != self._as_lines).any():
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


def _in_degrees(xy: np.ndarray, crs: Any) -> np.ndarray:
    if crs in (None, "EPSG:4326", "OGC:CRS84"):
        return xy
    import pyproj

    to_degrees = pyproj.Transformer.from_crs(pyproj.CRS.from_user_input(crs), "EPSG:4326", always_xy=True)
    return np.column_stack(to_degrees.transform(xy[:, 0], xy[:, 1])).round(9)
