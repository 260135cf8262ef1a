"""GeoJSON: a collection, a feature on each line, or either inside some other JSON."""

import json
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import shapely
from shapely.geometry import shape

from trajad_core.ais.columns.names import field_of
from trajad_core.ais.formats.frames import unnested
from trajad_core.ais.formats.geometry import Vertices, in_degrees
from trajad_core.ais.formats.json_records import JsonText, frame_of, naming_odd_records
from trajad_core.ais.formats.table import FAULT, HEAD_ROWS, Batches, EmptyFile, Table, picked
from trajad_core.ais.summary import Reason
from trajad_core.errors import TrajadError

_OWN_MEMBERS = ("type", "geometry", "geometry_name", "properties", "bbox", "crs")
Feature = dict[str, Any]  # its attributes, with "geometry" and "crs" among them


def open_geojson(path: Path, name: str) -> Table:
    text = JsonText.of(path, name)
    if not (sample := _features(text, text.sample())):
        raise EmptyFile(f"{name} holds no GeoJSON feature.")
    with naming_odd_records(name):
        head = _rows(sample, first := Vertices(name))
        if "longitude" not in head.columns and "lat" not in map(field_of, head.columns):
            raise TrajadError(f"{name} holds no points or lines. A polygon belongs in the area filter.")
    like = _schema_of_points(text)

    def batches(columns: list[str], _: Collection[str]) -> Batches:
        vertices = Vertices(name, first.as_lines)
        with naming_odd_records(name):
            for piece, share in text.pieces():
                rows = _points(text.alike_objects(piece, like), sample[0].get("crs")) if like else None
                if rows is None:
                    rows = _rows(_features(text, piece) if text.in_lines or text.spans else sample, vertices)
                yield picked(rows, columns), share

    return Table(name, head.head(HEAD_ROWS), batches)


def geojson_features(path: Path, name: str) -> tuple[np.ndarray, pl.DataFrame]:
    """Every shape in degrees, None where a feature has none, and the attributes as text."""
    text = JsonText.of(path, name)
    features = [feature for piece, _ in text.pieces() for feature in _features(text, piece)]
    shapes = _shapes(features)
    for number, (feature, drawn) in enumerate(zip(features, shapes, strict=True), 1):
        if FAULT in feature or (feature["geometry"] and drawn is None):
            raise TrajadError(f"Part of {name} cannot be read: feature {number} has no valid geometry.")
    texts = [
        {
            key: cell if isinstance(cell, str) else json.dumps(cell)
            for key, cell in each.items()
            if cell is not None
        }
        for each in map(_attributes, features)
    ]
    crs = features[0].get("crs") if features else None
    attributes = pl.DataFrame([{"layer": Path(name).stem} | each for each in texts], infer_schema_length=None)
    return shapely.transform(shapes, lambda xy: in_degrees(xy, crs)), attributes


def _features(text: JsonText, piece: bytes) -> list[Feature]:
    def within(value: Any, given: Feature, expected: bool) -> Iterator[Feature]:
        """`given` is what the objects around say of the ship and the CRS."""
        if isinstance(value, list):
            for item in value:
                yield from within(item, given, expected)
        elif not isinstance(value, dict):
            yield from [{FAULT: Reason.MALFORMED.value}] * expected
        elif "coordinates" in value or "geometries" in value:
            yield given | _crs_of(value, text.name) | {"geometry": value}
        elif "geometry" in value or (expected and "features" not in value):
            beside = {key: member for key, member in value.items() if key not in _OWN_MEMBERS}
            own = value["properties"] if isinstance(value.get("properties"), dict) else {}
            place = {"geometry": value.get("geometry"), "crs": given.get("crs")} | _crs_of(value, text.name)
            yield given | beside | own | place
        else:
            ship = {key: member for key, member in value.items() if isinstance(member, int | str)}
            given = (
                given
                | {key: ship[key] for key in ship if field_of(key) == "mmsi"}
                | _crs_of(value, text.name)
            )
            for key, member in value.items():
                yield from within(member, given, key == "features" and isinstance(member, list))

    return list(within(text.values(piece), {}, text.in_lines))


def _crs_of(value: dict[str, Any], name: str) -> Feature:
    if not isinstance(crs := value.get("crs"), dict):
        return {}
    about = crs["properties"] if isinstance(crs.get("properties"), dict) else {}
    if not (code := about.get("name") or about.get("code")):
        raise TrajadError(
            f"{name} gives its CRS as a web address, or not by name. Save it with an EPSG code."
        )
    return {"crs": code}


def _attributes(feature: Feature) -> Feature:
    return {key: member for key, member in feature.items() if key not in ("geometry", "crs")}


def _shapes(features: list[Feature]) -> np.ndarray:
    with suppress(LookupError, TypeError, ValueError):  # all at once, if all are points
        places = np.array([each["geometry"]["coordinates"] for each in features], float)
        if places.ndim == 2:
            return shapely.points(places)
    shapes = np.full(len(features), None, object)
    for at, feature in enumerate(features):
        with suppress(shapely.errors.ShapelyError, AttributeError, LookupError, TypeError, ValueError):
            shapes[at] = shape(feature["geometry"])
    return shapes


def _rows(features: list[Feature], vertices: Vertices) -> pl.DataFrame:
    attributes = [_attributes(feature) for feature in features]
    table = unnested(frame_of(attributes)) if any(attributes) else pl.DataFrame()
    return vertices(
        table, _shapes(features), next((each["crs"] for each in features if each.get("crs")), None)
    )


def _schema_of_points(text: JsonText) -> pl.Schema | None:
    """That of the features, if the file is nothing but a long run of them and the first are points."""
    if not (text.in_lines or text.spans):
        return None
    values: Any = text.values(text.sample())
    if not text.in_lines and isinstance(values := values[0], dict):
        values = None if "mmsi" in map(field_of, values) else values.get("features")  # or it names the ship
    if not (isinstance(values, list) and values and all(isinstance(each, dict) for each in values)):
        return None
    try:
        first = frame_of(values)
    except pl.exceptions.PolarsError:
        return None
    return first.schema if _points(first, None) is not None else None


def _points(features: pl.DataFrame | None, crs: Any) -> pl.DataFrame | None:
    """What `_rows` gives, with no object made for each feature. None unless all are plain points."""
    if features is None or any(features.schema.get(each) != pl.Struct for each in ("geometry", "properties")):
        return None
    places = features["geometry"].struct.unnest().get_column("coordinates", default=pl.Series())
    if places.dtype != pl.List(pl.Float64) or places.has_nulls() or (places.list.len() < 2).any():
        return None
    own = features["properties"].struct.unnest()
    table = unnested(own.with_columns(features.drop(*_OWN_MEMBERS, *own.columns, strict=False)))
    xy = in_degrees(np.column_stack([places.list.get(axis).to_numpy() for axis in (0, 1)]), crs)
    return table.with_columns(longitude=xy[:, 0], latitude=xy[:, 1])
