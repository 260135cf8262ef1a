"""The Events page's map and panel: what has changed, the zones, and the log of one."""

from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from typing import Any

import polars as pl
import shapely
import streamlit as st

from trajad_core.dashboard import state
from trajad_core.dashboard.hosting import HostedFile
from trajad_core.dashboard.maps import layers
from trajad_core.dashboard.maps.basemap import FULL_HEIGHT, show_map
from trajad_core.dashboard.maps.layers import css
from trajad_core.dashboard.maps.overlays import stay_layers
from trajad_core.dashboard.maps.time_bar import time_bar_of
from trajad_core.dashboard.maps.track_layers import report_layers, traffic_layers
from trajad_core.dashboard.paged_table import TableColumn, TableRow, paged_table, ship_link, where_text
from trajad_core.events.log import EventLog
from trajad_core.map_frame import Frame
from trajad_core.services import watched_ships
from trajad_core.services.opened import Data, workspace
from trajad_core.services.waters import CALLS, CASES, CROSSINGS, ENTRIES, LOGGED_AS, SHIPS
from trajad_core.store.period import Period
from trajad_core.waters.symbols import MAGENTA
from trajad_core.waters.trends import DAYS_BEFORE, FEWEST_DAYS
from trajad_core.waters.zones import ROLES, Zone
from trajad_core.words import count_text, duration_text

CHOSEN = "waters"  # the zone's name, in the tab and its URL
STANDS_OUT = (194, 65, 12)
ZONE_COLUMNS = [
    TableColumn("name", "Zone", "minmax(0, 1fr)"),
    TableColumn("ships", "Ships", "3.2em"),
    TableColumn("cases", "Cases", "3.4em"),
    TableColumn("in_all", "Whole log", "5.6em"),
]


def choose_zone(name: str | None) -> None:
    state.hold(**{CHOSEN: name or ""})
    choose_visit(None)


def choose_visit(id_: str | None) -> None:
    st.session_state["chosen_visit"] = id_


def _usually(count: dict[str, Any]) -> str:
    if count["low"] is None:
        return ""
    return f"usually {count['low']:,}" + (f" to {count['high']:,}" if count["high"] > count["low"] else "")


def show_trends(
    counts: pl.DataFrame, latest: pl.DataFrame, whats: Sequence[str], days: Sequence[date], until: datetime
) -> None:
    """A bar for each day up to `until`, from the rows of one zone. `days` are those with reports."""
    last = until.date()
    shown = pl.date_range(max(days[0], last - timedelta(days=DAYS_BEFORE)), last, eager=True)
    before = sum(day in days for day in shown[:-1])
    hours = f" up to {until:%H:%M} UTC" if until.time() < time(23, 30) else ""
    against = f", against {'the same hours of ' * bool(hours)}{count_text(before, 'day')} before"
    if before < FEWEST_DAYS:
        against = f". It takes {FEWEST_DAYS} days before it to tell what is usual"
    charts = []
    for what in whats:
        its = dict.fromkeys(days, 0) | dict(counts.filter(what=what)["day", "count"].rows())
        nothing: dict[str, Any] = {
            "now": 0,
            "low": 0 if before >= FEWEST_DAYS else None,
            "high": 0,
            "stands_out": False,
        }
        count = next(iter(latest.filter(what=what).to_dicts()), nothing)
        most = max([1, *(its.get(day, 0) for day in shown)])
        bars = "".join(
            f'<i title="{day:%a %d %b}: {its[day]:,}" style="--share:{its[day] / most:.0%}"></i>'
            if day in its
            else f'<i title="{day:%a %d %b}: no reports" class="unheard"></i>'
            for day in shown
        )
        charts.append(
            f'<div class="trend{" stands-out" * count["stands_out"]}" id="trend-{what}">'
            f"<p><b>{count_text(count['now'], what[:-1])}</b> <span>{_usually(count)}</span></p>"
            f'<div class="bars">{bars}</div></div>'
        )
    st.html(
        f'<div class="trends"><header>{last:%a %d %b %Y}{hours}{against}.</header>{"".join(charts)}</div>'
    )


