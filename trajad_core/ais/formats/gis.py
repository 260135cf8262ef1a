"""GeoPackage, Shapefile and GPX, read by GDAL; and the shapes in any GIS file, for areas and zones."""

import re
import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
import shapely

from trajad_core.ais.columns.times import looks_like_times
from trajad_core.ais.formats.archives import File, companions, unpacked
from trajad_core.ais.formats.geojson import geojson_features
from trajad_core.ais.formats.geometry import Vertices, in_degrees
from trajad_core.ais.formats.table import BATCH_ROWS, FAULT, HEAD_ROWS, Batches, EmptyFile, Table, picked
from trajad_core.ais.formats.text import gis_driver, is_json, text_head
from trajad_core.ais.summary import Reason, Summary
from trajad_core.errors import TrajadError
from trajad_core.progress import silent

_GPX_TAGS = {"track_points": b"<trkpt", "route_points": b"<rtept", "waypoints": b"<wpt"}  # by layer


def open_layers(path: Path, name: str, driver: str) -> list[Table]:
    """The file's layers of points or, if it has none, of lines."""
    import pyogrio

    with _gdal(path, name, driver) as source:
        kinds = {str(layer): str(kind) for layer, kind in pyogrio.list_layers(source)}
    if driver == "GPX":
        layers = (_layer(path, name, driver, layer, name) for layer in _GPX_TAGS)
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
    if not tables and not any(_count(path, name, driver, layer) for layer in kinds):
        raise EmptyFile(f"{name} is empty. Download or export it again.")
    if not tables:
        raise TrajadError(f"{name} holds no points or lines. A polygon belongs in the area filter.")
    return tables


def _count(path: Path, name: str, driver: str, layer: str) -> int:
    import pyogrio

    if driver == "GPX" and layer in _GPX_TAGS:  # GDAL passes over the points it cannot read, without a word
        tag, count, rest = _GPX_TAGS[layer], 0, b""
        with path.open("rb") as file:
            while block := file.read(4 << 20):
                count, rest = count + (rest + block).count(tag), block[1 - len(tag) :]
        return count
    with _gdal(path, name, driver) as source:
        return pyogrio.read_info(source, layer=layer, force_feature_count=True)["features"]


class GisFeatures(NamedTuple):
    shapes: np.ndarray  # shapely geometries, in longitude and latitude
    attributes: pl.DataFrame  # a row for each, as text; the column "layer" names its layer
    without_shape: int  # features that were left out


def read_features(path: Path) -> GisFeatures:
    """Every feature that has a shape, from all layers of a GIS file in any CRS, packed or not."""
    layers = [
        layer for file in unpacked(File(path, path.name, silent), Summary()) for layer in _shapes_in(file)
    ]
    shapes = np.concatenate([np.zeros(0, object), *(shapes for shapes, _ in layers)])
    drawn = ~(shapely.is_missing(shapes) | shapely.is_empty(shapes))
    if not drawn.any():
        raise TrajadError(
            f"{path.name} holds no shapes. Use GeoJSON, a GeoPackage, KML, GPX or a zipped Shapefile."
        )
    attributes = pl.concat([attributes for _, attributes in layers], how="diagonal")
    return GisFeatures(shapes[drawn], attributes.filter(drawn), int((~drawn).sum()))


def _shapes_in(file: File) -> Iterator[tuple[np.ndarray, pl.DataFrame]]:
    if not (driver := gis_driver(file.path)):
        if is_json(text_head(file.path).replace("\x1e", "")):
            yield geojson_features(file.path, file.name)
        return
    import pyogrio

    with _gdal(file.path, file.name, driver) as source:
        # By number, since two folders of a KML file may have one name.
        for number, (layer, kind) in enumerate(pyogrio.list_layers(source)):
            in_its_lines = driver == "GPX" and layer.endswith("_points")
            if kind is not None and not in_its_lines:
                about, _, wkb, fields = pyogrio.raw.read(source, layer=number, datetime_as_string=True)
                shapes = shapely.from_wkb(wkb, on_invalid="fix")
                columns = {
                    "layer": np.full(len(shapes), layer),
                    **dict(zip(about["fields"], fields, strict=True)),
                }
                attributes = pl.DataFrame([_as_text(name, cells) for name, cells in columns.items()])
                yield shapely.transform(shapes, partial(in_degrees, crs=about["crs"])), attributes


def _as_text(name: str, cells: np.ndarray) -> pl.Series:
    if cells.dtype.kind == "f":  # as are whole numbers among which one is missing
        return pl.Series(name, cells, nan_to_null=True).cast(pl.String).str.strip_suffix(".0")
    return pl.Series(name, [None if cell is None else str(cell) for cell in cells], pl.String)


@contextmanager
def _gdal(path: Path, name: str, driver: str) -> Iterator[str]:
    """The name to open the file by, with GDAL's errors turned into ours."""
    from pyogrio.errors import DataLayerError, DataSourceError

    try:
        with ExitStack() as stack:
            place = path.resolve().as_posix()
            if driver == "GPKG":  # unquoted, what follows a colon would be taken for a layer
                place = 'GPKG:"{}"'.format(re.sub(r'(["\\])', r"\\\1", place))
            elif re.search("[!;?]", place):  # pyogrio would take it for a URL, and open something else
                copy = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="trajad-")), "copy")
                for part in filter(Path.exists, map(Path, [*companions(place), place])):
                    place = str(
                        shutil.copyfile(part, copy.with_suffix(re.sub(r"[^\w.]", "", part.suffix.lower())))
                    )
            yield place
    except (DataSourceError, DataLayerError) as error:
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
            with pyogrio.open_arrow(source, layer=layer, **settings) as opened:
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
        total, done = _count(path, file, driver, layer), 0
        for frame, features in frames(BATCH_ROWS // 5):
            done += features
            yield picked(frame, columns), min(done / max(total, 1), 1)
        if driver == "GPX" and total > done:
            yield picked(pl.DataFrame({FAULT: [Reason.MALFORMED.value] * (total - done)}), columns), 1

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
