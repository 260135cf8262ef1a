"""One ship: who it is, and its log."""

from typing import Any

import polars as pl
import streamlit as st

from trajad_core.ais.flags import flag_state
from trajad_core.dashboard.maps import layers
from trajad_core.dashboard.maps.track_layers import TRAFFIC_COLOUR
from trajad_core.dashboard.paged_table import PageLink, TableColumn, TableRow, paged_table, row_of
from trajad_core.dashboard.ships_page.log import CASE, MEETING, STAY, VERDICT, VOYAGE
from trajad_core.dashboard.ships_page.watch_list import show_why_watched, watch_button
from trajad_core.dashboard.text import plain
from trajad_core.services.history import ShipHistory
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
MOST_FORMER = 4


def show_particulars(history: ShipHistory) -> None:
    ship = history.particulars
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        st.subheader(plain(ship["name"] or history.mmsi), anchor=False)
        watch_button(*history.mmsis)
    size = " × ".join(f"{ship[side]:.0f}" for side in ("length", "width") if ship.get(side))
    about = [
        *(f"MMSI {history.mmsi}", ship["imo"] and f"IMO {ship['imo']}", ship["flag"], ship["ship_type"]),
        *(size and f"{size} m", ship["destination"] and f"last bound for {ship['destination']}"),
    ]
    lines = [", ".join(filter(None, about))]
    earlier = history.identities.head(-1).reverse()
    lines += [
        f"Until {last:%d %b %Y %H:%M}: {', '.join(filter(None, [name, f'MMSI {mmsi}', flag_state(mmsi)]))}"
        for mmsi, name, _, last in earlier.head(MOST_FORMER).rows()
    ]
    if len(earlier) > MOST_FORMER:
        lines.append(f"Before that: MMSI {', '.join(earlier['mmsi'][MOST_FORMER:])}")
    told = history.identities["name"].drop_nulls().to_list()
    former = history.names.filter(~pl.col("name").is_in(told)).sort("last", descending=True)
    if len(former):
        names = [f"{name} until {last:%d %b %Y}" for name, _, last in former.head(MOST_FORMER).iter_rows()]
        more = [count_text(len(former) - MOST_FORMER, "other name")] * (len(former) > MOST_FORMER)
        lines.append(f"Called {', '.join([*names, *more])}")
    heard, labels = history.heard, {entry.id: entry.label for entry in workspace().datasets()}
    data_ids = heard["dataset_id"].unique(maintain_order=True)
    span = time_span(*heard.select(pl.min("first"), pl.max("last")).row(0))
    lines.append(f"Heard from {span} in {', '.join(labels.get(id_, id_) for id_ in data_ids)}")
    if history.strangers:
        lines.append(
            f"Its IMO number is also given by MMSI {', '.join(history.strangers[:MOST_FORMER])}"
            f"{' and more' * (len(history.strangers) > MOST_FORMER)}. They cannot all be one ship"
        )
    show_why_watched(history.mmsis)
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
    return row_of(log, st.session_state.get("log_entry"))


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
