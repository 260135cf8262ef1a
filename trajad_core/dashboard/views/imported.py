"""An import in the background, and what became of it: its problem, questions about it, or what came in.

The open data changes only when an import succeeds.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from trajad_core.ais.options import FIELDS, ImportOptions
from trajad_core.ais.summary import MEANINGS, Summary
from trajad_core.dashboard import actions, state, tab_jobs
from trajad_core.dashboard.maps.basemap import show_map
from trajad_core.dashboard.maps.track_layers import traffic_layers
from trajad_core.dashboard.text import plain
from trajad_core.dashboard.views.holdings import show_questions
from trajad_core.dashboard.views.import_form import ask_about_columns, describe, with_answers
from trajad_core.services import jobs
from trajad_core.services.datasets import FileSource, ImportAttempt, import_files
from trajad_core.services.models import refresh_note
from trajad_core.services.opened import Data, kept, workspace
from trajad_core.words import count_text, days_text, time_span

_AT_ONCE_S = 1.0  # an import this quick shows no progress bar
# The message is at the top, and the click may have been far below. A script runs again only if it differs.
_SCROLL_UP = """<i class="script-only" data-attempt="ATTEMPT"></i>
<script>document.querySelector("[data-testid=stMain]").scrollTo(0, 0)</script>"""

_DERIVED = {"sog": "speed", "cog": "course"}


def last_attempt() -> ImportAttempt | None:
    """What this tab last tried to import, unless that succeeded and other data has been opened since."""
    attempt = st.session_state.get("import_attempt")
    return attempt if attempt and attempt.data_id in (None, st.session_state["open"]["data"]) else None


def forget_attempt() -> None:
    st.session_state.pop("import_attempt", None)


def start_import(
    source: FileSource, options: ImportOptions | None, add_to: str | None = None, other_waters: bool = False
) -> None:
    """Without options, which are incomplete, the files are kept until there are some."""
    if earlier := tab_jobs.followed("import"):
        earlier.cancel()
    if options:
        job = jobs.start(
            partial(import_files, ImportAttempt(source, options, add_to, other_waters=other_waters))
        )
        tab_jobs.follow("import", job)
        job.wait(_AT_ONCE_S)
    else:
        problem = f"{source.name} is waiting. Complete the settings, then import it."
        st.session_state["import_attempt"] = ImportAttempt(source, problem=problem)
    st.rerun()


def is_importing() -> bool:
    return tab_jobs.followed("import") is not None


def follow_import(page: str) -> None:
    """Show this tab's import while it runs, and open its data when it ends."""
    if (job := tab_jobs.followed("import")) is None:
        return
    if job.running:
        tab_jobs.show_progress(job, "import")
        return
    # Other data must not slip in under the keys that give verdicts.
    if page == "Review" and st.session_state["open"]["data"]:
        with st.container(horizontal=True, vertical_alignment="center"):
            st.info("The import has ended.")
            if not actions.button("Show the result", "show_import"):
                return
        st.switch_page("pages/data.py")
    with tab_jobs.collecting("import"):
        if attempt := tab_jobs.result_or_notice(job, "The import was cancelled. Nothing has changed."):
            _take_up(attempt, page)
    jobs.forget(job)


def _take_up(attempt: ImportAttempt, page: str) -> None:
    st.session_state["import_attempt"] = attempt
    if attempt.data_id:
        state.use_data(attempt.data_id)
        if attempt.added:
            (st.warning if attempt.added_nothing else st.success)(
                plain(f"{attempt.source.name}: {attempt.added}")
            )
    elif page != "Data":
        st.warning(plain(f"{attempt.source.name} was not imported. {attempt.problem}"))
        st.page_link("pages/data.py", label="Go to the Data page", icon=":material/arrow_forward:")


def follow_up(
    attempt: ImportAttempt, settings: ImportOptions | None, add_to: str | None, notices: DeltaGenerator
) -> None:
    """Draws its button here, and the problem and the questions in `notices`."""
    if not attempt.problem and (add_to or attempt.add_to):
        return  # adding the same file again would change nothing
    if attempt.problem:
        notices.html(_SCROLL_UP.replace("ATTEMPT", str(id(attempt))), unsafe_allow_javascript=True)
    if attempt.asks_about == "other_waters":
        with notices:
            _ask_about_waters(attempt)
        return
    verb, button_place = "Add" if add_to else "Import", st.container()
    asks = attempt.preview and (
        attempt.asks_about or st.toggle("Change columns, units or time zone", key=f"edit_{attempt.data_id}")
    )
    if attempt.problem:
        (notices.warning if attempt.asks_about else notices.error)(plain(attempt.problem))
    answers, is_answered = attempt.options, False
    if asks and attempt.preview:
        with notices.container(border=True, gap="xsmall"):
            answers = ask_about_columns(attempt, attempt.preview)
            with st.container(horizontal=True):
                is_answered = actions.button(verb, "answer", type="primary", disabled=not settings)
                if attempt.problem:
                    st.button("Leave this file", key="cancel_file", on_click=forget_attempt)
    with button_place:
        label = f"{verb} {plain(attempt.source.name)} again"
        again = actions.button(
            label, "again", width="stretch", disabled=not settings, icon=":material/refresh:"
        )
    if settings and (again or is_answered):
        start_import(attempt.source, with_answers(settings, answers), add_to)


def _ask_about_waters(attempt: ImportAttempt) -> None:
    st.warning(plain(attempt.problem))
    with st.container(horizontal=True):
        if actions.button("Make it a new data set", "own_waters", type="primary"):
            start_import(attempt.source, replace(attempt.options, area=None))
        if actions.button("Add it all the same", "other_waters"):
            start_import(attempt.source, attempt.options, attempt.add_to, other_waters=True)
        st.button("Leave this file", key="cancel_file", on_click=forget_attempt)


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
