"""Importing from the dashboard, in the background, and what became of it: its problem, or questions about it.

The open data changes only when an import succeeds.
"""

from dataclasses import replace
from functools import partial

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from trajad_core.ais.options import ImportOptions
from trajad_core.dashboard import actions, state, tab_jobs
from trajad_core.dashboard.data_page.columns_form import ask_about_columns, with_answers
from trajad_core.dashboard.text import plain
from trajad_core.services import jobs
from trajad_core.services.datasets import FileSource, ImportAttempt, import_files

_AT_ONCE_S = 1.0  # an import this quick shows no progress bar
# The message is at the top, and the click may have been far below. A script runs again only if it differs.
_SCROLL_UP = """<i class="script-only" data-attempt="ATTEMPT"></i>
<script>document.querySelector("[data-testid=stMain]").scrollTo(0, 0)</script>"""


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