def zone_table(
    zones: Sequence[Zone], latest: pl.DataFrame, visited: pl.Series, day: date, listing: Any
) -> None:
    """Those whose day stands out come first, and then the busiest. `visited` has the zone of each visit."""
    counts: dict[str, dict[str, Any]] = {zone.name: {} for zone in zones}
    for count in latest.filter(pl.col("zone").is_in(list(counts))).iter_rows(named=True):
        counts[count["zone"]][count["what"]] = count
    by_name, in_all = {zone.name: zone for zone in zones}, dict(visited.value_counts().rows())
    rows = pl.DataFrame(
        [
            (
                *(name, name, *(its.get(what, {}).get("now", 0) for what in (SHIPS, CASES))),
                max((abs(count["change"]) for count in its.values() if count["stands_out"]), default=0.0),
                in_all.get(name, 0),
            )
            for name, its in counts.items()
        ],
        {"id": str, "name": str, "ships": int, "cases": int, "change": float, "in_all": int},
        orient="row",
    ).sort("change", "cases", "ships", "in_all", descending=True, maintain_order=True)

    def describe(row: dict[str, Any], _: bool) -> TableRow:
        zone, its = by_name[row["name"]], counts[row["name"]]
        told = [x for what, x in its.items() if x["stands_out"] or what == LOGGED_AS.get(zone.role, ENTRIES)]
        figures = [", ".join(filter(None, (count_text(x["now"], x["what"][:-1]), _usually(x)))) for x in told]
        changes = sorted({"more" if x["change"] > 0 else "fewer" for x in told if x["stands_out"]})
        return TableRow(
            [zone.name, f"{row['ships']:,}", f"{row['cases']:,}", f"{row['in_all']:,}"],
            f"{ROLES[zone.role]}: {'; '.join(figures) or 'no ship has come'}.",
            [f"{change} than usual" for change in changes],
            css(STANDS_OUT) if changes else "",
        )

    empty = "No zones yet. Add a chart, cables or ports under Zones, and each gets its log here."
    caption = f"Ships and cases on {day:%d %b}. Choose a zone for its log."
    paged_table(
        "zone_table",
        rows,
        ZONE_COLUMNS,
        describe,
        chosen=None,
        on_choice=choose_zone,
        listing=listing,
        caption=caption,
        empty=empty,
    )


def log_table(zone: Zone, log: pl.DataFrame, listing: Any) -> None:
    """`log` holds the zone's visits, with an `id`."""
    what = LOGGED_AS.get(zone.role, ENTRIES)
    came, left = ("Arrived", "Departed") if what == CALLS else ("Entered", "Left")
    columns = [
        TableColumn("name", "Ship", "minmax(0, 1fr)"),
        TableColumn("time", "Crossed (UTC)" if what == CROSSINGS else f"{came} (UTC)", "7em"),
        TableColumn("sog", "Speed", "4.5em") if what == CROSSINGS else TableColumn("until", left, "7em"),
    ]

    watched = watched_ships.watched(st.session_state["open"]["data"])

    def describe(visit: dict[str, Any], is_chosen: bool) -> TableRow:
        speed = "" if visit["sog"] is None else f"{visit['sog']:.1f} kn"
        since, until = (f"{visit[end]:%d %b %H:%M}" for end in ("time", "until"))
        about = [visit["ship_type"], visit["flag"]]
        if visit["minutes"] >= 1 and visit["seen_entering"] and visit["seen_leaving"]:
            about.append(f"{duration_text(60 * visit['minutes'])} there")
        if visit["stopped_min"] >= 1:
            about.append(f"{duration_text(60 * visit['stopped_min'])} stopped")
        if what == CROSSINGS and visit["course_deg"] is not None:
            about.append(f"course {round(visit['course_deg']) % 360:03d}°")
        if visit["silent"]:
            about.append(f"an estimate, as it was not heard for {duration_text(60 * visit['silent_min'])}")
        about += [f"first heard inside at {since}"] * (not visit["seen_entering"])
        about += [f"last heard inside at {until}"] * (not visit["seen_leaving"])
        last = speed if what == CROSSINGS else until if visit["seen_leaving"] else ""
        detail = ", ".join(filter(None, about))
        return TableRow(
            [ship_link(visit["name"], visit["mmsi"]), since * visit["seen_entering"], last],
            detail[:1].upper() + detail[1:],
            ["silent"] * visit["silent"] + watched_ships.badges(watched.get(visit["mmsi"])),
            css(MAGENTA),
            [f"MMSI {visit['mmsi']}, {where_text(visit['lat'], visit['lon'])}"] if is_chosen else [],
        )

    paged_table(
        "log_table",
        log.reverse().with_columns(pl.col("name").fill_null(pl.col("mmsi"))),
        columns,
        describe,
        chosen=st.session_state.get("chosen_visit"),
        on_choice=choose_visit,
        listing=listing,
        caption="Choose a row to see its track.",
        empty=f"No {what} in this period.",
    )


# The Events page's map: the chart over the traffic, the chosen zone, and a visit to it.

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
