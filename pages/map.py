"""Tracks coloured by score, the threshold, and the ranked table."""

import polars as pl
import streamlit as st

from trajad_core.cases.review.verdicts import verdicts_of
from trajad_core.dashboard import state
from trajad_core.dashboard.maps.basemap import map_and_side_panel
from trajad_core.dashboard.maps.time_bar import time_bar_of
from trajad_core.dashboard.shell import drawing
from trajad_core.dashboard.views import threshold_panel as panel
from trajad_core.dashboard.views.live_view import show_if_live
from trajad_core.dashboard.views.ranked_table import chosen_row, ranked_table, ranking_of, ship_search
from trajad_core.dashboard.views.score_map import detector_switch, map_options, model_switch, score_map
from trajad_core.model.model import retrain_advice
from trajad_core.services.opened import workspace


@st.fragment
@drawing()
def scores(verdicts: pl.Series, advice: str | None) -> None:
    scored = state.require_run()
    data, ranking = scored.data, ranking_of(scored.data, scored.run, scored.detector)
    threshold, time_bar = panel.current_threshold(scored, ranking), time_bar_of(data)
    caught, period = ranking.calibration.at(threshold), time_bar.period if time_bar else None

    with st.container(horizontal=True, vertical_alignment="center"):
        with st.container(horizontal=True, width="content", vertical_alignment="center"):
            model_switch(scored)
            detector_switch(scored)
        rows = ship_search(data, ranking, period)
        st.space("stretch")
        options = map_options()
    map_panel, side_panel = map_and_side_panel()
    with map_panel:
        score_map(data, ranking, threshold, options, time_bar, chosen_row(rows))
    with side_panel:
        panel.show_counts(ranking, threshold, caught)
        panel.threshold_slider(scored, ranking, threshold)
        with st.container(gap="xsmall"):  # so that what follows keeps its place as these come and go
            panel.show_watch(scored)
            panel.show_notes(advice, *scored.run.model.notes)
            panel.show_reach(scored)
            panel.show_verdict_counts(ranking, threshold, verdicts)
            panel.show_weakness(ranking)
            panel.show_manoeuvres(caught)
        ranked_table(data, ranking, threshold, rows, period, verdicts)


if show_if_live():
    st.stop()
opened = state.require_run()
advice = retrain_advice(opened.run.scores[opened.detector])
scores(verdicts_of(opened.data.trajectories, workspace().verdicts.standing())["verdict"], advice)
