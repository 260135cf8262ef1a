"""What a chart's feature is, from OpenStreetMap's tags or the attributes of an electronic chart (S-57)."""

import re
from collections.abc import Mapping
from typing import Any

OSM, ENC = CHARTS = "OpenStreetMap", "S-57"
ALL_SHIPS, FISHING, ANCHORING = "all", "fishing", "anchoring"  # what an area may be closed to

ROLE_OF_TYPE = {
    **dict.fromkeys(("cable_submarine", "pipeline_submarine", "cable_area", "pipeline_area"), "cable"),
    **dict.fromkeys(("restricted_area", "military_area", "production_area", "marine_farm"), "restricted"),
    "separation_lane": "lane",
    **dict.fromkeys(("anchorage", "anchor_berth"), "anchorage"),
    **dict.fromkeys(("harbour", "harbour_basin"), "port"),
    **dict.fromkeys(("separation_zone", "separation_line", "separation_roundabout"), "separation"),
    **dict.fromkeys(("separation_boundary", "separation_crossing", "inshore_traffic_zone"), "separation"),
}
SAILED_IN = ("separation_boundary", "separation_crossing", "inshore_traffic_zone")  # only the outline counts
# S-57 numbers its object classes (OBJL), restrictions (RESTRN) and statuses (STATUS).
TYPE_OF_CLASS = {
    **{"3": "anchor_berth", "4": "anchorage", "20": "cable_area", "22": "cable_submarine", "63": "harbour"},
    **{"83": "military_area", "92": "pipeline_area", "94": "pipeline_submarine", "112": "restricted_area"},
    **{"145": "separation_line", "146": "separation_boundary", "147": "separation_crossing"},
    **{"148": "separation_lane", "150": "separation_zone"},
}
CLOSED_BY = {
    **dict.fromkeys(("no_entry", "7"), ALL_SHIPS),
    **dict.fromkeys(("no_fishing", "no_trawling", "3", "5"), FISHING),
    **dict.fromkeys(("no_anchoring", "no_stopping", "1", "25"), ANCHORING),
}
AT_TIMES = {"occasional", "intermittent", "periodic", "temporary", "not_in_use", "2", "4", "5", "7"}
# Many areas say only in their name what they are closed to. These are stems from Europe's languages.
_FISHING = re.compile("fish|fisk|fisch|visse|pêche|pesca|ryboł|kalast|kalapüü|žvej|zvej|рыб")
_SHIPPING = re.compile("shipping|navig|naveg|entry|żeglug|schiff|sjöfart|sejlads|vaart|laiv|kuģ|плаван")
_NOW_AND_THEN = re.compile("periodic|temporar|occasional|okresowo|zeitweise|tidvis|временно")


def chart_of(tags: Mapping[str, Any]) -> str | None:
    """The kind of chart that a feature with these tags is from, if any."""
    if "objl" in tags:
        return ENC
    return OSM if any(key.startswith("seamark") for key in tags) or type_of(tags) else None


def type_of(tags: Mapping[str, Any]) -> str | None:
    """As a `seamark:type`."""
    if given := tags.get("seamark:type", tags.get("seamark_ty")):  # a Shapefile cuts names short
        return str(given).lower()
    if "objl" in tags:
        return TYPE_OF_CLASS.get(str(tags["objl"]).removesuffix(".0"))
    is_underwater = tags.get("location") == "underwater" or tags.get("submarine") == "yes"
    if tags.get("man_made") == "pipeline" and is_underwater:
        return "pipeline_submarine"
    if tags.get("power") == "cable" or (is_underwater and tags.keys() & {"power", "communication"}):
        return "cable_submarine"
    is_port = tags.get("landuse") in ("port", "harbour") or tags.get("industrial") == "port"
    return "harbour" if is_port else None


def closed_to(tags: Mapping[str, Any]) -> tuple[str, ...]:
    """An area that gives no restriction, such as a nature reserve, is closed to nobody."""
    if restrictions := _values(tags, "restriction", "restrn"):
        closed = {CLOSED_BY[each] for each in restrictions if each in CLOSED_BY}
        return (ALL_SHIPS,) if ALL_SHIPS in closed else tuple(sorted(closed))
    if _FISHING.search(text := _text(tags)):
        return (ALL_SHIPS,) if _SHIPPING.search(text) else (FISHING,)
    return (ALL_SHIPS,) if "military" in _values(tags, "category") else ()


def is_closed_at_times(tags: Mapping[str, Any]) -> bool:
    """A firing range is closed only while it is in use, unless the chart says that it always is."""
    if statuses := _values(tags, "status"):
        return bool(statuses & AT_TIMES)
    is_range = type_of(tags) == "military_area" or "military" in _values(tags, "category")
    return bool(_NOW_AND_THEN.search(_text(tags))) or (
        is_range and not _values(tags, "restriction", "restrn")
    )


def _values(tags: Mapping[str, Any], *keys: str) -> set[str]:
    """Of these tags, however they are prefixed. One tag may hold several values."""
    given = (str(value).lower() for key, value in tags.items() if key.rpartition(":")[2] in keys)
    return {value for each in given for value in re.findall(r"\w+", each)}


def _text(tags: Mapping[str, Any]) -> str:
    keys = ("name", "information", "description", "objnam", "inform")
    return " ".join(str(value) for key, value in tags.items() if key.rpartition(":")[2] in keys).lower()
