"""Who was here? A spot or a zone, a distance and a period, and the ships that came that near."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import numpy as np
import polars as pl
import shapely
import streamlit as st

from trajad_core import geo
from trajad_core.dashboard import actions, state
from trajad_core.dashboard.hosting import HostedFile
from trajad_core.dashboard.maps import layers
from trajad_core.dashboard.maps.basemap import FULL_HEIGHT, show_map
from trajad_core.dashboard.maps.time_bar import TimeBar, time_bar_of
from trajad_core.dashboard.maps.track_layers import SHIP_LABEL, report_layers, traffic_layers
from trajad_core.dashboard.paged_table import TableColumn, TableRow, paged_table, ship_link
from trajad_core.dashboard.text import explained, plain
from trajad_core.map_frame import Frame
from trajad_core.services import watched_ships
from trajad_core.services.findings import event_log
from trajad_core.services.growing import catch_up
from trajad_core.services.opened import Data, kept, workspace
from trajad_core.services.who import position_of, who, with_doubt
from trajad_core.services.zones import zones_of
from trajad_core.store.period import Period
from trajad_core.store.who import FARTHEST_NM
from trajad_core.towns import place_texts
from trajad_core.waters.zones import Zone
from trajad_core.words import count_text, distance_text, duration_text, position_text, time_span

COLUMNS = [
    TableColumn("name", "Ship", "minmax(0, 1fr)"),
    TableColumn("closest_nm", "Closest", "4.6em"),
    TableColumn("time", "At (UTC)", "6.2em"),
    TableColumn("sog", "Speed", "4em"),
]
HEARD, SILENT = (31, 90, 133), (194, 65, 12)
FALSE_POSITIONS = ("interference", "bad_position", "jump")
AROUND_CLOSEST = timedelta(minutes=10)
USUAL_WITHIN_NM = 0.5
MOST_REPLAYED = 500_000  # reports


@dataclass(frozen=True)
class PlaceAndTime:
    spot: tuple[float, float] | None
    zone: Zone | None
    within_nm: float
    period: Period


@dataclass(frozen=True, eq=False)
class ShipsFound:
    table: pl.DataFrame  # see `who`
    reports: pl.DataFrame  # theirs, in and round the period
    time_bar: TimeBar


def choose_position(text: str) -> None:
    state.hold(position=text.strip(), zone="")


def ask(all_time: TimeBar) -> PlaceAndTime | None:
    def zone_chosen(name: str | None) -> None:
        state.hold(zone=name or "", position="", within_nm="0")

    zones = list(dict.fromkeys(zone.name for zone in _zones()))
    position, zone = state.held("position"), _whole_zone(state.held("zone"))
    within_nm = _within_nm(state.held("within_nm"))
    if position and not within_nm:
        within_nm = USUAL_WITHIN_NM  # nobody passes through a point
    with st.container(horizontal=True, gap="xsmall", wrap=False):
        st.text_input(
            "Position",
            position,
            placeholder="Click the map, or type",
            **actions.on_edit("who_position", position, choose_position),
        )
        st.number_input(
            "Within (nm)",
            *(0.0, float(FARTHEST_NM), within_nm, 0.1),
            format="%g",
            width=140,
            **actions.on_edit("who_within_nm", within_nm, lambda nm: state.hold(within_nm=str(nm))),
        )
    st.selectbox(
        "Zone",
        zones,
        zones.index(zone.name) if zone else None,
        placeholder="Or choose a zone" if zones else "Zones added on the Events page can be chosen here",
        disabled=not zones,
        label_visibility="collapsed",
        **actions.on_edit("who_zone", zone and zone.name, zone_chosen),
    )
    with explained():
        if position or zone:
            spot = None if zone else position_of(position)
            return PlaceAndTime(spot, zone, within_nm, all_time.period or all_time.whole)
    return None


def _within_nm(text: str) -> float:
    with suppress(ValueError):  # there is none, or a link's is mistyped
        if 0 <= float(text) <= FARTHEST_NM:
            return float(text)
    return USUAL_WITHIN_NM


def _zones() -> list[Zone]:
    return [zone for zone in zones_of(st.session_state["open"]["data"]) if not zone.is_only_drawn]


def _whole_zone(name: str) -> Zone | None:
    """Several features may share a name, as the pieces of a cable do."""
    areas = [zone.area for zone in _zones() if zone.name == name]
    return Zone(name, shapely.union_all(areas)) if areas else None


@kept(2)
def answer(data: Data, question: PlaceAndTime) -> ShipsFound:
    period = question.period
    found = who(data.id, question.spot, question.within_nm, question.zone, period.start, period.end)
    reports = data.traffic.reports.clear()
    if len(found):
        # Far enough out to reach the ends of the silences that cross the place.
        margin = AROUND_CLOSEST + timedelta(minutes=found["silent_min"].fill_null(0).to_numpy().max())
        with workspace().using(data.id) as store:
            reports = store.open(period.widened(margin), found["mmsi"].to_list(), MOST_REPLAYED).reports
    all_time = time_bar_of(data)
    assert all_time, "`who` refuses data without times"
    time_bar = TimeBar(all_time.name, reports, data.frame, data.traffic.summary.sparse, all_time.whole)
    catch_up(data.id, data)
    spells = event_log(data.id).table.filter(pl.col("kind").is_in(FALSE_POSITIONS))
    return ShipsFound(with_doubt(found, spells), reports, time_bar)


def show_summary(question: PlaceAndTime, found: pl.DataFrame) -> None:
    if question.spot:
        place = f"within {distance_text(question.within_nm)} of the spot {place_texts(*question.spot)[0]}"
    else:
        place = (
            f"within {distance_text(question.within_nm)} of the zone" if question.within_nm else "in the zone"
        )
    doubts = (
        f" Of these, {count:,} {'was' if count == 1 else 'were'} silent."
        if (count := found["silent"].sum())
        else ""
    )
    if count := found["in_doubt"].sum():
        doubts += f" {count:,} had bad positions then."
    span = time_span(question.period.start, question.period.end)
    st.markdown(
        f":small[**{count_text(len(found), 'ship')}** {plain(place)}, from {span}.{doubts} "
        ":gray[Set the times under the map.]]"
    )


def choose(mmsi: str | None) -> None:
    st.session_state["who_ship"] = mmsi


def who_table(question: PlaceAndTime, found: pl.DataFrame) -> None:
    watched = watched_ships.watched(st.session_state["open"]["data"])

    def describe(ship: dict[str, Any], _: bool) -> TableRow:
        about = ", ".join(filter(None, [ship["name"] and ship["mmsi"], ship["ship_type"], ship["flag"]]))
        if ship["silent"]:
            about = f"Not heard for {duration_text(60 * ship['silent_min'])}, so these are estimates. {about}"
        if ship["in_doubt"]:
            about = f"Its position was false or missing about then, so it may not have been here. {about}"
        closest = "inside" if question.zone and not ship["closest_nm"] else distance_text(ship["closest_nm"])
        speed = "" if ship["sog"] is None else f"{ship['sog']:.1f} kn"
        return TableRow(
            [ship_link(ship["name"], ship["mmsi"]), closest, f"{ship['time']:%d %b %H:%M}", speed],
            about,
            ["bad position"] * ship["in_doubt"]
            + ["silent"] * ship["silent"]
            + watched_ships.badges(watched.get(ship["mmsi"])),
            layers.css(SILENT if ship["silent"] else HEARD),
            [f"{position_text(ship['lat'], ship['lon'])}, {ship['time']:%d %b %Y %H:%M:%S} UTC"],
        )

    paged_table(
        "who_table",
        found.with_columns(id="mmsi"),
        COLUMNS,
        describe,
        chosen=st.session_state.get("who_ship"),
        on_choice=choose,
        listing=question,
        caption="Paths between reports count.",
        empty="No ship came that near. Widen the distance or the period.",
    )


# The map on which a spot is chosen, and which shows who was there.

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
