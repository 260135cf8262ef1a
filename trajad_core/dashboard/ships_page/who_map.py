"""The map on which a spot is chosen, and which shows who was there."""

from collections.abc import Callable

import numpy as np
import polars as pl
import shapely
import streamlit as st

from trajad_core import geo
from trajad_core.dashboard.hosting import HostedFile
from trajad_core.dashboard.maps import layers
from trajad_core.dashboard.maps.basemap import FULL_HEIGHT, show_map
from trajad_core.dashboard.maps.time_bar import time_bar_of
from trajad_core.dashboard.maps.track_layers import SHIP_LABEL, report_layers, traffic_layers
from trajad_core.dashboard.ships_page.who_view import (
    AROUND_CLOSEST,
    HEARD,
    SILENT,
    PlaceAndTime,
    ShipsFound,
    answer,
)
from trajad_core.map_frame import Frame
from trajad_core.services.opened import Data

PLACE = (107, 79, 160)
MOST_DRAWN = 300  # ships


def spot_map(data: Data, question: PlaceAndTime | None, on_spot: Callable[[float, float], None]) -> None:
    """The open data, and the answer to the question if there is one."""
    time_bar = time_bar_of(data)
    drawn, look_at, chosen = traffic_layers(data, 0.4, time_bar.period if time_bar else None), None, None
    note = "Click a spot to see who was there." if time_bar else ""
    if question:
        found, area = answer(data, question), _area_of(question)
        time_bar, look_at = found.time_bar, Frame(*area.bounds).widened(0.5, least_deg=0.02)
        rings = HostedFile.json([{"rings": rings} for rings in layers.rings_of(area, data.frame)])
        drawn.append(
            layers.polygon_layer("place", rings, PLACE, legend={"The place": layers.css(PLACE, 0.3)})
        )
        drawn += _approach_layers(data.frame, found)
        note = f"The map shows the nearest {MOST_DRAWN}." * (len(found.table) > MOST_DRAWN)
        if len(ships := found.table.filter(mmsi=st.session_state.get("who_ship") or "")):
            chosen = ships.row(0, named=True)
            drawn += report_layers(
                "chosen", _near_closest(found.reports, ships), data.frame, layers.INK, 3, "Chosen"
            )
            drawn.append(layers.ring_layer("chosen-place", data.frame, chosen["lat"], chosen["lon"]))
    show_map(
        data.frame,
        drawn,
        "spot_map",
        FULL_HEIGHT,
        look_at=look_at,
        note=note,
        on_spot=on_spot if time_bar else None,
        time_bar=time_bar,
        highlighted=[chosen["mmsi"]] if chosen else [],
        replay_from=chosen["time"] - AROUND_CLOSEST if chosen else None,
    )


def _area_of(question: PlaceAndTime) -> shapely.Geometry:
    """The place with its distance round it, as one piece even across 180°."""
    shape = question.zone.area if question.zone else shapely.Point(question.spot[::-1])  # type: ignore[index]
    lon, lat = shapely.get_coordinates(shape).T
    frame = Frame.around(lat, lon)
    nm_per_deg = geo.NM_PER_DEGREE * np.array([max(np.cos(np.radians(lat.mean())), 0.01), 1])
    flat = shapely.transform(
        shape, lambda at: np.column_stack([frame.unwrap(at[:, 0]), at[:, 1]]) * nm_per_deg
    )
    return shapely.transform(
        flat.buffer(question.within_nm), lambda at: np.clip(at / nm_per_deg, (-720, -85), (720, 85))
    )


def _approach_layers(frame: Frame, found: ShipsFound) -> list[layers.Layer]:
    ships = found.table.head(MOST_DRAWN)
    dots = ships.select(
        layers.positions(frame, ships),
        colour=pl.when("silent").then(list(SILENT)).otherwise(list(HEARD)),
        title=SHIP_LABEL,
        subtitle=pl.col("time").dt.strftime("Closest at %d %b %Y %H:%M UTC"),
    )
    legend = {"Closest approach": layers.css_dot(HEARD)}
    legend |= {"Estimated": layers.css_dot(SILENT)} if ships["silent"].any() else {}
    return [
        *report_layers("paths", _near_closest(found.reports, ships), frame, HEARD, 1.3, "Their paths"),
        layers.dot_layer("closest", layers.hosted_rows(dots), radius_px=4.5, legend=legend),
    ]


def _near_closest(reports: pl.DataFrame, ships: pl.DataFrame) -> pl.DataFrame:
    """Each ship's reports round its closest approach, and the one beyond on either side."""
    own = reports.select(pl.col("mmsi").cast(pl.String), "track", "time", "lat", "lon")
    own = own.join(ships.select("mmsi", closest="time"), "mmsi", maintain_order="left")
    after, before = (
        pl.col("time").shift(way).over("mmsi", "track").fill_null(pl.col("time")) for way in (-1, 1)
    )
    return own.filter(
        after >= pl.col("closest") - AROUND_CLOSEST, before <= pl.col("closest") + AROUND_CLOSEST
    )
