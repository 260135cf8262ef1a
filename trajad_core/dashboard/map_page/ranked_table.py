"""The ranked table under the map, the search that narrows it, and the card of the chosen trajectory."""

import numpy as np
import polars as pl
import streamlit as st
from streamlit.column_config import CheckboxColumn, DatetimeColumn, NumberColumn, TextColumn

from trajad_core.dashboard import state
from trajad_core.dashboard.map_page.ranking import Ranking
from trajad_core.dashboard.paged_table import paged_table
from trajad_core.dashboard.text import plain
from trajad_core.services.opened import Data
from trajad_core.words import score_text, ship_label, time_span

COLUMNS = {
    "rank": NumberColumn("#", width=45),
    "flagged": CheckboxColumn("Flagged", width=65),
    "score": NumberColumn("Score", format="%.4g", width=70),
    "p_value": NumberColumn(
        "p", format="%.3f", width=60, help="The share of ordinary traffic that scores as high."
    ),
    "name": TextColumn("Ship", width=160),
    "mmsi": TextColumn("MMSI"),
    "ship_type": TextColumn("Type"),
    "start": DatetimeColumn("Start (UTC)", format="D MMM YYYY HH:mm"),
    "verdict": TextColumn("Verdict"),
    "reason": TextColumn("Reason", width=640),
    "outside_share": NumberColumn(
        "Outside", format="percent", help="Its share of time beyond the model's area."
    ),
}


def ship_search(data: Data, ranking: Ranking) -> np.ndarray:
    """The ranks that match the search box. A new search opens the oddest match on the map."""

    def matches() -> np.ndarray:
        if not (wanted := st.session_state["search"].strip().lower()):
            return np.arange(len(ranking.order))
        has = pl.col("mmsi", "name").str.to_lowercase().str.contains(wanted, literal=True)
        return np.flatnonzero(ranking.table.select(pl.any_horizontal(has).fill_null(False)).to_series())

    def searched() -> None:
        found = st.session_state["search"].strip() and matches().tolist()
        state.look_up(ranking.table["trajectory_id"][found[0]] if found else None)

    st.text_input(
        "Search",
        placeholder="Search by MMSI or name",
        icon=":material/search:",
        key="search",
        on_change=searched,
        label_visibility="collapsed",
        width=260,
    )
    if not len(found := matches()):
        st.caption(":red[No ship matches.]", width="content")
    return found


def ranked_table(
    data: Data, ranking: Ranking, threshold: float, ranks: np.ndarray, verdicts: pl.Series
) -> None:
    flagged = ranking.flagged_count(threshold)
    if not len(ranks):
        st.info("No ship in this data has that MMSI or name. Clear the search to see all trajectories.")
        return
    row = state.selected_row(data)
    chosen = np.flatnonzero(ranks == (-1 if row is None else ranking.rank[row])).tolist()

    def rows_of(page: slice) -> pl.DataFrame:
        return ranking.table[shown := ranks[page]].with_columns(
            pl.when(pl.max("outside_share") > 0).then("outside_share"),
            rank=shown + 1,
            flagged=shown < flagged,
            verdict=verdicts.gather(ranking.order[shown]),
        )

    with st.container(key="table_notice"):  # always there, so that the table keeps its place and its scroll
        if not flagged:
            st.markdown("**Nothing is flagged at this threshold.** These come nearest.")
    paged_table(
        "ranked",
        len(ranks),
        rows_of,
        COLUMNS,
        chosen=chosen[0] if chosen else None,
        listing=(data.id, ranking.detector),
        on_choice=lambda track: state.look_up(track["trajectory_id"] if track else None),
        caption="Oddest first. Choose a row to see it on the map.",
    )


def selected_card(data: Data, ranking: Ranking, threshold: float) -> None:
    if (row := state.selected_row(data)) is None:
        return
    rank = int(ranking.rank[row])
    track = ranking.table.row(rank, named=True)
    status = (
        ":orange-badge[Flagged]" if rank < ranking.flagged_count(threshold) else ":blue-badge[Not flagged]"
    )
    when = f"  \n{time_span(track['start'], track['end'])}" if track["start"] else ""
    with st.container(key="selected_card", gap="xsmall"):
        st.markdown(
            f"**{plain(ship_label(track['name'], track['mmsi']))}** {status}  \n{plain(track['reason'])}"
        )
        p = f"= {track['p_value']:.3f}" if track["p_value"] >= 0.001 else "< 0.001"
        st.caption(f"Rank {rank + 1:,}, score {score_text(track['score'])}, p {p}{when}")
        with st.container(horizontal=True, gap="xsmall"):
            if st.button("Review", type="primary", icon=":material/rate_review:"):
                st.switch_page("pages/review.py", query_params={"case": track["trajectory_id"]})
            st.button("Close", on_click=state.look_up, args=(None,))
