"""Load files or a sample, and see what came in."""

import streamlit as st

from trajad_core.dashboard import ASSETS, actions, state
from trajad_core.dashboard.data_page import importing, sources
from trajad_core.dashboard.data_page.columns_form import ask_about_columns, with_answers
from trajad_core.dashboard.data_page.overview import show_overview
from trajad_core.dashboard.data_page.settings import choose_settings
from trajad_core.dashboard.text import plain

st.html(ASSETS / "data.css")
controls, result = st.columns([3, 7], gap="medium")
with controls, st.container(gap="xsmall"):
    st.subheader("Load AIS tracks", anchor=False)
    sources.offer_files()
    sources.offer_samples()
    st.subheader("Settings", anchor=False, help="They apply to the next import.")
    settings = choose_settings()
    below_settings = st.container(gap="xsmall")
if source := sources.given_source():
    importing.start_import(source, settings)

notices = result.container(key="import_notices")
attempt = None if importing.is_importing() else importing.last_attempt()
if attempt:
    answers, is_answered = attempt.options, False
    again_button = below_settings.container()
    asks = attempt.asks_about or (
        attempt.preview
        and below_settings.toggle("Change columns, units or time zone", key=f"edit_{attempt.data_id}")
    )
    if attempt.problem:
        (notices.warning if attempt.asks_about else notices.error)(plain(attempt.problem))
    if asks and attempt.preview:
        with notices.container(border=True, gap="xsmall"):
            answers = ask_about_columns(attempt, attempt.preview)
            with st.container(horizontal=True):
                is_answered = actions.button("Import", "answer", type="primary", disabled=not settings)
                if attempt.problem:
                    st.button("Leave this file", key="cancel_file", on_click=importing.forget_attempt)
    with again_button:
        label = f"Import {plain(attempt.source.name)} again"
        again = actions.button(
            label, "again", width="stretch", disabled=not settings, icon=":material/refresh:"
        )
    if settings and (again or is_answered):
        importing.start_import(attempt.source, with_answers(settings, answers))

with result, st.container(gap="xsmall"):
    if data := state.current_data():
        if attempt and attempt.problem:
            st.subheader("Still open", anchor=False)
        show_overview(data)
    elif not (importing.is_importing() or attempt):
        st.info("No data is open yet. Drop your AIS files on the left, or try a sample.")
