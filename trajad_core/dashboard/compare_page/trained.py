"""The analyst's trained detectors side by side."""

from functools import partial

import numpy as np
import polars as pl
import streamlit as st

from trajad_core.calibration.thresholds import REVIEW_SHARE, threshold_for_share
from trajad_core.dashboard import jobs, state
from trajad_core.dashboard.compare_page.grids import Cell, Grid, shade, show_grids
from trajad_core.dashboard.compare_page.launch import follow
from trajad_core.dashboard.errors import callback
from trajad_core.dashboard.text import plain
from trajad_core.dashboard.train_page.training import train_and_save
from trajad_core.detectors.catalogue import ENSEMBLE
from trajad_core.model.settings import Settings
from trajad_core.services.opened import MOST_RUNS, Data, open_run, workspace
from trajad_core.study import agreement
from trajad_core.tables import table_bytes

MOST_LISTED = 1000
EQUAL_SHARE = f"Its oddest {REVIEW_SHARE:.0%}"
TO_COMPARE = Settings(("ae", "dbscan", "gmm", "kmeans"))


def show_trained(data: Data) -> None:
    opinions, sources = _choose_opinions(data)
    if len(opinions) < 2:
        _offer_training(data)
        return
    numbers = {f"No. {number}": "" for number in range(1, len(opinions) + 1)}
    correlation = {
        label: [
            Cell("–") if np.isnan(value) else Cell(f"{value:.2f}", shade(0.5 + value / 2)) for value in row
        ]
        for label, row in zip(opinions, agreement.rank_agreement(opinions), strict=True)
    }
    both = {
        number: [Cell(f"{count:,}", shade(0.5 + count / max(row.max(), 1) / 2)) for count in row]
        for number, row in zip(numbers, agreement.flagged_by_both(opinions), strict=True)
    }
    grids = [
        Grid("Agreement of their rankings: 1 is the same order, 0 is unrelated", numbers, correlation),
        Grid("Trajectories that both flag", numbers, both),
    ]
    show_grids(grids, "agreement")
    _show_lone_flags(agreement.flagged_by_one(opinions), sources)


def _choose_opinions(data: Data) -> tuple[dict[str, pl.DataFrame], dict[str, tuple[str, str]]]:
    """By label: each detector's scores and flags, and its model and name."""
    models = {entry.id: entry.name for entry in state.models_of(data)}
    chosen = list(models)[:MOST_RUNS]
    with st.container(horizontal=True, vertical_alignment="bottom"):
        if len(models) > 1:
            chosen = st.multiselect(
                "Models to compare",
                models,
                chosen,
                format_func=models.__getitem__,
                max_selections=MOST_RUNS,
            )
        flagging = st.segmented_control(
            "Each detector flags",
            (EQUAL_SHARE, "At its threshold on the map"),
            default=EQUAL_SHARE,
            required=True,
            help="An equal share is the fairer comparison: a calibrated threshold often flags nothing. "
            "Trajectories with equal scores are flagged together, so one may flag more.",
        )
    opinions: dict[str, pl.DataFrame] = {}
    sources = {}
    for model_id in chosen:
        run, tuned = open_run(data, model_id), workspace().tuning(model_id)[1]
        for name in run.scores:
            if name != ENSEMBLE:  # it agrees with its members by construction
                label = f"No. {len(opinions) + 1}: {Settings((name,), run.model.settings.encoding).title}"
                label += f", model {chosen.index(model_id) + 1}" * (len(chosen) > 1)
                threshold = tuned.get(name, run.model.default_threshold(name))
                if flagging == EQUAL_SHARE:
                    threshold = threshold_for_share(run.scores[name]["score"].sort().to_numpy(), REVIEW_SHARE)
                opinions[label] = run.table(name, threshold)
                sources[label] = model_id, name
    return opinions, sources


def _offer_training(data: Data) -> None:
    st.info(
        "Comparing takes two trained detectors or more. Train some here, or pick your own on the Train page."
    )
    key = ("training to compare", data.id)
    if not follow(key, "Training was cancelled. Nothing has changed."):
        work = partial(train_and_save, data, TO_COMPARE)
        st.button(
            f"Train {plain(TO_COMPARE.title)}",
            key="train_several",
            on_click=callback(jobs.start),
            args=(key, work),
        )


def _show_lone_flags(alone: pl.DataFrame, sources: dict[str, tuple[str, str]]) -> None:
    if alone.is_empty():
        st.info("No trajectory is flagged by only one of these detectors.")
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        listed = f" The rarest {MOST_LISTED:,} are listed." * (len(alone) > MOST_LISTED)
        st.markdown(
            f"**Flagged by only one: {len(alone):,}.**{listed} Pick a row to see it on the map.",
            width="stretch",
        )
        content = partial(table_bytes, alone, "csv")
        st.download_button("Download CSV", content, "flagged-by-one.csv", "text/csv", on_click="ignore")
    shown = alone.head(MOST_LISTED).select(
        Detector="detector", Ship="name", MMSI="mmsi", Start="start", Reason="reason"
    )
    picked = st.dataframe(
        shown,
        hide_index=True,
        placeholder="",
        on_select="rerun",
        selection_mode="single-row",
        column_config={"Start": st.column_config.DatetimeColumn("Start (UTC)", format="D MMM YYYY HH:mm")},
    )
    for row in picked["selection"]["rows"]:
        model_id, name = sources[alone["detector"][row]]
        workspace().choose_detector(model_id, name)
        state.use_model(model_id)
        state.look_up(alone["trajectory_id"][row])
        st.switch_page("pages/map.py")
