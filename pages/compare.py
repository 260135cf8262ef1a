"""The paper's study on the open data, and the trained detectors side by side."""

from functools import partial

import streamlit as st

from trajad_core.dashboard import state
from trajad_core.dashboard.views import study_tables
from trajad_core.dashboard.views.comparing import (
    show_advice,
    show_figures,
    show_phases,
    show_trained,
    study_controls,
)

data = state.require_trajectories()
with st.container():
    results = study_controls(data)
    views = {"How the study works": show_phases}
    if results:
        show_advice(data, results)
        views = {
            "Manoeuvres caught": partial(study_tables.show_ranking, data, results),
            "By detector": partial(study_tables.show_detectors, data, results),
            "By representation": partial(study_tables.show_representations, data, results),
            "Scores and maps": partial(show_figures, data, results),
            "Neural networks": partial(study_tables.show_networks, data, results),
            "The paper's conclusions": partial(study_tables.show_conclusions, results),
        }
views["Your trained detectors"] = partial(show_trained, data)

# Tabs forget which was open when the analyst leaves the page.
if (key := f"compare_tab_{len(views)}") not in st.session_state:
    st.session_state["compare_opens_on"] = st.session_state.get("compare_view")
first = st.session_state.get("compare_opens_on")
tabs = st.tabs(list(views), default=first if first in views else None, key=key, on_change="rerun")
for tab, (title, show) in zip(tabs, views.items(), strict=True):
    if tab.open:
        st.session_state["compare_view"] = title
        with tab:
            show()
