"""What became of the last import: its problem, the questions about it, and importing it again."""

from dataclasses import replace

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from trajad_core.ais.options import ImportOptions
from trajad_core.dashboard import actions
from trajad_core.dashboard.data_page import importing
from trajad_core.dashboard.data_page.columns_form import ask_about_columns, with_answers
from trajad_core.dashboard.text import plain
from trajad_core.services.datasets import ImportAttempt


def follow_up(
    attempt: ImportAttempt, settings: ImportOptions | None, add_to: str | None, notices: DeltaGenerator
) -> None:
    """Draws its button here, and the problem and the questions in `notices`."""
    if not attempt.problem and (add_to or attempt.add_to):
        return  # adding the same file again would change nothing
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
                    st.button("Leave this file", key="cancel_file", on_click=importing.forget_attempt)
    with button_place:
        label = f"{verb} {plain(attempt.source.name)} again"
        again = actions.button(
            label, "again", width="stretch", disabled=not settings, icon=":material/refresh:"
        )
    if settings and (again or is_answered):
        importing.start_import(attempt.source, with_answers(settings, answers), add_to)


def _ask_about_waters(attempt: ImportAttempt) -> None:
    st.warning(plain(attempt.problem))
    with st.container(horizontal=True):
        if actions.button("Make it a new data set", "own_waters", type="primary"):
            importing.start_import(attempt.source, replace(attempt.options, area=None))
        if actions.button("Add it all the same", "other_waters"):
            importing.start_import(attempt.source, attempt.options, attempt.add_to, other_waters=True)
        st.button("Leave this file", key="cancel_file", on_click=importing.forget_attempt)
