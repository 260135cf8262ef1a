"""The area filter: named seas, boxes and polygons."""

from pathlib import Path

import numpy as np

from trajad_core.ais.options import Area
from trajad_core.errors import TrajadError

PRESETS = {
    "Gulf of Gdansk": Area(18.3, 54.25, 20.0, 55.0),
    "Baltic Sea": Area(9.4, 53.5, 30.4, 66.0),
    "Gulf of Finland": Area(22.5, 59.1, 30.4, 60.8),
    "Kattegat": Area(10.1, 56.0, 13.0, 57.8),
    "North Sea": Area(-4.5, 51.0, 9.4, 61.0),
    "English Channel": Area(-5.8, 48.5, 2.1, 51.3),
    "Strait of Gibraltar": Area(-6.3, 35.7, -4.9, 36.4),
    "New York harbour": Area(-74.35, 40.35, -73.6, 40.9),
    "Singapore Strait": Area(103.3, 1.0, 104.6, 1.5),
}


def parse_area(text: str) -> Area:
    """A preset's name (or a unique part of it), `west,south,east,north`, or the path of a polygon file."""
    return polygon_area(Path(text)) if Path(text).is_file() else named_area(text)


def named_area(text: str) -> Area:
    wanted = text.lower().replace("-", " ").replace("_", " ").replace("ń", "n")
    if len(named := [area for name, area in PRESETS.items() if wanted in name.lower()]) == 1:
        return named[0]
    try:
        west, south, east, north = map(float, text.split(","))
    except ValueError:
        raise TrajadError(
            f'"{text}" is not an area. Give west,south,east,north in degrees, a polygon file, '
            f"or one of: {', '.join(PRESETS)}."
        ) from None
    return Area(west, south, east, north)


def polygon_area(path: Path) -> Area:
    """All the polygons of a GeoJSON, GeoPackage or (zipped) Shapefile, in any CRS, as one area."""
    import shapely

    from trajad_core.ais.formats.gis import read_features
    from trajad_core.shapes import cut_at_180, unwrapped

    parts = shapely.get_parts(read_features(path).shapes)
    if not (polygons := [unwrapped(part) for part in parts if isinstance(part, shapely.Polygon)]):
        raise TrajadError(f"{path.name} holds no polygon, so it cannot be an area.")
    outline = cut_at_180(shapely.union_all(shapely.make_valid(polygons)))
    west, south, east, north = outline.bounds
    return Area(west, south, east, north, outline.wkt)


def inside(area: Area, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
    from_west, to_east = lon >= area.west, lon <= area.east
    within = (from_west & to_east) if area.west <= area.east else (from_west | to_east)
    within &= (lat >= area.south) & (lat <= area.north)
    if area.polygon_wkt:
        import shapely

        outline = shapely.from_wkt(area.polygon_wkt)
        shapely.prepare(outline)
        within[within] = shapely.intersects_xy(outline, lon[within], lat[within])
    return within
