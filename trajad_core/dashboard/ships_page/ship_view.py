"""One ship: who it is, its track on the map, and its log."""

from datetime import timedelta
from functools import lru_cache
from typing import Any

import numpy as np
import polars as pl
import streamlit as st

from trajad_core.dashboard.maps import layers
from trajad_core.dashboard.maps.basemap import FULL_HEIGHT, show_map
from trajad_core.dashboard.maps.time_bar import TimeBar
from trajad_core.dashboard.maps.track_layers import TRAFFIC_COLOUR, report_layers
from trajad_core.dashboard.paged_table import PageLink, TableColumn, TableRow, paged_table
from trajad_core.dashboard.ships_page.log import CASE, MEETING, STAY, VERDICT, VOYAGE
from trajad_core.dashboard.ships_page.watch_list import watch_button
from trajad_core.dashboard.text import plain
from trajad_core.map_frame import Frame
from trajad_core.services.history import ShipHistory, ship_track
from trajad_core.services.opened import workspace
from trajad_core.store.period import Period
from trajad_core.words import count_text, position_text, time_span

COLUMNS = [TableColumn("what", "What", "5em"), TableColumn("start", "When (UTC)", "minmax(0, 1fr)")]
COLOURS = {
    VOYAGE: TRAFFIC_COLOUR,
    STAY: (122, 112, 60),
    MEETING: (0, 158, 115),
    CASE: (194, 65, 12),
    VERDICT: (107, 79, 160),
}
IN_FULL = timedelta(days=14)  # of a longer period, the earlier part is drawn from two positions an hour
CONTEXT = timedelta(minutes=15)
MOST_FORMER = 4
TRACK_COLUMNS = ("mmsi", "track", "time", "lat", "lon")


def show_particulars(history: ShipHistory) -> None:
    ship = history.particulars
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        st.subheader(plain(ship["name"] or history.mmsi), anchor=False)
        watch_button(history.mmsi)
    size = " × ".join(f"{ship[side]:.0f}" for side in ("length", "width") if ship.get(side))
    about = [
        *(f"MMSI {history.mmsi}", ship["imo"] and f"IMO {ship['imo']}", ship["flag"], ship["ship_type"]),
        *(size and f"{size} m", ship["destination"] and f"last bound for {ship['destination']}"),
    ]
    lines = [", ".join(filter(None, about))]
    former = history.names.filter(pl.col("name").ne_missing(ship["name"])).sort("last", descending=True)
    if len(former):
        names = [f"{name} until {last:%d %b %Y}" for name, _, last in former.head(MOST_FORMER).iter_rows()]
        more = [count_text(len(former) - MOST_FORMER, "other name")] * (len(former) > MOST_FORMER)
        lines.append(f"Called {', '.join([*names, *more])}")
    heard, labels = history.heard, {entry.id: entry.label for entry in workspace().datasets()}
    span = time_span(*heard.select(pl.min("first"), pl.max("last")).row(0))
    lines.append(f"Heard from {span} in {', '.join(labels.get(id_, id_) for id_ in heard['dataset_id'])}")
    lines += [
        f"Watched: {each.note}"
        for each in workspace().watch_list.all()
        if each.mmsi == history.mmsi and each.note
    ]
    st.caption(plain("\n".join(lines)))
    for why in history.unreadable:
        st.warning(plain(why))


def kind_filter(log: pl.DataFrame) -> pl.DataFrame:
    is_of = {what: pl.col("what") == what for what in COLOURS} | {MEETING: pl.col("other_mmsi").is_not_null()}
    counts = log.select(test.sum().alias(what) for what, test in is_of.items()).row(0, named=True)
    what = st.pills(
        "Show only",
        list(COLOURS),
        format_func=lambda what: count_text(counts[what], what.lower()),
        key="log_kind",
        label_visibility="collapsed",
    )
    return log.filter(is_of[what]) if what else log


def choose(entry_id: str | None) -> None:
    st.session_state["log_entry"] = entry_id


def chosen_entry(log: pl.DataFrame) -> dict[str, Any] | None:
    chosen = log.filter(pl.col("id") == (st.session_state.get("log_entry") or ""))
    return chosen.row(0, named=True) if len(chosen) else None


