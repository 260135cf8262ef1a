"""Every map in the dashboard: sea, land, and whatever layers a page lays on top."""

import html
import json
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import pydeck as pdk
import shapely
import streamlit as st

from trajad_core import coast
from trajad_core.dashboard.maps.served import Served
from trajad_core.map_frame import Frame

Layer = dict[str, Any]  # deck.gl's JSON form, in which a string starting "@@=" is an expression

SEA = "#e9f1f5"
LAND, SHORE = [222, 219, 208], [176, 172, 158]
ONLINE_STYLE = "https://basemaps.cartocdn.com/gl/positron-gl-style/style.json"
_SEA_STYLE = Served.json(
    {
        "version": 8,
        "sources": {},
        "layers": [{"id": "sea", "type": "background", "paint": {"background-color": SEA}}],
    }
)
# Every object that has a tooltip has these three fields. Streamlit escapes their values.
_TOOLTIP = {
    "html": "<b>{title}</b><br>{subtitle}<br>{detail}",
    "style": {
        "background": "#16262e",
        "color": "#fff",
        "borderRadius": "6px",
        "maxWidth": "340px",
        "fontSize": "13px",
    },
}


def layer(kind: str, id_: str, data: Served | None = None, **props: Any) -> Layer:
    """A deck.gl layer; `props` have deck.gl's own camelCase names."""
    return {"@@type": kind, "id": id_, **({"data": data.url(id_)} if data else {}), **props}


def show_map(
    frame: Frame,
    layers: Sequence[Layer],
    key: str,
    height: int = 520,
    *,
    look_at: Frame | None = None,
    width_hint: int = 900,
    legend: Mapping[str, str] | None = None,
    note: str = "",
    on_click: Callable[[dict[str, Any]], None] | None = None,
    online: bool = False,
) -> None:
    """Draw a map of `frame`, opened on `look_at` if given. A constant `key` keeps pan and zoom.

    Objects of layers with `pickable=True` show their `title`, `subtitle` and `detail` on hover, and
    `on_click` gets the one clicked. `legend` maps labels to CSS backgrounds.
    """
    clicks = st.session_state.setdefault(f"{key}_clicks", 0)

    def clicked() -> None:
        for objects in st.session_state[key]["selection"]["objects"].values():
            st.session_state[f"{key}_clicks"] += 1
            if on_click:
                on_click(objects[0])

    # Streamlit's own selection fades every other object and cannot be cleared from Python. It is
    # dropped when its layer goes, so a click gives the pickable layers new ids.
    drawn = [each | {"id": f"{each['id']}-{clicks}"} if each.get("pickable") else each for each in layers]
    view = (look_at.beside(frame) if look_at else frame).view(width_hint, height)
    spec = {
        "initialViewState": view,
        "views": [{"@@type": "MapView", "controller": {"dragRotate": False}}],
        "mapProvider": "carto",  # brings the zoom buttons; with a local style it calls nobody
        "mapStyle": ONLINE_STYLE if online else _SEA_STYLE.url("sea"),
        "layers": [{"pickable": False} | each for each in ([] if online else _land_layers(frame)) + drawn],
    }
    with st.container(key=f"mapframe_{key}", gap=None):
        deck = _Deck(spec)
        st.pydeck_chart(deck, height=height, key=key, on_select=clicked if on_click else "ignore", alt="Map")
        st.html(_legend(legend or {}, note, "" if online else coast.CREDIT))


class _Deck(pdk.Deck):
    """A deck from a finished description. pydeck's own serialiser turns plain strings into expressions."""

    def __init__(self, spec: dict[str, Any]) -> None:
        # Not pydeck's constructor: it searches for Jupyter each time, a third of a slider move's cost.
        self._spec, self._tooltip = spec, _TOOLTIP

    def to_json(self) -> str:
        return json.dumps(self._spec)


def _land_layers(frame: Frame) -> list[Layer]:
    with st.spinner("Preparing the coastline of this area, once"):
        land, shore = _land(frame)
    return [
        layer("SolidPolygonLayer", "land", land, getPolygon="@@=rings", getFillColor=LAND),
        layer(
            "PathLayer", "shore", shore, getPath="@@=path", getColor=SHORE, getWidth=0.8, widthUnits="pixels"
        ),
    ]


@lru_cache(maxsize=4)
def _land(frame: Frame) -> tuple[Served, Served]:
    """Fine land round the frame and the coarse world beyond it; and the shore of the fine part."""
    box = frame.coast_box
    fine, polygons = coast.land_in(*box), coast.all_land(*box)
    rings = [[_points(ring) for ring in shapely.get_rings(polygon)] for polygon in polygons]
    inner = (box[0] + 1e-4, box[1] + 1e-4, box[2] - 1e-4, box[3] - 1e-4)  # the cut edge is no shore
    shores = shapely.get_parts(shapely.clip_by_rect(shapely.get_rings(shapely.get_parts(fine)), *inner))
    return Served.json([{"rings": r} for r in rings if r]), Served.json(
        [{"path": _points(s)} for s in shores]
    )


def _points(line: shapely.Geometry) -> list[list[float]]:
    return shapely.get_coordinates(line).round(5).tolist()


def _legend(entries: Mapping[str, str], note: str, credit: str) -> str:
    keys = "".join(
        f'<span><i style="background:{background}"></i>{html.escape(label)}</span>'
        for label, background in entries.items()
    )
    note = f"<p>{html.escape(note)}</p>" if note else ""
    box = f'<div class="map-legend">{keys}{note}</div>' if keys or note else ""
    return f'{box}<div class="map-credit">{credit}</div>'
