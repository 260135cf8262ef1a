"""Writing a table in the format that its file name asks for."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl
import polars.selectors as cs

from trajad_core.errors import TrajadError
from trajad_core.saving import replacing
from trajad_core.tables.gis import GEOMETRY, TIME_FORMAT, shapes_of, write_geojson, write_geopackage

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
    plain = with_plain_types(parts)
    with replacing(path) as draft:
        try:
            match _format_of(path):
                case "csv":
                    _write_csv(plain, _distinct_texts(parts), draft)
                case "parquet":
                    pl.concat(plain, parallel=False).sink_parquet(draft, compression_level=1)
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


def with_plain_types(parts: Sequence[pl.LazyFrame]) -> list[pl.LazyFrame]:
    """In types that every format has: lists joined by commas, and MMSIs as numbers if all of them are."""
    plain = [part.with_columns(cs.list().list.join(","), cs.categorical().cast(pl.String)) for part in parts]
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
