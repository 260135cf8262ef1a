"""The analyst's zones: polygons, and lines or points with a width."""

import json
import re
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from trajad_core.errors import TrajadError
from trajad_core.geo import wrap_deg
from trajad_core.motion.settings import LINE_WIDTH_M
from trajad_core.shapes import cut_at_180, unwrapped
from trajad_core.words import count_text

WIDEST_M = 200_000
MOST_BYTES = 50_000_000
MOST_ZONES = 10_000
NARROWEST_CORRIDOR_M = 50  # a bare `width` under this is that of the cable itself, or of the pen that drew it
NAME_PROPERTIES = ("name", "objnam", "nobjnm", "seamark:name")  # of GIS files, sea charts and OpenStreetMap
NUMBERED = re.compile(r"Zone \d+")  # the name of a zone that was given none
# The gravest first. The parts of a separation scheme between and beside its lanes are only drawn.
ROLES = ("cable", "restricted", "lane", "anchorage", "port", "separation")

# A shape in longitude and latitude, or None, and the properties that came with it.
Feature = tuple[shapely.Geometry | None, Mapping[str, Any]]


@dataclass(frozen=True)
class Zone:
    name: str
    area: shapely.Geometry  # in longitude and latitude, cut at 180°
    role: str = "restricted"  # one of ROLES

    @property
    def report_entry(self) -> bool:
        return self.role == "restricted"


class Zones(tuple[Zone, ...]):
    """The zones of one source. Its `notes` say what was left out, and what was made of a bare `width`."""

    notes: tuple[str, ...] = ()


def read_zones(source: Any, line_width_m: float = LINE_WIDTH_M) -> Zones:
    """One zone for each feature. Its properties may give `name`, `width_m` and `report_entry`.

    `source` is the path or the content of a GIS file in any CRS, a GeoDataFrame or GeoSeries, a shapely
    geometry in longitude and latitude, or zones that were read before.
    """
    if isinstance(source, Zone):
        return Zones([source])
    if isinstance(source, tuple | list) and all(isinstance(each, Zone) for each in source):
        return source if isinstance(source, Zones) else Zones(source)
    features = _features(source)
    if not 0 < len(features) <= MOST_ZONES:
        raise TrajadError(f"The zone file has {len(features):,} features. It needs from 1 to {MOST_ZONES:,}.")
    drawn = [(shape, given) for shape, given in features if shape is not None and not shape.is_empty]
    if not drawn:
        raise TrajadError("The zone file has no valid geometry. A polygon must end where it starts.")
    notes = []
    if shapeless := len(features) - len(drawn):
        notes.append(f"Left out {count_text(shapeless, 'zone')} without a geometry.")
    zones = Zones(_told_apart(_zones(drawn, line_width_m, notes)))
    zones.notes = tuple(notes)
    return zones


def updated(zones: Sequence[Zone], added: Sequence[Zone]) -> list[Zone]:
    """An added zone replaces those of its name. One that has only a number replaces only its very copy."""
    named = {zone.name for zone in added if not NUMBERED.fullmatch(zone.name)}
    kept: dict[tuple[str, shapely.Geometry], Zone] = {}
    for zone in (*(zone for zone in zones if zone.name not in named), *added):
        key = ("" if NUMBERED.fullmatch(zone.name) else zone.name, zone.area)
        kept[key] = replace(zone, name=kept.get(key, zone).name)
    return _told_apart(list(kept.values()))


def zones_to_geojson(zones: Sequence[Zone]) -> dict[str, Any]:
    features = [
        {
            "type": "Feature",
            "properties": {"name": zone.name, "role": zone.role},
            "geometry": json.loads(shapely.to_geojson(zone.area)),
        }
        for zone in zones
    ]
    return {"type": "FeatureCollection", "features": features}


def _told_apart(zones: list[Zone]) -> list[Zone]:
    """Each number once: a zone whose number is taken gets a free one."""
    first_with = {zone.name: place for place, zone in reversed(list(enumerate(zones)))}
    free = (name for number in count(1) if (name := f"Zone {number}") not in first_with)
    return [
        replace(zone, name=next(free))
        if NUMBERED.fullmatch(zone.name) and first_with[zone.name] != place
        else zone
        for place, zone in enumerate(zones)
    ]


