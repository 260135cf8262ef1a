"""The paper's figures 7 to 10, from the study's own scores."""

from dataclasses import replace

import numpy as np
import plotly.graph_objects as go
import polars as pl
import streamlit as st

from trajad_core.ais.trajectories import Trajectories
from trajad_core.calibration.thresholds import Calibration
from trajad_core.dashboard.compare_page.tables import choose_measure
from trajad_core.dashboard.maps.basemap import show_map
from trajad_core.dashboard.maps.layers import css_line, hosted_rows, layer, line_layer
from trajad_core.dashboard.maps.track_layers import density_layer, paths_of, tooltips
from trajad_core.model.settings import Settings
from trajad_core.services.opened import Data
from trajad_core.study.advice import is_anchored
from trajad_core.study.cell import HELD_OUT, PAPER_WAY, Measure
from trajad_core.study.results import StudyResults

MOST_DRAWN = 60  # more hide each other
ORANGE, PURPLE, GREEN, BLACK = (217, 95, 2), (94, 60, 153), (0, 135, 100), (22, 38, 46)
Colour = tuple[int, int, int]


def show_tracks(
    data: Data, tracks: Trajectories, groups: dict[str, tuple[Colour, np.ndarray]], key: str
) -> None:
    """`groups` maps a legend label to a colour and rows of `tracks`, the most telling first."""
    layers, note = [density_layer(data, 0.25)], ""
    for number, (label, (colour, rows)) in enumerate(groups.items()):
        if len(rows) > MOST_DRAWN:
            note = f"The {MOST_DRAWN} oddest of each kind are drawn."
        if len(rows):
            some = tracks.take(rows[:MOST_DRAWN])
            path = paths_of(some, data.frame)
            lines = hosted_rows(tooltips(some).with_columns(path, at=path.list.tail(2), detail=pl.lit(label)))
            # A ship at anchor is too small to see as a line, so each track ends in a dot.
            dots = {"getPosition": "@@=at", "getFillColor": colour, "radiusMinPixels": 3.5, "pickable": True}
            layers.append(line_layer(f"{key}_lines{number}", lines, [*colour, 200], 1.6, pickable=True))
            layers.append(layer("ScatterplotLayer", f"{key}_ends{number}", lines, **dots))
    legend = {f"{label} ({len(rows):,})": css_line(colour, 2) for label, (colour, rows) in groups.items()}
    roomy = data.frame.widened(0.05)  # clear of the legend
    show_map(data.frame, layers, key, 500, look_at=roomy, legend=legend, note=note)


ODDEST = 10
PAPER_FIGURE_SIZE = (2, 400)  # the dimensions and K of the paper's own figure 10


def show_figures(data: Data, results: StudyResults) -> None:
    way = choose_measure("figure_measure", (HELD_OUT, PAPER_WAY))
    winners = {winner.encoding.title: winner for winner in results.winners.values()}
    default = list(results.winners).index(PAPER_FIGURE_SIZE)
    chosen = st.selectbox("Representation for the auto-encoder and the GMM", winners, default, width=420)
    auto_encoder, gmm = (replace(winners[chosen], detectors=(name,)) for name in ("ae", "gmm"))

    left, right = st.columns(2)
    with left:
        st.markdown("**How badly the auto-encoder rebuilds each trajectory** (the paper's figure 7)")
        _score_chart(results.scores(auto_encoder, way), "Reconstruction error", "figure_7")
    with right:
        st.markdown("**How unlikely the GMM finds each trajectory** (figure 8)")
        _score_chart(results.scores(gmm, way), "Minus log likelihood", "figure_8")
    left, right = st.columns(2)
    with left:
        _network_map(data, results, way)
    with right:
        st.markdown(f"**The {ODDEST} oddest real trajectories, by auto-encoder and by GMM** (figure 10)")
        _oddest_map(data, results, way, auto_encoder, gmm)


def _score_chart(scores: Calibration, axis: str, key: str) -> None:
    figure, first = go.Figure(), 1
    for name, values, colour in (("Real", scores.real, "#0b6380"), ("Random", scores.random, "#6b4fa0")):
        numbers = np.arange(first, first := first + len(values))
        marker = {"size": 5, "color": colour, "symbol": "circle" if name == "Real" else "diamond"}
        figure.add_scatter(x=numbers, y=values, name=name, mode="markers", marker=marker)
    figure.add_scatter(
        x=[1, first],
        y=[scores.random_threshold] * 2,
        name=f"Threshold: flags {scores.at(scores.random_threshold).real_flagged} real",
        mode="lines",
        line={"color": "#c2410c", "dash": "dash", "width": 1.5},
    )
    figure.update_layout(
        xaxis_title="Trajectory number",
        yaxis_title=axis,
        legend={"orientation": "h", "y": 1.02, "yanchor": "bottom"},
        margin={"t": 30, "b": 10, "l": 10, "r": 10},
    )
    st.plotly_chart(
        figure, height=290, key=key, config={"displayModeBar": False}, alt=f"{axis} by trajectory"
    )


def _network_map(data: Data, results: StudyResults, way: Measure) -> None:
    if (network := results.best_network(way)) is None:
        st.info("No network could be trained on this data.")
        return
    st.markdown(f"**Real trajectories flagged by the best network, {network.title}** (figure 9)")
    rows = results.false_positives(network, way)
    anchored = is_anchored(results.trajectories)[rows]
    groups = {"Under way": (ORANGE, rows[~anchored]), "At anchor": (BLACK, rows[anchored])}
    show_tracks(data, results.trajectories, groups, "figure_9")


def _oddest_map(
    data: Data, results: StudyResults, way: Measure, auto_encoder: Settings, gmm: Settings
) -> None:
    by_encoder, by_gmm = (results.oddest(cell, way, ODDEST) for cell in (auto_encoder, gmm))
    groups = {
        "Both": (ORANGE, np.intersect1d(by_encoder, by_gmm)),
        "Auto-encoder only": (PURPLE, np.setdiff1d(by_encoder, by_gmm)),
        "GMM only": (GREEN, np.setdiff1d(by_gmm, by_encoder)),
    }
    show_tracks(data, results.trajectories, groups, "figure_10")
