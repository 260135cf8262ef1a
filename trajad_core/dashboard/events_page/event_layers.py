"""Events, zones, and the learnt berths and anchorages on a map."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

import numpy as np
import polars as pl
import shapely

from trajad_core.dashboard.events_page.event_state import current_events, current_zones
from trajad_core.dashboard.maps.basemap import Layer, layer
from trajad_core.dashboard.maps.served import Served
from trajad_core.dashboard.maps.track_layers import line_layer, served_rows
from trajad_core.events.finding import EventLog
from trajad_core.events.kinds import KINDS
from trajad_core.events.zones import Zone
from trajad_core.map_frame import Frame
from trajad_core.services.opened import Data, kept

MOST_MARKERS = 5000
STAY_COLOUR = (122, 112, 60)
TRACK_COLOURS = [(22, 38, 46), (194, 65, 12), (107, 79, 160)]
CONTEXT = timedelta(minutes=30)
MOST_TRACK_FIXES = 4000
LABELS = {name: kind.label for name, kind in KINDS.items()}


def css(colour: Sequence[int], alpha: float = 1) -> str:
    return f"rgb({colour[0]} {colour[1]} {colour[2]} / {alpha})"


def overlay(data: Data) -> tuple[list[Layer], dict[str, str]]:
    """Layers and legend that add the events to any map. A clicked marker has an `event_id`."""
    log = current_events(data)
    layers = [*area_layers(data, log), marker_layer(_all_markers(data, log))]
    return layers, area_legend(log) | marker_legend(log.table)


def marker_layer(markers: Served) -> Layer:
    dots = {"getPosition": "@@=at", "getFillColor": "@@=colour", "getRadius": 7, "radiusUnits": "pixels"}
    rim = {"stroked": True, "getLineColor": [255, 255, 255], "getLineWidth": 1.5, "lineWidthUnits": "pixels"}
    return layer("ScatterplotLayer", "events", markers, pickable=True, **dots, **rim)


def markers_of(events: pl.DataFrame, frame: Frame) -> Served:
    """Past MOST_MARKERS, the commonest kind gives way first."""
    shown = events.sort(pl.len().over("kind"), maintain_order=True).head(MOST_MARKERS).reverse()
    colours = {name: list(kind.colour) for name, kind in KINDS.items()}
    ship = pl.coalesce(pl.format("{} ({})", "name", "mmsi"), "mmsi")
    return served_rows(
        shown.select(
            "event_id",
            at=pl.Series(np.column_stack([frame.unwrap(shown["lon"].to_numpy()), shown["lat"]]).round(5)),
            colour=pl.col("kind").replace_strict(colours),
            title=pl.format("{}: {}", pl.col("kind").replace(LABELS), ship),
            subtitle=pl.col("start").dt.strftime("%d %b %Y %H:%M UTC"),
            detail="sentence",
        )
    )


@kept()
def _all_markers(data: Data, log: EventLog) -> Served:
    return markers_of(log.table, data.frame)


def marker_legend(events: pl.DataFrame) -> dict[str, str]:
    present = set(events["kind"].unique())
    return {kind.label: css(kind.colour) for name, kind in KINDS.items() if name in present}


def area_layers(data: Data, log: EventLog) -> list[Layer]:
    def polygons(id_: str, served: Served, colour: Sequence[int]) -> Layer:
        style = {"getFillColor": [*colour, 50], "getLineColor": [*colour, 200], "lineWidthMinPixels": 1}
        return layer("PolygonLayer", id_, served, getPolygon="@@=rings", pickable=True, **style)

    return [
        polygons("stays", _stays(data, log), STAY_COLOUR),
        polygons("zones", _zones(data, current_zones()), KINDS["zone"].colour),
    ]


def area_legend(log: EventLog) -> dict[str, str]:
    stays = {"Berth or anchorage": css(STAY_COLOUR, 0.45)} if len(log.stays) else {}
    return stays | ({"Your zones": css(KINDS["zone"].colour, 0.3)} if current_zones() else {})


def _ring(points: np.ndarray, frame: Frame) -> list[list[float]]:
    turns_deg = frame.unwrap(points[:1, 0])[0] - points[0, 0]
    return (points + np.array([turns_deg, 0])).round(5).tolist()


@kept()
def _stays(data: Data, log: EventLog) -> Served:
    return Served.json(
        [
            {
                "rings": [_ring(np.array(stay["outline"]), data.frame)],
                "title": stay["kind"].capitalize(),
                "subtitle": "Learnt from this data",
                "detail": f"{stay['ships']:,} ships lay here for {stay['hours']:,.0f} hours in all.",
            }
            for stay in log.stays.iter_rows(named=True)
        ]
    )


@kept()
def _zones(data: Data, zones: tuple[Zone, ...]) -> Served:
    return Served.json(
        [
            {
                "rings": [
                    _ring(shapely.get_coordinates(ring), data.frame) for ring in shapely.get_rings(polygon)
                ],
                "title": zone.name,
                "subtitle": "Your zone",
                "detail": "Every entry is an event." if zone.report_entry else "Slowing here is an event.",
            }
            for zone in zones
            for polygon in shapely.get_parts(zone.area.simplify(2e-5))
        ]
    )


def event_tracks(data: Data, event: dict[str, Any]) -> tuple[list[Layer], Frame]:
    """What the event's ships did during it and just around it, and the frame that shows this."""
    ships = [mmsi for mmsi in (event["mmsi"], event["other_mmsi"]) if mmsi]
    around = pl.col("time").is_between(event["start"] - CONTEXT, event["end"] + CONTEXT)
    reports = data.traffic.reports.select("mmsi", "track", "time", "lat", "lon")
    reports = reports.filter(pl.col("mmsi").is_in(ships), around)
    lines = []
    for n, track in enumerate(reports.partition_by("mmsi", "track")):
        colour = TRACK_COLOURS[n % len(TRACK_COLOURS)]
        during = track.filter(pl.col("time").is_between(event["start"], event["end"]))
        if event["kind"] == "gap":  # nobody knows its way through the silence
            parts = [(track.filter(pl.col("time") <= event["start"]), 2.5), (during, 0.8)]
            parts.append((track.filter(pl.col("time") >= event["end"]), 2.5))
        else:
            parts = [(track, 1.3), (during, 3.5)]
        for part, width in parts:
            part = part.gather_every(1 + len(part) // MOST_TRACK_FIXES)
            path = np.column_stack([data.frame.unwrap(part["lon"].to_numpy()), part["lat"]])
            lines.append({"path": path.round(5).ravel().tolist(), "colour": colour, "width": width})
    lat, lon = (np.append(reports[axis], event[axis]) for axis in ("lat", "lon"))
    ring = {
        "getPosition": "@@=at",
        "getRadius": 13,
        "radiusUnits": "pixels",
        "filled": False,
        "stroked": True,
    }
    at = Served.json([{"at": [float(data.frame.unwrap(np.array(event["lon"]))), event["lat"]]}])
    return [
        line_layer("event-tracks", Served.json(lines), "@@=colour", "@@=width"),
        layer(
            "ScatterplotLayer",
            "chosen-event",
            at,
            getLineColor=TRACK_COLOURS[0],
            lineWidthMinPixels=2,
            **ring,
        ),
    ], Frame.around(lat, lon).widened(0.2, least_deg=0.01)
