"""The paper's study on the open data, and the trained detectors side by side."""

from functools import partial

import streamlit as st

from trajad_core.dashboard import state
from trajad_core.dashboard.compare_page import tables
from trajad_core.dashboard.compare_page.figures import show_figures
from trajad_core.dashboard.compare_page.launch import show_advice, show_phases, study_controls
from trajad_core.dashboard.compare_page.trained import show_trained

data = state.require_trajectories()
with st.container():
    results = study_controls(data)
    views = {"How the study works": show_phases}
    if results:
        show_advice(data, results)
        views = {
            "Detectors": partial(tables.show_detectors, data, results),
            "Ranking": partial(tables.show_ranking, data, results),
            "Representations": partial(tables.show_representations, data, results),
            "Scores and maps": partial(show_figures, data, results),
            "Networks": partial(tables.show_networks, data, results),
            "The paper's conclusions": partial(tables.show_conclusions, results),
        }
views["Your trained detectors"] = partial(show_trained, data)

tabs = st.tabs(list(views), key=f"compare_tab_{len(views)}", on_change="rerun")
for tab, show in zip(tabs, views.values(), strict=True):
    if tab.open:
        with tab:
            show()