def _features(source: Any) -> list[Feature]:
    if isinstance(source, shapely.Geometry):
        return [(source, {})]
    if hasattr(source, "to_crs"):  # GeoPandas
        source = source.to_crs("EPSG:4326") if source.crs else source
        attributes = source.drop(columns=source.geometry.name) if source.ndim == 2 else None
        if attributes is None or attributes.empty:
            return [(shape, {}) for shape in source.geometry]
        rows = attributes.astype(object).where(attributes.notna(), None).to_dict("records")
        return list(zip(source.geometry, rows, strict=True))
    if isinstance(source, str):
        source = source.encode() if source.lstrip("\ufeff \t\r\n").startswith(("{", "[")) else Path(source)
    if not isinstance(source, bytes | Path):
        raise TrajadError(
            f"Zones come from a GIS file, a GeoDataFrame or a shape, not a {type(source).__name__}."
        )
    if isinstance(source, Path) and not source.is_file():
        raise TrajadError(f'There is no zone file "{source}".')
    if (len(source) if isinstance(source, bytes) else source.stat().st_size) > MOST_BYTES:
        raise TrajadError(f"The zone file is larger than {MOST_BYTES // 10**6} MB. Simplify its shapes.")
    plain = _plain_geojson(source if isinstance(source, bytes) else source.read_bytes())
    if plain is not None:
        return plain
    if isinstance(source, Path):
        return _gis_features(source)
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "The zone file")).write_bytes(source)
        return _gis_features(path)


def _plain_geojson(content: bytes) -> list[Feature] | None:
    """None unless this is GeoJSON without a CRS, as trajad stores zones. That needs no file and no GDAL."""
    try:
        document = json.loads(content)
        features = document["features"] if document["type"] == "FeatureCollection" else [document]
        features = [each if each["type"] == "Feature" else {"geometry": each} for each in features]
        if document.get("crs"):
            return None
    except (ValueError, KeyError, TypeError, RecursionError):
        return None
    texts = np.array([json.dumps(each.get("geometry")) for each in features], object)
    properties = (given if isinstance(given := each.get("properties"), dict) else {} for each in features)
    return list(zip(shapely.from_geojson(texts, on_invalid="ignore"), properties, strict=True))


def _gis_features(path: Path) -> list[Feature]:
    from trajad_core.ais.formats.gis import read_features

    read = read_features(path)
    shapeless: list[Feature] = [(None, {})] * read.without_shape
    return [*zip(read.shapes, read.attributes.iter_rows(named=True), strict=True), *shapeless]


def _zones(features: Sequence[Feature], line_width_m: float, notes: list[str]) -> list[Zone]:
    properties = [
        {str(k).lower(): v for k, v in given.items() if v is not None and str(v).strip()}
        for _, given in features
    ]
    names = [
        next((str(given[key]) for key in NAME_PROPERTIES if key in given), f"Zone {number}")
        for number, given in enumerate(properties, 1)
    ]
    parts, owner = np.array([shape for shape, _ in features]), np.arange(len(features))
    for _ in range(2):  # a collection may hold multi-part shapes
        parts, whole = shapely.get_parts(shapely.force_2d(parts), return_index=True)
        owner = owner[whole]
    drawn = ~shapely.is_empty(parts)
    parts, owner = parts[drawn], owner[drawn]
    bounds = shapely.bounds(parts)
    for outside in owner[~(np.abs(bounds) <= (360, 90, 360, 90)).all(axis=1)]:
        raise TrajadError(
            f'Zone "{names[outside]}" is not in longitude and latitude, and its file names no other CRS. '
            "Export it with its CRS, or in WGS 84 (EPSG:4326)."
        )
    for wide in np.flatnonzero(bounds[:, 2] - bounds[:, 0] > 180):
        parts[wide] = unwrapped(parts[wide])

    dimensions = shapely.get_dimensions(parts)
    thin = dimensions < 2
    notes += _settle_bare_widths([properties[at] for at in np.unique(owner[thin])], line_width_m)
    widths_m = (_width_m(names[at], properties[at].get("width_m", line_width_m)) for at in owner[thin])
    parts[thin] = _widened(parts[thin], np.fromiter(widths_m, float))
    invalid = ~shapely.is_valid(parts)
    parts[invalid] = shapely.make_valid(parts[invalid], method="structure", keep_collapsed=False)

    # Ships cross a cable all day long, so a line reports entries only when asked to.
    only_lines = np.bincount(owner, dimensions != 1, len(features)) == 0
    own_parts = np.split(parts, np.searchsorted(owner, np.arange(1, len(features))))
    return [_zone(*each) for each in zip(names, own_parts, properties, only_lines, strict=True)]


