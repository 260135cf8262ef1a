"""Reading zones from GIS files and charts: polygons, and lines or points with a width."""

import json
import re
import tempfile
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from trajad_core.ais.columns.vocabulary import SHIP_TYPES
from trajad_core.errors import TrajadError
from trajad_core.motion.settings import LINE_WIDTH_M
from trajad_core.shapes import cut_at_180, unwrapped
from trajad_core.units import in_utc
from trajad_core.waters import seamarks
from trajad_core.waters.corridors import lane_areas, widened
from trajad_core.waters.seamarks import ALL_SHIPS, ANCHORING, FISHING
from trajad_core.waters.zones import ROLES, Zone, together, told_apart
from trajad_core.words import count_text

WIDEST_M = 200_000
MOST_BYTES = 50_000_000
MOST_ZONES = 10_000
NARROWEST_CORRIDOR_M = 50  # a bare `width` under this is that of the cable itself, or of the pen that drew it
NAME_PROPERTIES = ("name", "objnam", "nobjnm", "seamark:name")  # of GIS files, sea charts and OpenStreetMap
ALSO_CALLED = {"pipeline": "cable", "harbour": "port", "harbor": "port"}
CLOSED_TO = tuple(dict.fromkeys((ALL_SHIPS, FISHING, ANCHORING, *(name.lower() for name in SHIP_TYPES))))

# A shape in longitude and latitude, or None, and the properties that came with it.
Feature = tuple[shapely.Geometry | None, Mapping[str, Any]]


class Zones(tuple[Zone, ...]):
    """The zones of one source. Its `notes` say what was left out, and what was made of unclear properties."""

    notes: tuple[str, ...] = ()


def read_zones(source: Any, line_width_m: float = LINE_WIDTH_M, role: str | None = None) -> Zones:
    """One zone for each feature. One that gives no role gets this one, or else that of its shape.

    `source` is the path or the content of a GIS file in any CRS, a GeoDataFrame or GeoSeries, a shapely
    geometry in longitude and latitude, zones that were read before, or a list of such sources.
    """
    if isinstance(source, Zone):
        return Zones([source])
    if isinstance(source, tuple | list):
        if all(isinstance(each, Zone) for each in source):
            return source if isinstance(source, Zones) else Zones(source)
        lots = [read_zones(each, line_width_m, role) for each in source]
        if len(lots) == 1:
            return lots[0]
        zones = Zones(together(*lots))
        zones.notes = tuple(note for lot in lots for note in lot.notes)
        return zones
    features = _features(source)
    drawn = [(shape, _tidied(given)) for shape, given in features if shape is not None and not shape.is_empty]
    if features and not drawn:
        raise TrajadError("The zone file has no valid geometry. A polygon must end where it starts.")
    notes = []
    if shapeless := len(features) - len(drawn):
        notes.append(f"Left out {count_text(shapeless, 'zone')} without a geometry.")
    drawn = _without_other_seamarks(drawn, notes)
    if not 0 < len(drawn) <= MOST_ZONES:
        raise TrajadError(f"The zone file has {len(drawn):,} features. It needs from 1 to {MOST_ZONES:,}.")
    zones = Zones(told_apart(_with_areas(_as_drawn(drawn, role, notes), drawn, line_width_m, notes)))
    zones.notes = tuple(notes)
    return zones


def zones_from_geojson(content: str) -> list[Zone]:
    """The reverse of `zones_to_geojson`, for any number of zones."""
    features = _plain_geojson(content.encode()) or []
    return _with_areas(_as_drawn(features, None, []), features, LINE_WIDTH_M, []) if features else []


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


def _tidied(given: Mapping[str, Any]) -> dict[str, Any]:
    """In lower case, without blanks, and with the tags that some exports pack into one property."""
    packed = given["tags"] if isinstance(given.get("tags"), dict) else {}
    packed = packed or dict(re.findall(r'"([^"]*)"=>"([^"]*)"', str(given.get("other_tags"))))
    return {str(k).lower(): v for k, v in {**packed, **given}.items() if v is not None and str(v).strip()}


