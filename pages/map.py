"""Tracks coloured by score, the threshold, and the ranked table."""

import polars as pl
import streamlit as st

from trajad_core.cases.review.matching import verdicts_of
from trajad_core.dashboard import state
from trajad_core.dashboard.map_page import threshold_panel as panel
from trajad_core.dashboard.map_page.controls import detector_switch, map_options, model_switch
from trajad_core.dashboard.map_page.ranked_table import ranked_table, selected_card, ship_search
from trajad_core.dashboard.map_page.ranking import ranking_of
from trajad_core.dashboard.map_page.score_map import score_map
from trajad_core.dashboard.shell import drawing
from trajad_core.model.drift import retrain_advice
from trajad_core.services.opened import workspace


@st.fragment
@drawing()
def scores(verdicts: pl.Series) -> None:
    scored = state.require_run()
    data, ranking = scored.data, ranking_of(scored.data, scored.run, scored.detector)
    threshold = panel.current_threshold(scored)
    caught = ranking.calibration.at(threshold)

    with st.container(horizontal=True, vertical_alignment="center"):
        with st.container(horizontal=True, width="content", vertical_alignment="center"):
            model_switch(scored)
            detector_switch(scored)
        ranks = ship_search(data, ranking)
        st.space("stretch")
        options = map_options()
    with st.container(horizontal=True, wrap=False):
        with st.container(key="map_column"):
            score_map(data, ranking, threshold, options)
            selected_card(data, ranking, threshold)
        with st.container(width=350, key="threshold_panel", gap="xsmall"):
            panel.show_counts(ranking, threshold, caught)
            panel.threshold_slider(scored, ranking, threshold)
            panel.show_reach(scored)
            panel.show_verdict_counts(ranking, threshold, verdicts)
            panel.show_weakness(ranking)
            panel.show_manoeuvres(caught)
    ranked_table(data, ranking, threshold, ranks, verdicts)


opened = state.require_run()
if advice := retrain_advice(opened.run.scores[opened.detector]):
    st.warning(advice)
scores(verdicts_of(opened.data.trajectories, workspace().verdicts.standing())["verdict"])
