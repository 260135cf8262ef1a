"""The kinds of layer that maps are made of, in deck.gl's JSON form."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
import shapely

from trajad_core.dashboard.hosting import HostedFile
from trajad_core.map_frame import Frame

Layer = dict[str, Any]  # a string in it that starts "@@=" is an expression
Legend = Mapping[str, str]  # label -> CSS background
INK = (22, 38, 46)


def layer(kind: str, id_: str, data: HostedFile | None = None, **props: Any) -> Layer:
    """`props` have deck.gl's own camelCase names. Two are ours: `legend`, and `keptInReplay`."""
    return {"@@type": kind, "id": id_, **({"data": data.url(id_)} if data else {}), **props}


def hosted_rows(rows: pl.DataFrame) -> HostedFile:
    return HostedFile(rows.write_json().encode())


def css(colour: Sequence[int], alpha: float = 1) -> str:
    return f"rgb({colour[0]} {colour[1]} {colour[2]} / {alpha})"


def css_line(colour: Sequence[int], width_px: int = 1) -> str:
    """A legend entry for a thin line."""
    return f"linear-gradient({css(colour)} 0 0) center / 100% {width_px}px no-repeat"


def css_dot(colour: Sequence[int]) -> str:
    return f"radial-gradient(circle, {css(colour)} 3px, transparent 3.5px)"


def positions(frame: Frame, table: pl.DataFrame) -> pl.Series:
    """The column `at` that dots need, from `lat` and `lon`."""
    return pl.Series("at", np.column_stack([frame.unwrap(table["lon"].to_numpy()), table["lat"]]).round(5))


def rings_of(area: shapely.Geometry, frame: Frame) -> list[list[list[list[float]]]]:
    """The rings of each polygon of an area, on the frame's side of the world."""

    def points(ring: shapely.Geometry) -> list[list[float]]:
        lon_lat = shapely.get_coordinates(ring)
        turns_deg = frame.unwrap(lon_lat[:1, 0])[0] - lon_lat[0, 0]
        return (lon_lat + np.array([turns_deg, 0])).round(5).tolist()

    return [[points(ring) for ring in shapely.get_rings(polygon)] for polygon in shapely.get_parts(area)]


def line_layer(
    id_: str, lines: HostedFile, colour: Any, width_px: Any, path: str = "path", **props: Any
) -> Layer:
    """Rows with a `path`: lon, lat, lon, … Colour and width are values or expressions."""
    style = {
        "getColor": colour,
        "getWidth": width_px,
        "updateTriggers": {"getColor": colour, "getWidth": width_px},
    }
    shape = {"getPath": f"@@={path}", "positionFormat": "XY", "widthUnits": "pixels", "jointRounded": True}
    return layer("PathLayer", id_, lines, **style | shape | props)


def dot_layer(
    id_: str, dots: HostedFile, colour: Any = "@@=colour", radius_px: Any = "@@=radius", **props: Any
) -> Layer:
    """Rows with `at` and a tooltip. Colour and radius are values or expressions."""
    look = {"getPosition": "@@=at", "getFillColor": colour, "getRadius": radius_px, "radiusUnits": "pixels"}
    rim = {"stroked": True, "getLineColor": [255, 255, 255], "lineWidthUnits": "pixels", "getLineWidth": 1}
    return layer("ScatterplotLayer", id_, dots, **look | rim | {"pickable": True} | props)


def ring_layer(id_: str, frame: Frame, lat: float, lon: float, **props: Any) -> Layer:
    """A ring round one position."""
    at = hosted_rows(positions(frame, pl.DataFrame({"lat": [lat], "lon": [lon]})).to_frame())
    ring = {"filled": False, "getLineColor": INK, "getLineWidth": 2, "pickable": False, "keptInReplay": True}
    return dot_layer(id_, at, INK, 13, **ring | props)


def polygon_layer(id_: str, areas: HostedFile, colour: Sequence[int], **props: Any) -> Layer:
    """Rows with `rings` and a tooltip."""
    style = {"getFillColor": [*colour, 50], "getLineColor": [*colour, 200], "lineWidthMinPixels": 1}
    shape = {"getPolygon": "@@=rings", "pickable": True, "keptInReplay": True}
    return layer("PolygonLayer", id_, areas, **style | shape | props)
