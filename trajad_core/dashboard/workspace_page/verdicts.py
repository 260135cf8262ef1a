"""The Workspace page's list of every verdict, also those that match nothing in the open data."""

from contextlib import suppress
from functools import partial

import polars as pl
import streamlit as st
from streamlit.column_config import DatetimeColumn, TextColumn

from trajad_core.cases.review.exports import verdict_table
from trajad_core.cases.review.matching import trajectory_matches
from trajad_core.cases.review.verdicts import DECISION, kind_label
from trajad_core.dashboard import actions, state
from trajad_core.dashboard.sign_in import is_administrator
from trajad_core.dashboard.workspace_page.saved import confirm_delete
from trajad_core.errors import TrajadError
from trajad_core.services.growing import catch_up
from trajad_core.services.opened import workspace
from trajad_core.services.reviewing import ledger_cases
from trajad_core.tables import table_bytes

COLUMNS = {
    "verdict": TextColumn("Verdict", width=80),
    "found": TextColumn("In the open data", width=115),
    "name": TextColumn("Ship", width=140),
    "mmsi": TextColumn("MMSI"),
    "kind": TextColumn("Case"),
    "start": DatetimeColumn("Start (UTC)", format="D MMM YYYY HH:mm"),
    "note": TextColumn("Note", width=380),
    "author": TextColumn("By"),
    "reason": TextColumn("Reason then", width=380),
    "given_on": TextColumn("Given on"),
}
NOTE_LINE, WRAPPING_ROW_PX = 60, 76  # characters; Streamlit wraps text only in a row that high


def show_verdicts() -> None:
    standing = workspace().verdicts.standing()
    heading = st.container(horizontal=True, vertical_alignment="center")
    heading.subheader("Verdicts", anchor=False, width="content")
    if standing.is_empty():
        st.info("No verdict yet. Those you give on the Review page are kept here, whatever else you delete.")
        return
    table = verdict_table(standing)
    listed = table.with_columns(
        case_id=table["id"].replace_strict(_cases_found(standing), default=None, return_dtype=pl.String)
    )
    unmatched = listed["case_id"].null_count()
    heading.caption(f"{len(table):,} saved; {unmatched:,} without a match in the open data.", width="content")
    if heading.toggle("Only those without a match", key="unmatched_only"):
        listed = listed.filter(pl.col("case_id").is_null())
    shown = listed.with_columns(
        found=pl.when(pl.col("case_id").is_null()).then(pl.lit("No match")).otherwise(pl.lit("Found")),
        kind=pl.col("kind").replace({kind: kind_label(kind) for kind in table["kind"].unique()}),
    )
    # A selection is a list of positions, so it must not outlive the rows that it was made among.
    rows = st.dataframe(
        shown.select(list(COLUMNS)).to_arrow(),
        column_config=COLUMNS,
        hide_index=True,
        placeholder="",
        row_height=WRAPPING_ROW_PX if listed["note"].str.len_chars().gt(NOTE_LINE).any() else None,
        key=f"verdicts_{hash(tuple(listed['id']))}",
        on_select="rerun",
    )["selection"]["rows"]
    chosen = listed[rows]
    with st.container(horizontal=True, gap="xsmall"):
        can_open = len(chosen) == 1 and chosen["case_id"][0] is not None
        if st.button(
            "Open", disabled=not can_open, help="Tick one verdict that is found", key="open_verdict"
        ):
            st.switch_page("pages/review.py", query_params={"case": chosen["case_id"][0]})
        if st.button(
            "Ship", disabled=len(chosen) != 1, help="Tick one verdict to see its ship", key="its_ship"
        ):
            st.switch_page("pages/ships.py", query_params={"ship": chosen["mmsi"][0]})
        if is_administrator() and st.button(
            "Delete", disabled=not rows, help="Tick verdicts to delete them", key="delete_verdicts"
        ):
            consequence = f"The ticked verdicts ({len(rows):,}) and their notes will be deleted for good."
            confirm_delete(consequence, partial(workspace().verdicts.delete, *chosen["id"]))
        actions.download(
            "All as CSV", _all_as_csv, "trajad-verdicts.csv", "verdicts_csv", icon=":material/download:"
        )


def _all_as_csv() -> bytes:
    return table_bytes(verdict_table(workspace().verdicts.standing()).drop("id"), "csv")


def _cases_found(standing: pl.DataFrame) -> dict[int, str | None]:
    """Verdict id -> the case or trajectory of the open data that it, or another row of it, belongs to."""
    found: dict[int, str] = {}
    with suppress(TrajadError):  # damaged data matches nothing, and the page has said so above
        if data := state.current_data():
            pairs = trajectory_matches(data.trajectories, standing)
            found |= zip(
                pairs["id"], data.trajectories.table["trajectory_id"].gather(pairs["row"]), strict=True
            )
            catch_up(data.id, data)
            judged = ledger_cases(data.id).drop_nulls("verdict").select("verdict_ids", "case_id")
            found |= judged.explode("verdict_ids").rows()
    part = pl.col("id").replace_strict(found, default=None, return_dtype=pl.String)
    return dict(standing.select("id", part=part.drop_nulls().first().over(DECISION)).rows())
