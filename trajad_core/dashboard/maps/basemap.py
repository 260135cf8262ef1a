"""Every map in the dashboard: sea, land, towns, zones and scale, and whatever layers a page lays on top."""

from collections.abc import Callable, Sequence
from dataclasses import astuple
from datetime import datetime
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import numpy as np
import polars as pl
import shapely
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from trajad_core import coast, towns
from trajad_core.dashboard import ASSETS
from trajad_core.dashboard.hosting import HostedFile, mount
from trajad_core.dashboard.maps.layers import (
    Layer,
    Legend,
    css,
    hosted_rows,
    layer,
    line_layer,
    polygon_layer,
    rings_of,
)
from trajad_core.dashboard.maps.time_bar import TimeBar
from trajad_core.dashboard.text import callback
from trajad_core.errors import TrajadError
from trajad_core.map_frame import Frame
from trajad_core.services.opened import kept, workspace
from trajad_core.services.zones import zones_digest, zones_of
from trajad_core.waters.symbols import MAGENTA, credit_for, symbols_of
from trajad_core.waters.zones import ROLES

FULL_HEIGHT = "var(--full-height)"  # see map_pages.css

LAND, SHORE = [222, 219, 208], [176, 172, 158]
TOWNS_NEARBY, TOWNS_ELSEWHERE = 3000, 1500


def _source(*names: str) -> str:
    return "\n".join((Path(__file__).parent / "web" / name).read_text(encoding="utf-8") for name in names)


_COMPONENT = {
    "html": _source("map.html"),
    "css": _source("map.css"),
    "js": _source("marks.js", "replay.js", "time_bar.js", "map.js"),  # a component is one module
}


def show_map(
    frame: Frame,
    layers: Sequence[Layer],
    key: str,
    height: int | str = 520,
    *,
    look_at: Frame | None = None,
    legend: Legend | None = None,
    note: str = "",
    on_click: Callable[[dict[str, Any]], None] | None = None,
    on_spot: Callable[[float, float], None] | None = None,
    time_bar: TimeBar | None = None,
    highlighted: Sequence[str] = (),
    replay_from: datetime | None = None,
) -> None:
    """Draw a map of `frame`, brought to `look_at` whenever that changes. A constant `key` keeps pan and zoom.

    `height` is in pixels, or CSS. Objects of layers with `pickable=True` show their `title`, `subtitle` and
    `detail` on hover, and `on_click` gets the one clicked. `on_spot` instead gets the latitude and longitude
    of any click. `legend` adds to the layers' own entries. A `time_bar` brings a period and a replay,
    which starts at `replay_from`. In it the `highlighted` MMSIs stand out, and a clicked ship has an `mmsi`.
    """
    layers, tiles = [*zone_layers(frame), *layers], tiles_in_use()
    entries = {label: look for each in layers for label, look in each.get("legend", {}).items()}
    credit = [credit_for(zones_of(_open_id())), tiles["credit"] if tiles else towns.CREDIT]
    replay_key = f"{key}_replay_at_s"
    spec = {
        "deck": _deck_gl().url("deck.gl"),
        "height": f"{height}px" if isinstance(height, int) else height,
        "frame": astuple(frame),
        "look_at": look_at and astuple(look_at.beside(frame)),
        "backdrop": land_layers(frame),
        "tiles": tiles and tiles["url"],
        "towns": _towns(coast.rounded_out(frame.coast_box)).url("towns"),
        # The legend holds users' text, which must not pass where deck.gl looks for expressions.
        "layers": [{name: value for name, value in each.items() if name != "legend"} for each in layers],
        "legend": list({**entries, **(legend or {})}.items()),
        "note": note,
        "credit": ". ".join(filter(None, credit)),
        "takes_clicks": bool(on_click),
        "takes_spot": bool(on_spot),
        "time": time_bar and time_bar.for_browser(st.session_state.get(replay_key), replay_from),
        "highlighted": list(highlighted),
    }

    def replay_moved(sent: dict[str, Any]) -> None:
        st.session_state[replay_key] = sent["at_s"]

    mount(
        st.components.v2.component("map", **_COMPONENT, isolate_styles=False),
        key,
        spec,
        click=on_click,
        spot=(lambda spot: on_spot(spot["lat"], spot["lon"])) if on_spot else None,
        period=(lambda sent: time_bar.choose(sent["period"])) if time_bar else None,
        replay=replay_moved,
    )


def map_and_side_panel() -> tuple[DeltaGenerator, DeltaGenerator]:
    """Two columns that fill the window: for a map of FULL_HEIGHT, and for what ends in a table."""
    st.html(ASSETS / "map_pages.css")
    with st.container(horizontal=True, wrap=False, gap="xsmall"):
        return st.container(key="map_panel"), st.container(key="side_panel", gap="xsmall")


@cache
def _deck_gl() -> HostedFile:
    """The build of deck.gl that pydeck ships for pages without a network."""
    pydeck: Any = find_spec("pydeck")
    return HostedFile(
        (Path(pydeck.origin).parent / "nbextension/static/index.js").read_bytes(), "text/javascript"
    )


def land_layers(frame: Frame) -> list[Layer]:
    with st.spinner("Preparing the coastline of this area, once"):
        land, shore = _land(coast.rounded_out(frame.coast_box))
    shore_line = {"getPath": "@@=path", "getColor": SHORE, "getWidth": 0.8, "widthUnits": "pixels"}
    return [
        layer("SolidPolygonLayer", "land", land, getPolygon="@@=rings", getFillColor=LAND),
        layer("PathLayer", "shore", shore, **shore_line),
    ]


