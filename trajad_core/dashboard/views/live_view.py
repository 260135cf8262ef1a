"""A feed in the dashboard: starting it on the Data page, and following it on the Map."""

from datetime import UTC, datetime, timedelta
from html import escape
from urllib.parse import urlencode

import numpy as np
import polars as pl
import streamlit as st

from trajad_core import geo
from trajad_core.ais.areas import PRESETS, named_area
from trajad_core.dashboard import ASSETS, actions, state
from trajad_core.dashboard.maps import layers
from trajad_core.dashboard.maps.basemap import FULL_HEIGHT, map_and_side_panel, show_map
from trajad_core.dashboard.maps.overlays import outline_layers
from trajad_core.dashboard.shell import drawing
from trajad_core.dashboard.sign_in import is_administrator
from trajad_core.dashboard.text import explained, plain
from trajad_core.errors import TrajadError
from trajad_core.map_frame import Frame
from trajad_core.services import watched_ships
from trajad_core.services.models import model_id_of
from trajad_core.services.opened import workspace
from trajad_core.services.reviewing import ledger_cases
from trajad_core.services.watch import alerts, replay, watching
from trajad_core.services.watch.alerts import Messenger
from trajad_core.services.watch.feed import SILENT_AFTER_S
from trajad_core.services.watch.health import Health, health_of
from trajad_core.services.watch.receivers import AISSTREAM
from trajad_core.units import MOVING_KN
from trajad_core.words import count_text, duration_text, ship_label

RENEW_S = 3
HEARD_WITHIN = timedelta(minutes=15)
COURSE_LINE_H = 0.1  # six minutes ahead, as on a radar
MOST_CASES = 30
MOST_WATCHED = 8
SHIP, CASE, WATCHED = (30, 100, 140), (194, 65, 12), (255, 196, 0)
NOW, SCORES = "Live", "Scored tracks"


def show_if_live() -> bool:
    """Draws the live view, or only the switch to it. Returns whether it has taken the page."""
    if not (dataset_id := st.session_state["open"]["data"]):
        return False
    feed = watching.feed_of(dataset_id)
    if not watching.is_live(dataset_id):
        if feed and feed.failure:
            st.container(key="feed_ended").error(f"The feed has stopped. {plain(feed.failure)}")
        elif st.session_state.get("shown_live") == dataset_id:
            st.container(key="feed_ended").info("The feed has ended. The map shows what it stored.")
        return False
    st.session_state["shown_live"] = dataset_id
    with st.container(horizontal=True, vertical_alignment="center"):
        view = st.segmented_control(
            "View", (NOW, SCORES), default=NOW, required=True, key="live_view", label_visibility="collapsed"
        )
        st.space("stretch")
        can_stop = feed and feed.is_running and is_administrator()
        if feed and can_stop and actions.button("Stop the feed", "stop_feed", icon=":material/stop:"):
            feed.watch.stop.set()
    if view == NOW:
        st.html(ASSETS / "live.css")
        _live_view(dataset_id, _in_heading(dataset_id))
    return view == NOW


@st.fragment(run_every=RENEW_S)
@drawing()
def _live_view(dataset_id: str, in_heading: object) -> None:
    if not watching.is_live(dataset_id) or in_heading != _in_heading(dataset_id):
        st.rerun()
    with workspace().using(dataset_id) as store:
        ships = store.latest_positions(HEARD_WITHIN)
    in_view = pl.col("set_aside").is_null() | (pl.col("withdrawn").is_not_null() & pl.col("is_new"))
    news = (
        ledger_cases(dataset_id)
        .filter("was_alerted", in_view)
        .sort("start", descending=True)
        .head(MOST_CASES)
    )
    watched = _watched_among(ships, dataset_id)
    health = health_of(dataset_id)
    notices = [*alerts.undelivered(dataset_id).values(), *(health.notices if health else ())]

    map_panel, side_panel = map_and_side_panel()
    with map_panel:
        if ships.is_empty():
            st.info("No ship has been heard yet.")
        else:
            frame = _steady_frame(dataset_id, ships)
            standing = news.filter(pl.col("withdrawn").is_null())
            drawn = [
                *outline_layers(standing, frame),
                *_ship_layers(ships, frame),
                _case_layer(standing, frame),
            ]
            drawn += _watched_layers(watched, frame)
            show_map(frame, drawn, "live_map", FULL_HEIGHT)
    with side_panel:
        st.html(
            _health_html(health, len(ships))
            + "".join(f"<p class='feed-notice'>{escape(notice)}</p>" for notice in notices)
            + _watched_html(watched)
            + _cases_html(dataset_id, news)
        )


