"""The Events page's lists: the kinds with their counts, the search, and the table."""

from collections.abc import Hashable
from typing import Any

import polars as pl
import streamlit as st

from trajad_core.dashboard.maps.layers import css
from trajad_core.dashboard.paged_table import (
    PageLink,
    TableColumn,
    TableRow,
    paged_table,
    row_of,
    ship_link,
    where_text,
)
from trajad_core.dashboard.ships_page.search import PART, matching_ships, names_of
from trajad_core.events.log import EventLog
from trajad_core.events.rules import RULES
from trajad_core.map_frame import Frame
from trajad_core.services.opened import Data
from trajad_core.words import time_span

COLUMNS = [
    TableColumn("label", "Kind", "minmax(0, 1fr)"),
    TableColumn("ship", "Ship", "minmax(0, 1.3fr)"),
    TableColumn("start", "Start (UTC)", "6.4em"),
]
IS_ROUTINE = pl.col("routine").is_not_null() & pl.col("zone").is_null()
LABELS = {name: kind.label for name, kind in RULES.items()}


def choose(event_id: str | None, look: bool = True) -> None:
    """Choose an event. `look` brings the map to it, which a click on the map should not."""
    st.session_state["chosen_event"] = event_id
    if look:
        st.session_state["event_look"] = True


def view(data_id: str, around_chosen: Frame | None) -> Frame | None:
    """Where the map was last brought to; None for the whole of the data."""
    if st.session_state.pop("event_look", False):
        st.session_state[f"event_view_{data_id}"] = around_chosen
    return st.session_state.get(f"event_view_{data_id}")


def chosen_event(events: pl.DataFrame) -> dict[str, Any] | None:
    return row_of(events, st.session_state.get("chosen_event"), "event_id")


def kind_filter(log: EventLog, events: pl.DataFrame, is_searching: bool) -> pl.DataFrame:
    """A box to tick for each kind, in its colour on the map, or why its rule is off. Returns those ticked."""
    routine_count = int(events.select(IS_ROUTINE.sum()).item())
    if not (is_searching or st.session_state.get("show_routine")):
        events = events.filter(~IS_ROUTINE)
    counts, shown = dict(events["kind"].value_counts().iter_rows()), []
    with st.container(key="event_kinds"):
        for name, kind in RULES.items():
            label = f"{kind.label}: **{counts.get(name, 0):,}**"
            if name in log.off:
                st.checkbox(f"{kind.label}: off", disabled=True, help=f"{kind.meaning} {log.off[name]}")
            elif st.checkbox(label, True, key=f"show_{name}", help=kind.meaning, persist_state="session"):
                shown.append(name)
        st.checkbox(
            f"Routine too: **{routine_count:,}**",
            key="show_routine",
            help="Events with an ordinary reason, such as waiting at anchor. A search always finds them.",
            persist_state="session",
        )
    boxes = "label:has(input:checked) > :is(span, div):first-of-type"
    colours = (
        f".st-key-show_{name} {boxes} {{background: {css(kind.colour)}; border-color: {css(kind.colour)}}}"
        for name, kind in RULES.items()
    )
    st.html(f"<style>{''.join(colours)}</style>")
    return events.filter(pl.col("kind").is_in(shown))


def searched(data: Data, events: pl.DataFrame, wanted: str) -> pl.DataFrame:
    """The events of the ships that match best come first, and those that only mention the words last."""
    if not wanted:
        return events
    ships = matching_ships(data, wanted)
    mentions = pl.col("zone", "sentence").str.to_lowercase().str.contains(wanted.lower(), literal=True)
    quality = pl.min_horizontal(
        pl.col("mmsi", "other_mmsi").replace_strict(ships["mmsi"], ships["quality"], default=None),
        pl.when(pl.any_horizontal(mentions)).then(PART + 1),
    )
    return events.filter(quality.is_not_null()).sort(quality, maintain_order=True)


def event_table(data: Data, events: pl.DataFrame, listing: Hashable, empty: str) -> None:
    """`events` has a `verdict`."""

    def describe(event: dict[str, Any], is_chosen: bool) -> TableRow:
        facts, links = [], []
        if is_chosen:
            where = where_text(event["lat"], event["lon"])
            facts = [f"MMSI {event['mmsi']}, {time_span(event['start'], event['end'])}", where]
            links = [PageLink("Review", "review", {"case": event["id"]})]
            if other := event["other_mmsi"]:
                names = names_of(data).filter(mmsi=other)["name"].drop_nulls()
                links.append(ship_link(names[-1] if len(names) else None, other))
        return TableRow(
            [event["label"], ship_link(event["name"], event["mmsi"]), f"{event['start']:%d %b %H:%M}"],
            event["sentence"],
            [badge for badge in (event["verdict"], event["routine"]) if badge],
            css(RULES[event["kind"]].colour),
            facts,
            links,
        )

    paged_table(
        "event_table",
        events.with_columns(
            id="event_id", label=pl.col("kind").replace(LABELS), ship=pl.coalesce("name", "mmsi")
        ),
        COLUMNS,
        describe,
        chosen=st.session_state.get("chosen_event"),
        on_choice=choose,
        listing=listing,
        caption="Choose a row to see it on the map.",
        empty=empty,
    )