def _open_id() -> str | None:
    return st.session_state.get("open", {}).get("data")


def zone_layers(frame: Frame) -> list[Layer]:
    if not (zones := zones_of(_open_id())):
        return []
    areas, lines = _zones(_open_id(), zones_digest(_open_id()), coast.rounded_out(frame.coast_box))
    legend = {"Chart" if any(zone.chart for zone in zones) else "Your zones": css(MAGENTA, 0.45)}
    return [
        polygon_layer("zones", areas, MAGENTA, getFillColor="@@=colour", stroked=False, legend=legend),
        line_layer("zone-lines", lines, [*MAGENTA, 170], 1, keptInReplay=True),
    ]


@kept(4)
def _land(box: coast.Box) -> tuple[HostedFile, HostedFile]:
    """Fine land in the box and the coarse world beyond it; and the shore of the fine part."""
    fine, polygons = coast.land_in(*box), coast.all_land(*box)
    rings = [[_points(ring) for ring in shapely.get_rings(polygon)] for polygon in polygons]
    inner = (box[0] + 1e-4, box[1] + 1e-4, box[2] - 1e-4, box[3] - 1e-4)  # the cut edge is no shore
    shores = shapely.get_parts(shapely.clip_by_rect(shapely.get_rings(shapely.get_parts(fine)), *inner))
    land = HostedFile.json([{"rings": each} for each in rings if each])
    return land, HostedFile.json([{"path": _points(shore)} for shore in shores])


def _points(line: shapely.Geometry) -> list[list[float]]:
    return shapely.get_coordinates(line).round(5).tolist()


@kept(2)
def _zones(dataset_id: str | None, digest: str | None, box: coast.Box) -> tuple[HostedFile, HostedFile]:
    """The areas, which can be pointed at, and the lines."""
    frame, areas, lines = Frame(*box), [], []
    for zone in sorted(zones_of(dataset_id), key=lambda zone: -zone.area.area):  # the smallest on top
        symbols = symbols_of(zone)
        about: dict[str, Any] = {"colour": [*MAGENTA, 45 if symbols.is_tinted else 1]}
        if not zone.is_only_drawn:
            texts = {"title": zone.name, "subtitle": ROLES[zone.role], "detail": zone.meaning}
            about |= {"zone": zone.name, **texts}
        if symbols.is_tinted or not zone.is_only_drawn:
            areas += [{"rings": rings, **about} for rings in rings_of(zone.area.simplify(2e-5), frame)]
        lines += symbols.lines
    points, line = shapely.get_coordinates(shapely.get_parts(np.array(lines, object)), return_index=True)
    first_lon = points[np.searchsorted(line, line), 0]
    points[:, 0] += frame.unwrap(first_lon) - first_lon
    paths = pl.DataFrame({"line": line.repeat(2), "path": points.round(5).ravel()})
    return HostedFile.json(areas), hosted_rows(paths.group_by("line", maintain_order=True).all().drop("line"))


@kept(4)
def _towns(box: coast.Box) -> HostedFile:
    frame = Frame(*box)
    known = towns.towns().select("name", "lat", lon=frame.unwrap(towns.towns()["lon"].to_numpy()))
    is_near = pl.col("lat").is_between(frame.south, frame.north) & pl.col("lon").is_between(
        frame.west, frame.east
    )
    wanted = (is_near & (is_near.cum_sum() <= TOWNS_NEARBY)) | (pl.int_range(pl.len()) < TOWNS_ELSEWHERE)
    return hosted_rows(known.filter(wanted).with_columns(pl.col("lat", "lon").round(3)))


# Online tiles, from a server that the analyst names. With no default, no map calls anybody unasked.

EXAMPLE = "https://tiles.example.org/{z}/{x}/{y}.png"


def tiles_in_use() -> dict[str, str] | None:
    """The server's `url` and `credit`, once this tab has turned tiles on."""
    return workspace().recall("tile_server") if st.session_state.get("tiles_on") else None


def checked_tile_url(url: str) -> str:
    try:
        parts = urlsplit(url)
        is_web = parts.scheme in ("http", "https") and bool(parts.hostname)
    except ValueError:
        is_web = False
    if not (is_web and "{z}" in url and "{x}" in url and ("{y}" in url or "{-y}" in url)):
        raise TrajadError(f"A tile server's address needs {{z}}, {{x}} and {{y}}, as in {EXAMPLE}")
    return url


def tile_settings() -> None:
    @callback
    def show() -> None:
        url, credit = (st.session_state[key].strip() for key in ("tile_url", "tile_credit"))
        workspace().remember("tile_server", {"url": checked_tile_url(url), "credit": credit})
        st.session_state["tiles_on"] = True

    server = workspace().recall("tile_server", {})
    with st.form("tile_server", border=False):
        st.text_input(
            "Online tiles",
            server.get("url", ""),
            key="tile_url",
            placeholder=EXAMPLE,
            help="A server of picture tiles that you may use. It sees where you look.",
        )
        st.text_input("Credit that its terms ask for", server.get("credit", ""), 200, key="tile_credit")
        with st.container(horizontal=True):
            st.form_submit_button("Show tiles", on_click=show)
            st.form_submit_button(
                "Hide tiles",
                on_click=lambda: st.session_state.update(tiles_on=False),
                disabled=not tiles_in_use(),
            )
