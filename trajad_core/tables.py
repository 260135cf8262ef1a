"""Writing a table in the format that its file name asks for."""

from __future__ import annotations

import io
import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl
import polars.selectors as cs

from trajad_core.errors import TrajadError
from trajad_core.saving import replacing

if TYPE_CHECKING:
    import numpy as np
    from geopandas import GeoDataFrame

    Geometry = Sequence[Any] | np.ndarray  # one shapely object per row, in longitude and latitude

FORMATS = ("csv", "parquet", "geojson", "gpkg")
_FORMULA_START = r"^[=+\-@\t\r]"
_BEYOND_ASCII = r"[^\x00-\x7f]"
_PLAIN_INTEGER = r"^(0|-?[1-9][0-9]{0,17})$"


def check_output(path: Path | str, inputs: Sequence[Path | str] = ()) -> Path:
    """Refuse an output that could not be written, or is one of `inputs`, before any long work starts."""
    path = Path(path)
    if _format_of(path) not in FORMATS:
        endings = ", ".join(f".{name}" for name in FORMATS)
        raise TrajadError(f'Cannot tell the format of "{path.name}". End its name with one of {endings}.')
    return check_writable(path, inputs)


def check_writable(path: Path, inputs: Sequence[Path | str]) -> Path:
    if path.is_dir():
        raise TrajadError(f'"{path}" is a folder. Give the name of a file to write.')
    if not path.parent.is_dir():
        raise TrajadError(f'The folder "{path.parent}" does not exist. Create it, or write somewhere else.')
    if not os.access(path.parent, os.W_OK):
        raise TrajadError(f'The folder "{path.parent}" is not writable. Write somewhere else.')
    given = [Path(each) for each in inputs if Path(each).exists()] if path.exists() else []
    if any(map(path.samefile, given)):
        raise TrajadError(f'"{path}" is also an input and would be overwritten. Choose another name.')
    if any((path.parent.resolve() / path.name).is_relative_to(each.resolve()) for each in given):
        raise TrajadError(
            f'"{path}" lies in an input folder, and would be read and overwritten. Write somewhere else.'
        )
    return path


def write_table(frame: pl.DataFrame, path: Path | str, geometry: Geometry | None = None) -> None:
    """Write all of the file or none of it. Map formats draw `geometry`, or else points at `lat`, `lon`."""
    path = check_output(path)
    if geometry is not None and is_map(path):
        import shapely

        frame = frame.with_columns(pl.Series(GEOMETRY, list(shapely.to_wkb(geometry)), pl.Binary))
    write_parts([frame.lazy()], path)


def write_parts(parts: Sequence[pl.LazyFrame], path: Path) -> None:
    """As `write_table`, for a table too large for memory. Map formats draw a GEOMETRY column of WKB."""
    plain = with_plain_types(parts, keep_categories=_format_of(path) == "parquet")
    with replacing(path) as draft:
        try:
            match _format_of(path):
                case "csv":
                    _write_csv(plain, _distinct_texts(parts), draft)
                case "parquet":
                    _write_parquet(pl.concat(plain, parallel=False), draft)
                case "geojson":
                    write_geojson(plain, draft, path.stem)
                case _:
                    write_geopackage(plain, draft, path.stem)
        except pl.exceptions.ComputeError as error:  # how Polars reports a full disk
            raise OSError(str(error)) from error


def geo_frame(frame: pl.DataFrame, geometry: Geometry | None = None) -> GeoDataFrame:
    """The rows and shapes that `write_table` would put in a GIS file."""
    from geopandas import GeoDataFrame

    rows = with_plain_types([frame.drop(GEOMETRY, strict=False).lazy()])[0].collect().to_pandas()
    return GeoDataFrame(rows, geometry=shapes_of(frame) if geometry is None else geometry, crs="EPSG:4326")


def with_plain_types(parts: Sequence[pl.LazyFrame], keep_categories: bool = False) -> list[pl.LazyFrame]:
    """In types that every format has: lists joined by commas, and MMSIs as numbers if all of them are."""
    as_text = (
        cs.categorical() & cs.by_name("mmsi", require_all=False) if keep_categories else cs.categorical()
    )
    plain = [part.with_columns(cs.list().list.join(","), as_text.cast(pl.String)) for part in parts]
    if "mmsi" not in parts[0].collect_schema():
        return plain
    ships = pl.concat(part.select(pl.col("mmsi").unique().cast(pl.String)).collect() for part in parts)
    numbers = ships["mmsi"].str.contains(_PLAIN_INTEGER).all()
    return [part.cast({"mmsi": pl.Int64}) for part in plain] if numbers else plain


def is_map(path: Path) -> bool:
    return _format_of(path) in ("geojson", "gpkg")


def table_bytes(frame: pl.DataFrame, format: str, geometry: Geometry | None = None) -> bytes:
    """The file that `write_table` would write, for a download. `format` is one of FORMATS."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"trajad.{format}")
        write_table(frame, path, geometry)
        return path.read_bytes()


def _format_of(path: Path) -> str:
    return path.suffix.lower().removeprefix(".")


def _distinct_texts(parts: Sequence[pl.LazyFrame]) -> dict[str, pl.Series]:
    """For each column of text, the values that occur in it."""
    texts = cs.string(include_categorical=True) | cs.enum()
    found = pl.concat(part.select(texts.unique().cast(pl.String).implode()).collect() for part in parts)
    return {column.name: column.explode() for column in found}


def _write_parquet(table: pl.LazyFrame, path: Path) -> None:
    """Categorical columns are written as they are, which saves a third of the time, and declared as text.

    Parquet itself stores both alike. Only the Arrow schema in the file's metadata tells them apart.
    """
    table.collect_schema().to_frame().cast({pl.Categorical: pl.String}).write_parquet(empty := io.BytesIO())
    table.sink_parquet(path, compression_level=1, metadata=pl.read_parquet_metadata(empty.getvalue()))


def _write_csv(parts: Sequence[pl.LazyFrame], texts: dict[str, pl.Series], path: Path) -> None:
    table = pl.concat(parts, parallel=False)
    # A spreadsheet runs a cell that starts like a formula, and ships choose their own names.
    risky = [
        name
        for name, values in texts.items()
        if values.str.contains(_FORMULA_START).any() and not table.collect_schema()[name].is_numeric()
    ]
    table = table.with_columns(
        pl.col(risky).cast(pl.String).str.replace(_FORMULA_START, "'$0"),
        cs.datetime().dt.convert_time_zone("UTC").dt.replace_time_zone(None),
    )
    # Excel reads UTF-8 only after a byte-order mark. Plain ASCII needs none, and other tools trip over it.
    header = pl.Series(table.collect_schema().names())
    needs_mark = any(values.str.contains(_BEYOND_ASCII).any() for values in (header, *texts.values()))
    table.sink_csv(path, include_bom=needs_mark, datetime_format=TIME_FORMAT)


# Tables as GeoJSON and GeoPackage. A row is drawn as its GEOMETRY of WKB, or else at `lat`, `lon`.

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
