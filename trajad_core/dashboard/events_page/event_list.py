"""The Events page's lists: the kinds with their counts, the table, and the card of the chosen event."""

from typing import Any

import polars as pl
import streamlit as st
from streamlit.column_config import DatetimeColumn, TextColumn

from trajad_core.dashboard.events_page.event_layers import LABELS, css
from trajad_core.dashboard.paged_table import paged_table
from trajad_core.dashboard.text import plain
from trajad_core.events.finding import EventLog
from trajad_core.events.kinds import KINDS
from trajad_core.map_frame import Frame
from trajad_core.tables import FORMATS, table_bytes
from trajad_core.words import ship_label, time_span

COLUMNS = {
    "kind": TextColumn("Kind", width=100),
    "name": TextColumn("Ship", width=170),
    "mmsi": TextColumn("MMSI", width=90),
    "start": DatetimeColumn("Start (UTC)", format="D MMM YYYY HH:mm", width=135),
    "verdict": TextColumn("Verdict"),
    "sentence": TextColumn("What happened", width=820),
}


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
    chosen = events.filter(pl.col("event_id") == (st.session_state.get("chosen_event") or ""))
    return chosen.row(0, named=True) if len(chosen) else None


def kind_filter(log: EventLog) -> pl.Expr:
    """A box to tick for each kind, or why its rule is off."""
    counts, shown = log.counts(), []
    with st.container(key="event_kinds", gap="xsmall"):
        for name, kind in KINDS.items():
            if name in log.off:
                st.checkbox(f"{kind.label}: off", disabled=True, help=kind.meaning)
                st.caption(log.off[name])
            elif st.checkbox(
                f"{kind.label}: **{counts[name]:,}**",
                True,
                key=f"show_{name}",
                help=kind.meaning,
                persist_state="session",
            ):
                shown.append(name)
    boxes = "label:has(input:checked) > :is(span, div):first-of-type"
    colours = (
        f".st-key-show_{name} {boxes} {{background: {css(kind.colour)}; border-color: {css(kind.colour)}}}"
        for name, kind in KINDS.items()
    )
    st.html(f"<style>{''.join(colours)}</style>")
    return pl.col("kind").is_in(shown)


def ship_filter() -> pl.Expr:
    wanted = st.text_input(
        "Search",
        placeholder="Search by MMSI or name",
        icon=":material/search:",
        key="event_search",
        label_visibility="collapsed",
        width=260,
    )
    text = pl.col("mmsi", "other_mmsi", "name", "zone", "sentence").str.to_lowercase()
    return pl.any_horizontal(text.str.contains(wanted.strip().lower(), literal=True))


def downloads(events: pl.DataFrame) -> None:
    with st.popover("Download", icon=":material/download:", disabled=events.is_empty()):
        st.caption("The events that the table lists.")
        for format_ in FORMATS:
            st.download_button(
                f"events.{format_}",
                lambda format_=format_: table_bytes(events, format_),  # type: ignore[misc]
                f"events.{format_}",
                on_click="ignore",
                width="stretch",
            )


def event_card(event: dict[str, Any]) -> None:
    with st.container(key="selected_card", gap="xsmall"):
        ship = plain(ship_label(event["name"], event["mmsi"]))
        st.markdown(f"**{ship}** :orange-badge[{LABELS[event['kind']]}]  \n{plain(event['sentence'])}")
        st.caption(time_span(event["start"], event["end"]))
        with st.container(horizontal=True, gap="xsmall"):
            if st.button("Review", type="primary", icon=":material/rate_review:"):
                st.switch_page("pages/review.py", query_params={"case": event["event_id"]})
            st.button("Close", on_click=choose, args=(None,))


def event_table(events: pl.DataFrame) -> None:
    paged_table(
        "event_table",
        len(events),
        lambda page: events[page].with_columns(pl.col("kind").replace(LABELS)),
        COLUMNS,
        chosen=events["event_id"].index_of(st.session_state.get("chosen_event")),
        listing=None,
        on_choice=lambda event: choose(event["event_id"] if event else None),
        caption="In order of time. Choose a row to see it on the map.",
    )
