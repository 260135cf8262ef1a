"""The Compare page: running the study, the paper's figures 7 to 10, and trained detectors side by side."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import plotly.graph_objects as go
import polars as pl
import streamlit as st

from trajad_core.ais.trajectories import Trajectories
from trajad_core.calibration.thresholds import REVIEW_SHARE, Calibration, threshold_for_share
from trajad_core.dashboard import actions, state, tab_jobs
from trajad_core.dashboard.maps.basemap import show_map
from trajad_core.dashboard.maps.layers import css_line, hosted_rows, layer, line_layer
from trajad_core.dashboard.maps.track_layers import density_layer, paths_of, tooltips
from trajad_core.dashboard.tab_jobs import choose_leaving_out, is_training, start_training
from trajad_core.dashboard.text import plain
from trajad_core.dashboard.views.study_tables import HeatCell, HeatMap, choose_measure, shade, show_grids
from trajad_core.detectors.catalogue import ENSEMBLE, title
from trajad_core.errors import TrajadError
from trajad_core.model import ensemble
from trajad_core.model.settings import Settings
from trajad_core.services import jobs
from trajad_core.services.opened import MOST_RUNS, Data, kept, open_run, workspace
from trajad_core.study.advice import is_anchored, recommend, zipped
from trajad_core.study.cell import HELD_OUT, PAPER_WAY, Measure
from trajad_core.study.results import StudyResults
from trajad_core.study.running import Study
from trajad_core.tables import table_bytes
from trajad_core.words import ship_label

PHASES = {
    "1. Diagnostic points": "Lays sets of 25, 100 and 400 landmarks over your waters, in six ways.",
    "2. Representations": "Describes each trajectory by how it passes those landmarks, in four ways.",
    "3. Selection": "Keeps the descriptions that best tell your traffic from random tracks.",
    "4. Detectors": "Trains every detector, counts its false alarms, and plants manoeuvres for it to find.",
}

MOST_DRAWN = 60  # more hide each other
ORANGE, PURPLE, GREEN, BLACK = (217, 95, 2), (94, 60, 153), (0, 135, 100), (22, 38, 46)
Colour = tuple[int, int, int]

MOST_LISTED = 1000
EQUAL_SHARE = f"Its oddest {REVIEW_SHARE:.0%}"
TO_COMPARE = Settings(("ae", "dbscan", "gmm", "kmeans"))


@kept()
def _study(data: Data) -> Study:
    return Study(data.trajectories)


def _follow_study(job_id: str) -> bool:
    """Show its progress in every tab, or once how it fell short. True while it runs."""
    if (job := jobs.find(job_id)) and job.running:
        tab_jobs.show_progress(job, "study")
        return True
    if job:
        jobs.forget(job)
        tab_jobs.result_or_notice(
            job, "Stopped. What was finished is kept, and the study carries on from there."
        )
    return False


def study_controls(data: Data) -> StudyResults | None:
    """The page's heading and buttons. Returns the fullest finished study, if any."""
    heading = st.container(horizontal=True, vertical_alignment="center")
    title = heading.container(gap=None)
    title.subheader("Which setting suits this traffic?", anchor=False)
    with heading:
        choose_leaving_out(data)
    running = _follow_study(job_id := f"study-{data.id}")
    try:
        study = _study(data)
        results = study.finished(full=True) or study.finished(full=False)
    except TrajadError as error:  # trained detectors can still be compared
        st.info(plain(error))
        return None
    title.caption(
        results.scope if results else "The paper's experiment, run on your data. It needs no labels."
    )

    def start(full: bool) -> None:
        jobs.start(partial(study.run, full), job_id)

    def button(full: bool, name: str, help_: str) -> None:
        heading.button(
            f"{'Resume' if study.is_begun(full) and not running else 'Run'} {name}",
            key="full_study" if full else "quick_study",
            type="secondary" if full else "primary",
            icon=":material/play_arrow:",
            help=help_,
            disabled=running,
            on_click=start,
            args=(full,),
        )

    if not results:
        button(False, "the quick study", "Under a minute: one draw of each set of points, and one σ.")
    if not (results and results.full):
        button(True, "the full grid", "A few minutes: five draws, three σ, and the evolved networks too.")
    if results:
        with heading:
            actions.download(
                "Download CSV",
                partial(zipped, results),
                "trajad-study.zip",
                "download_study",
                icon=":material/download:",
                help="Every table and every setting tried, as CSV files in one archive.",
            )
    return results


def show_phases() -> None:
    for column, (phase, what) in zip(st.columns(len(PHASES), border=True), PHASES.items(), strict=True):
        column.markdown(f"**{phase}**  \n{what}")
    st.caption(
        "You get one recommended setting, and tables in which a click trains any other. "
        "The study runs in the background: leave this page, or stop it and resume later."
    )


def show_advice(data: Data, results: StudyResults) -> None:
    cards = {"Recommended": recommend(results)}
    if (best := recommend(results, paper_only=True)).settings != cards["Recommended"].settings:
        cards["Best of the paper's methods"] = best
    for column, (label, advice) in zip(st.columns(len(cards), border=True), cards.items(), strict=True):
        first = label == "Recommended"
        with column, st.container(gap="xsmall"):
            with st.container(horizontal=True, vertical_alignment="center", wrap=False):
                badge = f":{'blue' if first else 'gray'}-badge[{label}]"
                st.markdown(f"{badge}  \n**{plain(advice.settings.title)}**", width="stretch")
                key, look = ("train_recommended", "primary") if first else ("train_paper_best", "secondary")
                if actions.button("Train and open the map", key, type=look, disabled=is_training()):
                    start_training(data, advice.settings)
            st.caption(plain(advice.why))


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


