"""What kind of file this is, told by its content."""

import re
from pathlib import Path

from trajad_core.ais.formats.archives import first_bytes
from trajad_core.ais.formats.text import text_head

SENTENCE = r"[!$]\w\wVD[MO],\d"  # how one of AIS begins in NMEA
SQLITE = b"SQLite format 3"


def gis_driver(path: Path) -> str | None:
    """Only these kinds are handed to GDAL, which would also follow files that point to other files."""
    start = first_bytes(path)
    if start.startswith(SQLITE):
        # By its application id or, as some programs set none, by the table that each one has.
        return "GPKG" if start[68:70] == b"GP" or b"gpkg_contents" in first_bytes(path, 1 << 16) else None
    if start.startswith(b"\x00\x00\x27\x0a"):
        return "ESRI Shapefile"
    head = text_head(path, 1 << 16).lstrip()
    root = re.match(r"(?:<\?[^>]*>\s*|<!--[^<]*-->\s*)*<(gpx|kml)\b", head)
    return root[1].upper() if root and not re.search("<OGR|Capabilities", head) else None


def is_json(head: str) -> bool:
    return re.match(r'\s*(```\w*\s*|//.*\s*)*(\{\s*["}]|\[\s*[\[{\]])', head) is not None


def is_json_lines(head: str) -> bool:
    first, _, rest = head.strip().partition("\n")  # white space includes the \x1e before a GeoJSON record
    return first.startswith("{") and first.rstrip().endswith("}") and rest.lstrip().startswith("{")


def is_geojson(head: str) -> bool:
    """Not a list of records that merely has shapes in it."""
    if is_json_lines(head):
        return re.search(r'"type"\s*:\s*"Feature', head.strip().partition("\n")[0]) is not None
    kinds = r'"type"\s*:\s*"(FeatureCollection|Feature|(Multi)?(LineString|Polygon))"'
    starts_so = re.match(r'\s*(\{|\[\s*\{\s*"type"\s*:\s*"Feature)', head)
    return bool(starts_so and re.search(kinds, head[: 1 << 16]))