def _without_other_seamarks(features: list[Any], notes: list[str]) -> list[Any]:
    """A chart also holds buoys, lights and depths. A file of only wrecks, say, is meant as zones."""

    def is_other(given: Mapping[str, Any]) -> bool:
        is_osm = bool(given.keys() & {"osm_id", "@id"})
        is_known = seamarks.type_of(given) in seamarks.ROLE_OF_TYPE or given.keys() & {"role", "report_entry"}
        return bool(seamarks.chart_of(given) or is_osm) and not is_known

    others = [is_other(given) for _, given in features]
    if all(others) or not any(others):
        return features
    kinds = Counter(
        seamarks.type_of(given) for (_, given), other in zip(features, others, strict=True) if other
    )
    commonest = ", ".join(kind for kind, _ in kinds.most_common(3) if kind)
    such_as = f", such as {commonest}" * bool(commonest)
    notes.append(f"Left out {count_text(sum(others), 'feature')} of the chart without a role{such_as}.")
    return [feature for feature, other in zip(features, others, strict=True) if not other]


def _as_drawn(features: Sequence[Any], usual_role: str | None, notes: list[str]) -> list[Zone]:
    """Zones whose `area` may still be a line or a point."""
    zones, numbers, unknown = [], Counter[str](), []
    for place, (shape, given) in enumerate(features, 1):
        seamark, said = seamarks.type_of(given) or "", str(given.get("role", "")).strip().lower()
        role: str | None = ALSO_CALLED.get(said, said)
        is_charted = role not in ROLES and "report_entry" not in given and bool(seamarks.chart_of(given))
        if role not in ROLES:
            unknown += [said] * bool(said)
            role = None if "report_entry" in given else seamarks.ROLE_OF_TYPE.get(seamark, usual_role)
        if not role:  # ships cross a cable all day long, so a line reports entries only when asked to
            is_line = bool((shapely.get_dimensions(shapely.get_parts(shape)) == 1).all())
            role = "restricted" if _is_yes(given.get("report_entry", not is_line)) else "cable"

        # OpenStreetMap has no polygons: an area may come as a line that ends where it starts.
        is_area = role in ("anchorage", "port") or seamark.endswith(("_area", "_farm", "separation_zone"))
        if is_area and isinstance(shape, shapely.LineString) and shape.is_closed and len(shape.coords) > 3:
            shape = shapely.Polygon(shape)
        if seamark in seamarks.SAILED_IN and shapely.get_dimensions(shape) == 2:
            shape = shapely.multilinestrings(shapely.get_rings(shapely.get_parts(shape)))

        what = "Pipeline" if "pipeline" in seamark + said else "Cable" if role == "cable" else ROLES[role]
        numbers[what] += 1
        unnamed = f"{what} #{numbers[what]}" if is_charted or said else f"Zone {place}"
        name = next((str(given[key]) for key in NAME_PROPERTIES if key in given), unnamed)
        name = name.replace("; ", ", ")  # a case lists its zones with semicolons
        zone = Zone(name, shape, role, chart=seamarks.chart_of(given) if is_charted else None)
        if is_charted and seamarks.ROLE_OF_TYPE.get(seamark) == "restricted":
            at_times = seamarks.is_closed_at_times(given)
            zone = replace(zone, closed_to=seamarks.closed_to(given), closed_at_times=at_times)
        zones.append(_with_properties(zone, given))
    if unknown:
        notes.append(
            f'The role of {count_text(len(unknown), "zone")} ("{unknown[0]}") was not used. '
            f"It may be {', '.join(list(ROLES)[:-1])}."
        )
    return zones