def _in_heading(dataset_id: str) -> object:
    """What the page's heading shows, which only a run of the whole page renews."""
    return model_id_of(dataset_id), len(workspace().dataset(dataset_id).days)


def _steady_frame(dataset_id: str, ships: pl.DataFrame) -> Frame:
    """It changes only when it has lost a third of the ships, as a change moves the map."""
    lat, lon, key = ships["lat"].to_numpy(), ships["lon"].to_numpy(), f"live_frame/{dataset_id}"
    if frame := st.session_state.get(key):
        east = frame.unwrap(lon)
        inside = (lat >= frame.south) & (lat <= frame.north) & (east >= frame.west) & (east <= frame.east)
        if inside.mean() > 2 / 3:
            return frame
    st.session_state[key] = Frame.around(lat, lon, trim=0.01).widened(0.1, least_deg=0.03)
    return st.session_state[key]


def _ship_layers(ships: pl.DataFrame, frame: Frame) -> list[layers.Layer]:
    name = pl.col("name").cast(pl.String) if "name" in ships.columns else pl.lit(None, pl.String)
    mmsi = pl.col("mmsi").cast(pl.String)
    dots = ships.select(
        layers.positions(frame, ships),
        title=pl.coalesce(pl.format("{} ({})", name, mmsi), mmsi),
        subtitle=pl.col("time").dt.strftime("Heard at %H:%M:%S UTC"),
        detail=pl.format("{} kn", pl.col("sog").cast(pl.Float64).round(1)),
    )
    moving = ships.drop_nulls(["sog", "cog"]).filter(pl.col("sog") > MOVING_KN)
    lat, lon = moving["lat"].to_numpy(), frame.unwrap(moving["lon"].to_numpy())
    course = np.radians(moving["cog"].to_numpy())
    miles = moving["sog"].to_numpy() * COURSE_LINE_H
    to_lat, to_lon = geo.moved(lat, lon, miles * np.sin(course), miles * np.cos(course))
    lines = pl.DataFrame({"path": np.column_stack([lon, lat, frame.unwrap(to_lon), to_lat]).round(5)})
    legend = {"Way in the next six minutes": layers.css_line(SHIP)}
    return [
        layers.line_layer("courses", layers.hosted_rows(lines), SHIP, 1, legend=legend),
        layers.dot_layer("ships", layers.hosted_rows(dots), SHIP, 4, legend={"Ship": layers.css_dot(SHIP)}),
    ]


def _watched_among(ships: pl.DataFrame, dataset_id: str) -> pl.DataFrame:
    """Their `mmsi, name, lat, lon`, the `lists` that they are on, and `why`."""
    watched = watched_ships.watched(dataset_id)
    texts = {x: pl.col(x).cast(pl.String) if x in ships.columns else None for x in ("mmsi", "name", "imo")}
    ships = ships.select("lat", "lon", **texts).cast(dict.fromkeys(texts, pl.String))
    ids = (pl.col("mmsi"), "IMO " + pl.col("imo"))
    ships = ships.with_columns(
        id=pl.coalesce(pl.when(x.is_in(list(watched))).then(x) for x in ids)
    ).drop_nulls("id")
    entries = [watched[id_] for id_ in ships["id"]]
    return ships.with_columns(
        lists=pl.Series([", ".join(watched_ships.badges(its)) for its in entries], dtype=pl.String),
        why=pl.Series(map(watched_ships.why_watched, entries), dtype=pl.String),
    ).sort("name", "mmsi")