def log_table(mmsi: str, log: pl.DataFrame, period: Period | None) -> None:
    def describe(entry: dict[str, Any], _: bool) -> TableRow:
        links = []
        if entry["case_id"]:
            links.append(
                PageLink("Review", "review", {"data": entry["dataset_id"], "case": entry["case_id"]})
            )
        if entry["other_mmsi"]:
            links.append(PageLink("The other ship", "ships", {"ship": entry["other_mmsi"]}))
        when = time_span(entry["start"], entry["end"]).removesuffix(" UTC") if entry["start"] else ""
        return TableRow(
            [entry["what"], when],
            entry["sentence"],
            [entry["badge"]] if entry["badge"] else [],
            layers.css(COLOURS[entry["what"]]),
            [position_text(entry["lat"], entry["lon"])],
            links,
        )

    paged_table(
        "log_table",
        log,
        COLUMNS,
        describe,
        chosen=st.session_state.get("log_entry"),
        on_choice=choose,
        listing=(mmsi, period, st.session_state.get("log_kind")),
        caption="Choose a row to see it on the map.",
        empty="Nothing of this kind in this period.",
    )


def ship_map(history: ShipHistory, log: pl.DataFrame, period: Period | None) -> None:
    whole = Period(*history.heard.select(pl.min("first"), pl.max("last") + timedelta(seconds=1)).row(0))
    shown = period or whole
    recent = Period(max(shown.start, shown.end - IN_FULL), shown.end)
    earlier = history.outline.filter(shown.holds(), pl.col("time") < recent.start)
    reports = _reports(history, recent)
    known = pl.concat(
        [each.select("lat", "lon") for each in (history.outline, reports)], how="vertical_relaxed"
    )
    frame = Frame.around(known["lat"], known["lon"]).widened(0, least_deg=0.01)
    drawn = report_layers("track", reports, frame, TRAFFIC_COLOUR, 1.5, "Its track")
    if len(earlier):
        earlier = earlier.with_columns(mmsi=pl.lit(history.mmsi), track="dataset_id")
        drawn += report_layers(
            "outline", earlier, frame, (150, 170, 182), 1, "Earlier, hour by hour", silent_s=7200
        )

    look_at, entry = None, chosen_entry(log)
    if entry and entry["start"]:
        during = _reports(history, Period(entry["start"] - CONTEXT, entry["end"] + CONTEXT))
        drawn += report_layers("chosen", during, frame, layers.INK, 3, "Chosen")
        drawn.append(layers.ring_layer("chosen-place", frame, entry["lat"], entry["lon"]))
        look_at = Frame.around(*(np.append(during[axis], entry[axis]) for axis in ("lat", "lon"))).widened(
            0.1, 0.005
        )

    marked = log.filter(pl.col("what") != VOYAGE).reverse()
    dots = marked.select(
        "id",
        layers.positions(frame, marked),
        colour=pl.col("what").replace_strict({what: list(colour) for what, colour in COLOURS.items()}),
        title="what",
        subtitle=pl.col("start").dt.strftime("%d %b %Y %H:%M UTC"),
        detail="sentence",
    )
    legend = {what: layers.css_dot(colour) for what, colour in COLOURS.items() if what in marked["what"]}
    drawn.append(layers.dot_layer("log", layers.hosted_rows(dots), radius_px=6, legend=legend))
    show_map(
        frame,
        drawn,
        "ship_map",
        FULL_HEIGHT,
        look_at=look_at,
        note=f"The replay covers the last {IN_FULL.days} days of the period." if len(earlier) else "",
        on_click=lambda clicked: choose(clicked.get("id")),
        time_bar=TimeBar(
            time_bar_name(history.mmsi),
            reports.with_columns(name=pl.lit(history.particulars["name"])),
            frame,
            whole=whole,
        ),
        highlighted=[history.mmsi],
        replay_from=entry["start"] if entry else recent.start,
    )


def time_bar_name(mmsi: str) -> str:
    return f"ship/{mmsi}"


def _reports(history: ShipHistory, period: Period) -> pl.DataFrame:
    """From every data set that heard the ship in the period."""
    heard = history.heard.filter(pl.col("first") < period.end, pl.col("last") >= period.start)
    parts = [
        _track(id_, history.mmsi, period, count) for id_, count in heard["dataset_id", "reports"].iter_rows()
    ]
    if not parts:
        return history.outline.clear().with_columns(mmsi=pl.lit(""), track=0).select(TRACK_COLUMNS)
    return pl.concat(parts, how="vertical_relaxed").unique(["track", "time"]).sort("track", "time")


@lru_cache(maxsize=8)
def _track(dataset_id: str, mmsi: str, period: Period, reports_stored: int) -> pl.DataFrame:
    """`reports_stored` renews the cache as the data set grows."""
    return ship_track(dataset_id, mmsi, period).reports.select(TRACK_COLUMNS).cast({"mmsi": pl.String})