def _with_properties(zone: Zone, given: Mapping[str, Any]) -> Zone:
    def course_deg(value: Any) -> float:
        if not 0 <= float(value) <= 360:
            raise ValueError(value)
        return float(value)

    def closed_to(value: Any) -> tuple[str, ...]:
        named = (each.strip(" []'\"") for each in re.split("[,;]", str(value).lower()))
        if not set(whom := tuple(each for each in named if each != "nobody")) <= set(CLOSED_TO):
            raise ValueError(value)
        return whom

    def moment(value: Any) -> datetime:
        return in_utc(datetime.fromisoformat(str(value)))

    def last_moment(value: Any) -> datetime:
        return moment(value) + timedelta(days=":" not in str(value))  # a bare date includes that day

    a_time = "a time such as 2025-06-01 14:00"
    readers: dict[str, Any] = {
        "orient": ("course_deg", course_deg, "from 0 to 360"),
        "course_deg": ("course_deg", course_deg, "from 0 to 360"),
        "closed_to": ("closed_to", closed_to, f"nobody, or some of: {', '.join(CLOSED_TO)}"),
        "closed_at_times": ("closed_at_times", _is_yes, ""),
        "closed_from": ("closed_from", moment, a_time),
        "closed_until": ("closed_until", last_moment, a_time),
        "centre_line": ("line", shapely.from_wkt, "a line as WKT"),
    }
    if any(key.startswith("closed_") for key in given):  # the analyst's word, unless trajad has stored it
        zone = replace(zone, chart=given["chart"] if given.get("chart") in seamarks.CHARTS else None)
    for key, (field, read, wanted) in readers.items():
        if key in given and (key != "orient" or zone.chart):
            try:
                zone = replace(zone, **{field: read(given[key])})
            except (TypeError, ValueError, OverflowError, shapely.errors.GEOSException):
                raise TrajadError(
                    f'The {key} of zone "{zone.name}" must be {wanted}. It is {given[key]!r}.'
                ) from None
    return zone


def _is_yes(value: Any) -> bool:
    return str(value).lower() not in ("false", "0", "0.0", "no")


def _with_areas(
    zones: list[Zone], features: Sequence[Any], line_width_m: float, notes: list[str]
) -> list[Zone]:
    properties = [given for _, given in features]
    parts, owner = np.array([zone.area for zone in zones]), np.arange(len(zones))
    for _ in range(2):  # a collection may hold multi-part shapes
        parts, whole = shapely.get_parts(shapely.force_2d(parts), return_index=True)
        owner = owner[whole]
    drawn = ~shapely.is_empty(parts)
    parts, owner = parts[drawn], owner[drawn]
    bounds = shapely.bounds(parts)
    for outside in owner[~(np.abs(bounds) <= (360, 90, 360, 90)).all(axis=1)]:
        raise TrajadError(
            f'Zone "{zones[outside].name}" is not in longitude and latitude, and its file names no other '
            "CRS. Export it with its CRS, or in WGS 84 (EPSG:4326)."
        )
    for wide in np.flatnonzero(bounds[:, 2] - bounds[:, 0] > 180):
        parts[wide] = unwrapped(parts[wide])

    thin = shapely.get_dimensions(parts) < 2
    is_line = thin & (shapely.length(parts) > 0)
    notes += _settle_bare_widths([properties[at] for at in np.unique(owner[thin])], line_width_m)
    roles = np.array([zone.role for zone in zones])[owner]
    is_lane = is_line & (roles == "lane") & np.array(["width_m" not in given for given in properties])[owner]
    areas, thin = parts.copy(), thin & ~is_lane
    invalid = ~thin & ~shapely.is_valid(areas)
    areas[invalid] = shapely.make_valid(areas[invalid], method="structure", keep_collapsed=False)
    areas[is_lane] = lane_areas(parts[is_lane], areas[roles == "separation"])
    widths_m = (_width_m(zones[at].name, properties[at].get("width_m", line_width_m)) for at in owner[thin])
    areas[thin] = widened(parts[thin], np.fromiter(widths_m, float))
    invalid = (thin | is_lane) & ~shapely.is_valid(areas)
    areas[invalid] = shapely.make_valid(areas[invalid], method="structure", keep_collapsed=False)

    own_parts = np.split(np.arange(len(parts)), np.searchsorted(owner, np.arange(1, len(zones))))
    zones = [
        _with_area(zone, areas[own], parts[own] if is_line[own].all() else None)
        for zone, own in zip(zones, own_parts, strict=True)
    ]
    if without := [zone.name for zone in zones if zone.role == "lane" and not zone.has_direction]:
        notes.append(
            f'No direction is known for {count_text(len(without), "lane")} ("{without[0]}"), so only '
            "stopping there is found. Draw a lane as a line, or give it a course_deg."
        )
    return zones


def _with_area(zone: Zone, areas: np.ndarray, lines: np.ndarray | None) -> Zone:
    area = areas[0] if len(areas) == 1 else shapely.union_all(areas)
    if area.is_empty:
        raise TrajadError(f'Zone "{zone.name}" has no area. Draw it again, or make it a line.')
    line = zone.line if lines is None else lines[0] if len(lines) == 1 else shapely.multilinestrings(lines)
    return replace(zone, area=cut_at_180(area).normalize(), line=line)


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