def _watched_layers(ships: pl.DataFrame, frame: Frame) -> list[layers.Layer]:
    if ships.is_empty():
        return []
    dots = layers.hosted_rows(
        ships.select(layers.positions(frame, ships), title=pl.coalesce("name", "mmsi"), detail="why")
    )
    legend = {"Watched ship": layers.css_dot(WATCHED)}
    text = {"getPosition": "@@=at", "getText": "@@=title", "getSize": 13, "characterSet": "auto"}
    look = {"getPixelOffset": [0, -20], "fontFamily": "sans-serif", "fontWeight": 600, "background": True}
    return [
        layers.dot_layer("watched", dots, WATCHED, 8, getLineColor=layers.INK, getLineWidth=2, legend=legend),
        layers.layer("TextLayer", "watched-names", dots, **text, **look, getBackgroundColor=[255, 241, 184]),
    ]


def _watched_html(ships: pl.DataFrame) -> str:
    items = [
        f"<li><a href='{escape('ships?' + urlencode({'ship': mmsi}))}' target='_self'>"
        f"<bdi>{escape(ship_label(name, mmsi))}</bdi></a>{_lists_html(lists)}</li>"
        for mmsi, name, lists in ships["mmsi", "name", "lists"].head(MOST_WATCHED).rows()
    ]
    heading = f"<p class='feed-heading'>{count_text(len(ships), 'watched ship')} here now</p>"
    return f"{heading}<ul class='feed-watched'>{''.join(items)}</ul>" if items else ""


def _lists_html(lists: str | None) -> str:
    return f"<mark class='feed-lists'><bdi>{escape(lists)}</bdi></mark>" if lists else ""


def _case_layer(cases: pl.DataFrame, frame: Frame) -> layers.Layer:
    dots = cases.select(layers.positions(frame, cases), title=pl.coalesce("name", "mmsi"), detail="sentence")
    return layers.dot_layer(
        "cases", layers.hosted_rows(dots), CASE, 7, legend={"New case": layers.css_dot(CASE)}
    )


def _health_html(health: Health | None, ships: int) -> str:
    if health is None:
        return "<p class='feed-state'>Getting ready</p>"
    is_silent = health.silent_s > SILENT_AFTER_S or health.messages == health.unreadable
    state = f"Silent for {duration_text(health.silent_s)}" if is_silent else "Live"
    if health.source == replay.SOURCE and not is_silent:
        state = "Replay"
    if not health.is_connected:
        is_silent, state = True, "No connection"
    clock = (
        f"{datetime.fromtimestamp(health.clock_s, UTC):%d %b %Y %H:%M} UTC" if health.clock_s else "None yet"
    )
    facts = {
        "Source": health.source,
        "Latest report": clock,
        "Ships": f"{ships:,} heard in the last {duration_text(HEARD_WITHIN.total_seconds())}",
        "Messages": f"{health.messages_per_s:,.0f} a second",
        "In all": f"{health.messages:,}, of which {health.unreadable:,} unreadable",
    }
    rows = "".join(f"<dt>{label}</dt><dd>{escape(value)}</dd>" for label, value in facts.items())
    return (
        f"<p class='feed-state {'silent' if is_silent else 'heard'}'>{state}</p>"
        f"<dl class='feed-facts'>{rows}</dl>"
    )


