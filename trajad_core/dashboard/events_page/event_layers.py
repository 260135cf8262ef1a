"""Events, and the learnt berths and anchorages, on a map."""

from datetime import timedelta
from typing import Any

import numpy as np
import polars as pl
import shapely
import streamlit as st

from trajad_core.ais.steps import silent_after_s
from trajad_core.dashboard.events_page.event_list import IS_ROUTINE, LABELS
from trajad_core.dashboard.hosting import HostedFile
from trajad_core.dashboard.maps.layers import (
    INK,
    Layer,
    css,
    css_dot,
    dot_layer,
    hosted_rows,
    polygon_layer,
    positions,
    ring_layer,
    rings_of,
)
from trajad_core.dashboard.maps.time_bar import overlaps
from trajad_core.dashboard.maps.track_layers import SHIP_LABEL, report_layers
from trajad_core.events.log import EventLog
from trajad_core.events.rules import RULES
from trajad_core.map_frame import Frame
from trajad_core.services.growing import events_of
from trajad_core.services.opened import Data, kept
from trajad_core.store.period import Period
from trajad_core.words import count_text

MOST_MARKERS = 5000
STAY_COLOUR = (122, 112, 60)
OTHER_SHIP_COLOUR = (107, 79, 160)
CONTEXT = timedelta(minutes=30)


def overlay(data: Data, period: Period | None) -> list[Layer]:
    """Layers that add the events, less the routine, to any map. A clicked marker has an `event_id`."""
    with st.spinner("Looking for events"):
        log = events_of(data)
    markers, legend = _markers_in(data, log, period)
    return [*stay_layers(data, log), marker_layer(markers) | {"legend": legend}]


def marker_layer(markers: HostedFile) -> Layer:
    return dot_layer("events", markers, radius_px=7, getLineWidth=1.5)


def markers_of(events: pl.DataFrame, frame: Frame) -> HostedFile:
    """Past MOST_MARKERS, the commonest kind gives way first."""
    shown = events.sort(pl.len().over("kind"), maintain_order=True).head(MOST_MARKERS).reverse()
    colours = {name: list(kind.colour) for name, kind in RULES.items()}
    return hosted_rows(
        shown.select(
            "event_id",
            positions(frame, shown),
            colour=pl.col("kind").replace_strict(colours),
            title=pl.format("{}: {}", pl.col("kind").replace(LABELS), SHIP_LABEL),
            subtitle=pl.col("start").dt.strftime("%d %b %Y %H:%M UTC"),
            detail="sentence",
        )
    )


@kept()
def _markers_in(data: Data, log: EventLog, period: Period | None) -> tuple[HostedFile, dict[str, str]]:
    events = log.rated.filter(overlaps(period), ~IS_ROUTINE)
    present = set(events["kind"].unique())
    legend = {kind.label: css_dot(kind.colour) for name, kind in RULES.items() if name in present}
    return markers_of(events, data.frame), legend


def stay_layers(data: Data, log: EventLog) -> list[Layer]:
    legend = {"Berth or anchorage": css(STAY_COLOUR, 0.45)}
    return [polygon_layer("stays", _stays(data, log), STAY_COLOUR, legend=legend)] if len(log.stays) else []


@kept()
def _stays(data: Data, log: EventLog) -> HostedFile:
    return HostedFile.json(
        [
            {
                "rings": rings_of(shapely.Polygon(stay["outline"]), data.frame)[0],
                "title": stay["kind"].capitalize(),
                "subtitle": "Learnt from this data",
                "detail": f"{count_text(stay['ships'], 'ship')} lay here, {stay['hours']:,.0f} hours in all.",
            }
            for stay in log.stays.iter_rows(named=True)
        ]
    )


def event_tracks(data: Data, event: dict[str, Any]) -> tuple[list[Layer], Frame]:
    """What the event's ships did during it and just around it, and the frame that shows this."""
    ships = [mmsi for mmsi in (event["mmsi"], event["other_mmsi"]) if mmsi]
    start, end, time = event["start"], event["end"], pl.col("time")
    reports = data.traffic.reports.select("mmsi", "track", "time", "lat", "lon")
    reports = reports.filter(pl.col("mmsi").is_in(ships), time.is_between(start - CONTEXT, end + CONTEXT))
    own = reports.filter(mmsi=event["mmsi"])
    parts: list[Any] = [
        (
            "other-ship",
            reports.filter(pl.col("mmsi") != event["mmsi"]),
            OTHER_SHIP_COLOUR,
            2,
            "The other ship",
        ),
        ("around", own, INK, 1.4, "Before and after"),
    ]
    if event["kind"] != "gap":
        parts.append(("during", own.filter(time.is_between(start, end)), INK, 3.5, "During it"))
    silent_s = silent_after_s(own["time"].dt.epoch("s").to_numpy())
    if event["kind"] == "gap":
        silent_s = min(silent_s, (end - start).total_seconds() - 1)
    lines = []
    for id_, part, colour, width_px, label in parts:
        lines += report_layers(id_, part, data.frame, colour, width_px, label, silent_s)
    lat, lon = (np.append(reports[axis], event[axis]) for axis in ("lat", "lon"))
    ring = ring_layer("chosen-event", data.frame, event["lat"], event["lon"])
    return [*lines, ring], Frame.around(lat, lon).widened(0.2, least_deg=0.01)
