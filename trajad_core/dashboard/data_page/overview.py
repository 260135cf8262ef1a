"""What came in: the counts, the account of every row, and the ships."""

from typing import Any

import polars as pl
import streamlit as st

from trajad_core.ais.options import FIELDS, ImportOptions
from trajad_core.ais.summary import MEANINGS, Summary
from trajad_core.dashboard import state
from trajad_core.dashboard.data_page.settings import describe
from trajad_core.dashboard.maps.basemap import show_map
from trajad_core.dashboard.maps.track_layers import traffic_layers
from trajad_core.dashboard.text import plain
from trajad_core.dashboard.workspace_page.holdings import show_questions
from trajad_core.services.opened import Data, kept, workspace
from trajad_core.services.refreshing import refresh_note
from trajad_core.words import count_text, days_text, time_span

_DERIVED = {"sog": "speed", "cog": "course"}


def show_overview(data: Data) -> None:
    entry = workspace().dataset(data.id)
    show_questions(entry)
    if data.traffic.reports.is_empty():
        st.info(state.no_reports_text(data))
        return
    # Of the whole data set: the open period's own account would call the other days dropped.
    summary = workspace().store(data.id).manifest.summary
    dropped = sum(summary.dropped.values())
    with st.container(horizontal=True, vertical_alignment="center", key="data_counts"):
        for label, count in entry.counts.items():
            st.metric(label.title(), f"{count:,}")
        st.metric("Rows dropped", f"{dropped:,}", help="The Rows tab says why, with examples.")
        if entry.counts["trajectories"]:
            st.page_link("pages/map.py", label="Map", icon=":material/map:")
        st.page_link("pages/review.py", label="Review", icon=":material/rate_review:")

    sentences = [entry.origin]
    if entry.first and entry.last:
        sentences.insert(0, f"{time_span(entry.first, entry.last)}.")
    if entry.stray_reports:
        sentences.append(
            f"Also {count_text(entry.stray_reports, 'stray report')} on days without other traffic."
        )
    if filters := describe(ImportOptions.from_dict(entry.options)):
        sentences.append(f"Only {filters}.")
    if summary.derived and summary.timed:
        sentences.append(
            f"Derived from positions: {' and '.join(map(_DERIVED.__getitem__, summary.derived))}."
        )
    if data.period:
        days, reports = days_text(data.period.first_day, data.period.last_day), len(data.traffic.reports)
        sentences.append(
            f"Open now: {days}, with {count_text(reports, 'report')}. Change that at the top right."
        )
    if model_id := st.session_state["open"]["model"]:
        sentences.append(refresh_note(model_id) or "")
    st.caption(plain(" ".join(filter(None, sentences))))
    if notes := data.traffic.summary.notes:
        st.info("  \n".join(map(plain, notes[:6])), icon=":material/info:")

    traffic, rows, ships = st.tabs(["Traffic", "Rows", "Ships"], key="data_view", on_change="rerun")
    with rows:
        _show_account(summary)
    if ships.open:  # listing them would take the cores from the training that follows an import
        ships.dataframe(
            _ships(data), hide_index=True, height=620, placeholder="", column_config=_SHIP_COLUMNS
        )

    with traffic:  # last, as a coastline that is new takes seconds
        height = f"max(380px, 100vh - {345 if notes else 265}px)"
        show_map(data.frame, traffic_layers(data), f"traffic_{data.id}", height)


def _show_account(summary: Summary) -> None:
    dropped = sum(summary.dropped.values())
    st.markdown(
        f"**{summary.rows_read:,}** rows read = **{summary.rows_kept:,}** kept + **{dropped:,}** dropped"
    )
    for at, (reason, count) in enumerate(sorted(summary.dropped.items(), key=lambda item: -item[1])):
        with st.expander(f"**{count:,}** {plain(reason)}", expanded=at == 0):
            examples = summary.examples.get(reason)
            st.caption(MEANINGS.get(reason, "") + " The first rows:" * bool(examples))
            if examples:
                table = pl.from_dicts(examples, infer_schema_length=None)
                st.dataframe(table, hide_index=True, row_height=26, placeholder="")
    with st.expander("Files and columns read"):
        more = f" and {len(summary.files) - 20:,} more" if len(summary.files) > 20 else ""
        st.caption(plain(", ".join(summary.files[:20]) + more))
        columns = {
            "Field": [FIELDS[name] for name in summary.columns],
            "Column": list(summary.columns.values()),
        }
        st.dataframe(pl.DataFrame(columns), hide_index=True, row_height=26, height="content")


_SHIP_COLUMNS: dict[str, Any] = {
    "mmsi": "MMSI",
    "name": "Name",
    "flag": "Flag state",
    "ship_type": "Type",
    "imo": "IMO",
    "length": st.column_config.NumberColumn("Length (m)", format="%.0f"),
    "draught": st.column_config.NumberColumn("Draught (m)", format="%.1f"),
    "destination": "Destination",
    "reports": "Reports",
    "trajectories": "Trajectories",
}


@kept()
def _ships(data: Data) -> pl.DataFrame:
    ships = data.traffic.ships()
    return ships.select(name for name in _SHIP_COLUMNS if name in ships.columns and ships[name].count())
