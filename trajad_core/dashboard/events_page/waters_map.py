"""The Events page's map: the chart over the traffic, the chosen zone, and a visit to it."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

import shapely

from trajad_core.dashboard.events_page.zone_list import choose_zone
from trajad_core.dashboard.hosting import HostedFile
from trajad_core.dashboard.map_page.event_layers import stay_layers
from trajad_core.dashboard.maps import layers
from trajad_core.dashboard.maps.basemap import FULL_HEIGHT, show_map
from trajad_core.dashboard.maps.time_bar import time_bar_of
from trajad_core.dashboard.maps.track_layers import report_layers, traffic_layers
from trajad_core.events.log import EventLog
from trajad_core.map_frame import Frame
from trajad_core.services.opened import Data, workspace
from trajad_core.store.period import Period
from trajad_core.waters.symbols import MAGENTA
from trajad_core.waters.zones import Zone

CONTEXT = timedelta(minutes=30)


def waters_map(data: Data, events: EventLog, pieces: Sequence[Zone], visit: dict[str, Any] | None) -> None:
    """`pieces` are the zones of the chosen name."""
    time_bar, look_at = time_bar_of(data), None
    drawn = [*traffic_layers(data, 0.4, time_bar.period if time_bar else None), *stay_layers(data, events)]
    if pieces:
        rings = [{"rings": rings} for zone in pieces for rings in layers.rings_of(zone.area, data.frame)]
        look = {"pickable": False, "lineWidthMinPixels": 2}
        drawn.append(layers.polygon_layer("chosen-zone", HostedFile.json(rings), MAGENTA, **look))
        lon, lat = shapely.get_coordinates([zone.area for zone in pieces]).T
        look_at = Frame.around(lat, lon).widened(0.4, least_deg=0.05)
    if visit:
        period = Period(visit["time"] - CONTEXT, visit["until"] + CONTEXT)
        with workspace().using(data.id) as store:
            reports = store.open(period, [visit["mmsi"]]).reports.filter(period.holds())
        drawn += report_layers("visit", reports, data.frame, layers.INK, 2.5, "The chosen ship")
        drawn.append(layers.ring_layer("visit-place", data.frame, visit["lat"], visit["lon"]))
    show_map(
        data.frame,
        drawn,
        "waters_map",
        FULL_HEIGHT,
        look_at=look_at,
        on_click=lambda clicked: choose_zone(clicked["zone"]) if clicked.get("zone") else None,
        time_bar=time_bar,
        highlighted=[visit["mmsi"]] if visit else [],
        replay_from=visit["time"] - CONTEXT if visit else None,
    )
