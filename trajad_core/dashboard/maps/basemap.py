"""Every map in the dashboard: sea, land, towns, zones and scale, and whatever layers a page lays on top."""

from collections.abc import Callable, Sequence
from dataclasses import astuple
from datetime import datetime
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from trajad_core import towns
from trajad_core.dashboard import ASSETS
from trajad_core.dashboard.hosting import HostedFile, mount
from trajad_core.dashboard.maps import backdrop
from trajad_core.dashboard.maps.backdrop import tiles_in_use
from trajad_core.dashboard.maps.layers import Layer, Legend
from trajad_core.dashboard.maps.time_bar import TimeBar
from trajad_core.map_frame import Frame
from trajad_core.waters.symbols import credit_for

FULL_HEIGHT = "var(--full-height)"  # see map_pages.css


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
    layers, tiles = [*backdrop.zone_layers(frame), *layers], tiles_in_use()
    entries = {label: look for each in layers for label, look in each.get("legend", {}).items()}
    credit = [credit_for(backdrop.open_zones()), tiles["credit"] if tiles else towns.CREDIT]
    replay_key = f"{key}_replay_at_s"
    spec = {
        "deck": _deck_gl().url("deck.gl"),
        "height": f"{height}px" if isinstance(height, int) else height,
        "frame": astuple(frame),
        "look_at": look_at and astuple(look_at.beside(frame)),
        "backdrop": backdrop.land_layers(frame),
        "tiles": tiles and tiles["url"],
        "towns": backdrop.town_names(frame).url("towns"),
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