def _zone(name: str, parts: np.ndarray, properties: Mapping[str, Any], is_line: bool) -> Zone:
    area = parts[0] if len(parts) == 1 else shapely.union_all(parts)
    if area.is_empty:
        raise TrajadError(f'Zone "{name}" has no area. Draw it again, or make it a line.')
    report_entry = str(properties.get("report_entry", not is_line)).lower() not in ("false", "0", "0.0", "no")
    role = str(properties.get("role", properties.get("seamark:type"))).lower()
    role = role if role in ROLES else "restricted" if report_entry else "cable"
    return Zone(name, cut_at_180(area).normalize(), role)


def _settle_bare_widths(properties: list[dict[str, Any]], line_width_m: float) -> list[str]:
    """Make each `width` that can be a corridor's the feature's `width_m`, and say what was done."""
    used, ignored = list[str](), list[str]()
    for given in properties:
        if "width" in given and "width_m" not in given:
            width = str(given["width"])
            if re.fullmatch(r"\d+(\.\d*)?", width) and float(width) >= NARROWEST_CORRIDOR_M:
                given["width_m"] = width
            (used if "width_m" in given else ignored).append(width.removesuffix(".0"))
    outcomes = (
        (used, f"was taken for the corridor in metres, in place of {line_width_m:g} m."),
        (ignored, f"was not used: the corridor is {line_width_m:g} m. A property width_m sets another."),
    )
    return [
        f'The property "width" of {count_text(len(widths), "zone")} ({widths[0]}{", …" * (len(widths) > 1)}) '
        + outcome
        for widths, outcome in outcomes
        if widths
    ]


def _width_m(name: str, given: Any) -> float:
    try:
        if 1 <= float(given) <= WIDEST_M:
            return float(given)
    except (TypeError, ValueError):
        pass
    raise TrajadError(f'The width of zone "{name}" must be from 1 to {WIDEST_M:,} metres, not {given!r}.')


def _widened(shapes: np.ndarray, widths_m: np.ndarray) -> np.ndarray:
    """The corridor round each line or point, drawn on a map that keeps distances from the shape's middle."""
    if not len(shapes):
        return shapes
    from pyproj import Geod

    earth, shapes = Geod(ellps="WGS84"), shapely.segmentize(shapes, 0.05)
    middles = shapely.get_coordinates(shapely.centroid(shapes))

    degrees, owner = shapely.get_coordinates(shapes, return_index=True)
    bearing_deg, _, metres = earth.inv(*middles[owner].T, *degrees.T)
    bearing = np.radians(bearing_deg)
    flat = shapely.set_coordinates(
        shapes, np.column_stack([metres * np.sin(bearing), metres * np.cos(bearing)])
    )
    corridors = shapely.buffer(flat, widths_m / 2)

    points_m, owner = shapely.get_coordinates(corridors, return_index=True)
    middle_lon, middle_lat = middles[owner].T
    lon, lat, _ = earth.fwd(
        middle_lon, middle_lat, np.degrees(np.arctan2(*points_m.T)), np.hypot(*points_m.T)
    )
    return shapely.set_coordinates(corridors, np.column_stack([middle_lon + wrap_deg(lon - middle_lon), lat]))
