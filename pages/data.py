"""Load files or a sample, or add to the open data, and see what came in."""

import streamlit as st

from trajad_core.dashboard import ASSETS, state
from trajad_core.dashboard.views import import_form, imported
from trajad_core.dashboard.views.import_form import choose_settings, settings_for_adding
from trajad_core.dashboard.views.imported import follow_up, show_overview
from trajad_core.dashboard.views.live_view import offer_feed, show_undelivered

st.html(ASSETS / "data.css")
controls, result = st.columns([3, 7], gap="medium")
notices = result.container(key="import_notices")
with controls, st.container(gap="xsmall"):
    with st.container(horizontal=True, vertical_alignment="center"):
        st.subheader("Load AIS tracks", anchor=False, width="stretch")
        offer_feed()
    add_to = import_form.choose_destination()
    import_form.offer_files()
    if not add_to:
        import_form.offer_samples()
    settings = settings_for_adding(add_to) if add_to else choose_settings()
    if source := import_form.given_source():
        imported.start_import(source, settings, add_to)
    if attempt := None if imported.is_importing() else imported.last_attempt():
        follow_up(attempt, settings, add_to, notices)

with result, st.container(gap="xsmall"):
    if data := state.current_data():
        if attempt and attempt.problem:
            st.subheader("Still open", anchor=False)
        show_undelivered(data.id)
        show_overview(data)
    elif not (imported.is_importing() or attempt):
        st.info("No data is open yet. Drop your AIS files on the left, or try a sample.")