def _cases_html(dataset_id: str, cases: pl.DataFrame) -> str:
    if cases.is_empty():
        return "<p class='feed-heading'>No new case so far</p>"
    items = []
    for case in cases.iter_rows(named=True):
        state = "Withdrawn" if case["withdrawn"] else "Provisional" if case["provisional"] else ""
        link = escape("review?" + urlencode({"data": dataset_id, "case": case["case_id"]}))
        ship = (
            f"<a href='{link}' target='_self'><bdi>{escape(ship_label(case['name'], case['mmsi']))}</bdi></a>"
        )
        ship += _lists_html(case["watched"] and f"★ {case['watch_list'] or 'watched'}")
        items.append(
            f"<li class='{state.lower()}'>{ship}<small>{state}</small><p>{escape(case['sentence'])}</p></li>"
        )
    heading = (
        f"{count_text(len(cases), 'new case')}, latest first"
        if len(cases) < MOST_CASES
        else f"The latest {MOST_CASES} cases"
    )
    return f"<p class='feed-heading'>{heading}</p><ul class='feed-cases'>{''.join(items)}</ul>"


def offer_feed() -> None:
    with st.popover("Live feed", icon=":material/sensors:", key="feed_menu"):
        if not is_administrator():
            st.caption("Only an administrator starts a feed. It then shows on the Map for everyone.")
            return
        with explained():
            if dataset_id := _ask_for_address() or _offer_replay():
                state.use_data(dataset_id)
                st.switch_page("pages/map.py")


def _ask_for_address() -> str | None:
    sea = api_key = None
    sources = ("A receiver", "aisstream.io")
    source = st.segmented_control(
        "From", sources, default=sources[0], required=True, key="feed_source", label_visibility="collapsed"
    )
    if source == sources[0]:
        address = st.text_input(
            "Your receiver's NMEA",
            key="feed_address",
            placeholder="tcp://127.0.0.1:10110",
            help="tcp://HOST:PORT connects to a server. udp://HOST:PORT listens on this machine.",
        )
    else:
        address, hint = AISSTREAM, "From your account there. It is not stored."
        api_key = st.text_input("API key", key="feed_key", type="password", help=hint).strip()
        hint = "Choose a sea, or type WEST,SOUTH,EAST,NORTH in degrees."
        sea = st.selectbox("Area", PRESETS, key="feed_area", accept_new_options=True, help=hint)
    name = st.text_input(
        "Add it to the data set", "Live", key="feed_name", help="It is made if there is none."
    )
    notify = st.text_input(
        "Send alerts to (optional)",
        key="feed_notify",
        placeholder="slack://…, mailtos://…, ntfys://…",
        help="Apprise URLs for chat, mail or a phone, with spaces between them. They are not stored.",
    ).split()
    with st.container(horizontal=True):
        is_started = actions.button("Start the feed", "start_feed", type="primary")
        is_tested = actions.button("Send a test", "test_alert")
    if is_tested:
        if not notify:
            raise TrajadError("Give an address to send the test to.")
        for url in notify:
            alerts.send_test(Messenger(url))
        st.success("The test was sent.")
    if not is_started:
        return None
    if sea and not api_key:
        raise TrajadError("Give your API key.")
    area = named_area(sea) if sea else None
    return watching.start_feed(address.strip(), name, notify, area, api_key)


def show_undelivered(dataset_id: str) -> None:
    for key, text in alerts.undelivered(dataset_id).items():
        warning, action = st.columns([8, 1], vertical_alignment="center")
        warning.warning(f"{plain(text)} A watch tries again, also at a corrected address.")
        with action:
            if is_administrator() and actions.button(
                "Give up", f"give_up_{key}", help="Send none of them. The cases stay in Review."
            ):
                alerts.give_up(dataset_id, key)
                st.rerun()


def _offer_replay() -> str | None:
    st.caption(f"No receiver? Play the last day of the {replay.SAMPLE.title} sample as a feed.")
    if actions.button("Replay a day", "start_replay", icon=":material/replay:"):
        with st.spinner("Storing the days before it"):
            return watching.start_replay()
    return None