def show_trained(data: Data) -> None:
    opinions, sources = _choose_opinions(data)
    if len(opinions) < 2:
        _offer_training(data)
        return
    headings = dict.fromkeys(opinions, "")
    correlation = {
        label: [
            HeatCell("–") if np.isnan(value) else HeatCell(f"{value:.2f}", shade(0.5 + value / 2))
            for value in row
        ]
        for label, row in zip(opinions, ensemble.rank_agreement(opinions), strict=True)
    }
    both = {
        label: [HeatCell(f"{count:,}", shade(0.5 + count / max(row.max(), 1) / 2)) for count in row]
        for label, row in zip(opinions, ensemble.flagged_by_both(opinions), strict=True)
    }
    grids = [
        HeatMap("Agreement of their rankings: 1 is the same order, 0 is unrelated", headings, correlation),
        HeatMap("Trajectories that both flag", headings, both),
    ]
    show_grids(grids, "agreement")
    _show_lone_flags(data, ensemble.flagged_by_one(opinions), sources)


def _choose_opinions(data: Data) -> tuple[dict[str, pl.DataFrame], dict[str, tuple[str, str]]]:
    """By label: each detector's scores and flags, and its model and name."""
    models = state.model_labels(data)
    chosen = list(models)[:MOST_RUNS]
    with st.container(horizontal=True, vertical_alignment="bottom"):
        if len(models) > 1:
            chosen = st.multiselect(
                "Models to compare",
                models,
                chosen,
                format_func=lambda model_id: "Model " + models[model_id].replace(". ", ": ", 1),
                max_selections=MOST_RUNS,
                key=f"compared_{'_'.join(models)}",
                persist_state="session",
            )
        flagging = st.segmented_control(
            "Each detector flags",
            (EQUAL_SHARE, "At its threshold on the map"),
            default=EQUAL_SHARE,
            required=True,
            key="compared_flags",
            persist_state="session",
            help="An equal share is the fairer comparison: a calibrated threshold often flags nothing. "
            "Trajectories with equal scores are flagged together, so one may flag more.",
        )
    opinions: dict[str, pl.DataFrame] = {}
    sources = {}
    for model_id in chosen:
        run = open_run(data, model_id)
        model = run.model.with_tuning(*workspace().tuning(model_id))
        for name in run.scores:
            if name != ENSEMBLE:  # it agrees with its members by construction
                label = title(name) + f", model {models[model_id].partition('.')[0]}" * (len(chosen) > 1)
                threshold = model.threshold(name)
                if flagging == EQUAL_SHARE:
                    threshold = threshold_for_share(run.scores[name]["score"].sort().to_numpy(), REVIEW_SHARE)
                opinions[label] = run.table(name, threshold)
                sources[label] = model_id, name
    return opinions, sources


def _offer_training(data: Data) -> None:
    st.info(
        "Comparing takes two trained detectors or more. Train some here, or pick your own on the Train page."
    )
    if actions.button(f"Train {plain(TO_COMPARE.title)}", "train_several", disabled=is_training()):
        start_training(data, TO_COMPARE, open_map=False)


def _show_lone_flags(data: Data, alone: pl.DataFrame, sources: dict[str, tuple[str, str]]) -> None:
    if alone.is_empty():
        st.info("No trajectory is flagged by only one of these detectors.")
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        listed = f" The rarest {MOST_LISTED:,} are listed." * (len(alone) > MOST_LISTED)
        st.markdown(
            f"**Flagged by only one: {len(alone):,}.**{listed} Pick a row to see it.", width="stretch"
        )
        actions.download("Download CSV", partial(table_bytes, alone, "csv"), "flagged-by-one.csv", "lone_csv")
    shown = alone.head(MOST_LISTED).select(Detector="detector", Ship="name", MMSI="mmsi", Start="start")
    table, beside = st.columns(2)
    picked = table.dataframe(
        shown,
        height=580 if len(shown) > 15 else "content",
        hide_index=True,
        placeholder="",
        on_select="rerun",
        selection_mode="single-row-required",
        column_config={"Start": st.column_config.DatetimeColumn("Start (UTC)", format="D MMM YYYY HH:mm")},
    )
    flag = alone.row(next(iter(picked["selection"]["rows"]), 0), named=True)
    with beside:
        _show_lone_flag(data, flag, *sources[flag["detector"]])


def _show_lone_flag(data: Data, flag: dict[str, Any], model_id: str, detector: str) -> None:
    """Here and not on the Map page, whose threshold may be another one."""
    row, run = data.rows[flag["trajectory_id"]], open_run(data, model_id)
    threshold = run.model.with_tuning(*workspace().tuning(model_id)).threshold(detector)
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        ship = plain(ship_label(flag["name"], flag["mmsi"]))
        st.markdown(f"**{ship}**  \n{plain(flag['reason'])}", width="stretch")
        if not run.flagged(detector, threshold)[row]:
            st.caption("Below this detector's threshold on the Map page.", width=170)
        elif actions.button("Open on the Map page", "open_lone_flag"):
            state.look_with(model_id, detector)
            state.look_up(flag["trajectory_id"])
            st.switch_page("pages/map.py")
    show_tracks(
        data, data.trajectories, {f"Flagged by {flag['detector']}": (ORANGE, np.array([row]))}, "lone"
    )
