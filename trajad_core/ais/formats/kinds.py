"""What kind of file this is, told by its content."""

import re
from pathlib import Path

from trajad_core.ais.formats.archives import first_bytes
from trajad_core.ais.formats.text import text_head


def gis_driver(path: Path) -> str | None:
    """Only these kinds are handed to GDAL, which would also follow files that point to other files."""
    start = first_bytes(path)
    if start.startswith(b"SQLite format 3"):
        return "GPKG"
    if start.startswith(b"\x00\x00\x27\x0a"):
        return "ESRI Shapefile"
    head = text_head(path, 1 << 16).lstrip()
    if re.match(r"(<\?[^>]*>\s*|<!--[^<]*-->\s*)*<gpx\b", head) and not re.search("<OGR|Capabilities", head):
        return "GPX"
    if head.startswith(("{", "\x1e")):
        first, _, rest = head.partition("\n")
        if first.rstrip().endswith("}") and rest.lstrip().startswith("{") and '"Feature' in first:
            return None if '"FeatureCollection"' in first else "GeoJSONSeq"  # responses saved one a line
        if re.search(r'"type"\s*:\s*"(FeatureCollection|Feature|(Multi)?(LineString|Polygon))"', head):
            return "GeoJSON"
    return None
