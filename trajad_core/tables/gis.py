"""Tables as GeoJSON and GeoPackage. A row is drawn as its GEOMETRY of WKB, or else at `lat`, `lon`."""

from __future__ import annotations

import json
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl
import polars.selectors as cs

if TYPE_CHECKING:
    import numpy as np

GEOMETRY = "geometry"
TIME_FORMAT = "%Y-%m-%dT%H:%M:%S%.fZ"
ROWS_AT_ONCE = 100_000
# By a shape's dimension: the ending of its layer's name, and its geometry type.
LAYERS = {0: ("points", "Point"), 1: ("lines", "LineString"), 2: ("areas", "Polygon")}


def shapes_of(frame: pl.DataFrame) -> np.ndarray:
    """One shapely object per row, or None where the row has no position."""
    import numpy as np
    import shapely

    if GEOMETRY in frame.columns:
        return shapely.from_wkb(frame[GEOMETRY].to_numpy())
    if not {"lat", "lon"} <= set(frame.columns):
        return np.full(frame.height, None)
    lon, lat = (frame[name].cast(pl.Float64).to_numpy() for name in ("lon", "lat"))
    points = shapely.points(lon, lat)
    points[~np.isfinite(lon + lat)] = None
    return points


def _batches(parts: Sequence[pl.LazyFrame]) -> Iterator[pl.DataFrame]:
    for part in parts:
        yield from part.collect().iter_slices(ROWS_AT_ONCE)


def _properties(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.drop(GEOMETRY, strict=False).with_columns(
        # Through text, so that 8.3 does not come out as 8.300000190734863.
        cs.by_dtype(pl.Float32).cast(pl.String).cast(pl.Float64),
        cs.by_dtype(pl.Enum, pl.Null).cast(pl.String),
        cs.datetime().dt.convert_time_zone("UTC"),
    )


def write_geojson(parts: Sequence[pl.LazyFrame], path: Path, name: str) -> None:
    """Written by Polars, which is many times faster than GDAL and does not pass over a full disk."""
    with path.open("wb") as file:
        file.write(f'{{"type":"FeatureCollection","name":{json.dumps(name)},"features":[\n'.encode())
        for number, frame in enumerate(_batches(parts)):
            properties = _properties(frame).with_columns(cs.datetime().dt.strftime(TIME_FORMAT))
            feature = pl.concat_str(
                pl.lit('{"type":"Feature","properties":'),
                pl.struct(pl.all()).struct.json_encode(),
                pl.lit(',"geometry":'),
                _geometry_json(frame).fill_null("null"),
                pl.lit("}"),
            )
            file.write(b",\n" if number else b"")
            file.write(properties.select(feature.str.join(",\n")).item().encode())
        file.write(b"\n]}\n")


def _geometry_json(frame: pl.DataFrame) -> pl.Expr:
    if GEOMETRY not in frame.columns and {"lat", "lon"} <= set(frame.columns):
        lon, lat = (pl.col(name).cast(pl.Float64).fill_nan(None) for name in ("lon", "lat"))
        return pl.concat_str(pl.lit('{"type":"Point","coordinates":['), lon, pl.lit(","), lat, pl.lit("]}"))
    import shapely

    return pl.lit(pl.Series(list(shapely.to_geojson(shapes_of(frame))), dtype=pl.String))


def write_geopackage(parts: Sequence[pl.LazyFrame], path: Path, name: str) -> None:
    """One layer for each kind of shape, as a GIS needs it."""
    import shapely
    from pyogrio.errors import DataLayerError, DataSourceError

    # A layer declares its kind of shape before its first row.
    kinds: set[tuple[int, bool]] = set()
    if GEOMETRY in parts[0].collect_schema():
        for frame in _batches([part.select(GEOMETRY).drop_nulls() for part in parts]):
            shapes = shapes_of(frame)
            is_multiple = shapely.get_type_id(shapes) >= shapely.GeometryType.MULTIPOINT
            kinds |= set(zip(shapely.get_dimensions(shapes).tolist(), is_multiple.tolist(), strict=True))
    dimensions = sorted({dimension for dimension, _ in kinds}) or [0]
    if not re.match(r"(?i)(?!gpkg|sqlite_|rtree_)[^\W_]", name):  # GeoPackage reserves such names
        name = f"trajad_{name}"

    # GDAL takes ; ! and : in a path for its own syntax, so it never sees the analyst's.
    with tempfile.TemporaryDirectory() as folder:
        package = Path(folder, "table.gpkg")
        try:
            rows = 0
            for dimension in dimensions:
                layer = name if len(dimensions) == 1 else f"{name}_{LAYERS[dimension][0]}"
                wanted = [dimension, -1] if dimension == dimensions[0] else [dimension]  # -1: no shape
                _write_layer(parts, package, layer, wanted, multiple=(dimension, True) in kinds)
                rows += _finished_rows(package, layer)
            # Short of room, GDAL may stop without an error.
            if rows != sum(part.select(pl.len()).collect().item() for part in parts):
                raise DataLayerError("it was cut short")
        except (DataLayerError, DataSourceError) as error:
            raise OSError(f'The GeoPackage could not be built in "{Path(folder).parent}": {error}') from error
        shutil.copyfile(package, path)


def _write_layer(
    parts: Sequence[pl.LazyFrame], package: Path, layer: str, dimensions: list[int], multiple: bool
) -> None:
    import numpy as np
    import pyarrow as pa
    import pyogrio
    import shapely

    def features(frame: pl.DataFrame) -> pa.Table:
        shapes = shapes_of(frame)
        wanted = np.isin(shapely.get_dimensions(shapes), dimensions)
        shapes = shapes[wanted]
        if multiple:
            gather = (shapely.multipoints, shapely.multilinestrings, shapely.multipolygons)[dimensions[0]]
            pieces, owners = shapely.get_parts(shapes, return_index=True)
            shapes = gather(pieces, indices=owners, out=np.full(len(shapes), None))
        table = _properties(frame.filter(wanted)).to_arrow(compat_level=pl.CompatLevel.oldest())
        return table.append_column(GEOMETRY, pa.array(shapely.to_wkb(shapes), pa.binary()))

    batches = (batch for frame in _batches(parts) for batch in features(frame).to_batches())
    pyogrio.write_arrow(
        pa.RecordBatchReader.from_batches(features(parts[0].clear().collect()).schema, batches),
        package,
        layer=layer,
        driver="GPKG",
        geometry_name=GEOMETRY,
        geometry_type="Multi" * multiple + LAYERS[dimensions[0]][1],
        crs="EPSG:4326",
    )


def _finished_rows(package: Path, layer: str) -> int:
    """None are finished if the spatial index, which is written last, is missing."""
    import pyogrio

    found = pyogrio.read_info(package, layer=layer, force_feature_count=True)
    return found["features"] if found["capabilities"]["fast_spatial_filter"] else 0
