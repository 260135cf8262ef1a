"""The analyst's trained detectors side by side."""

from functools import partial
from typing import Any

import numpy as np
import polars as pl
import streamlit as st

from trajad_core.calibration.thresholds import REVIEW_SHARE, threshold_for_share
from trajad_core.dashboard import actions, state
from trajad_core.dashboard.compare_page.figures import ORANGE, show_tracks
from trajad_core.dashboard.compare_page.tables import HeatCell, HeatMap, shade, show_grids
from trajad_core.dashboard.text import plain
from trajad_core.dashboard.train_page.training import is_training, start_training
from trajad_core.detectors.catalogue import ENSEMBLE, title
from trajad_core.model import ensemble
from trajad_core.model.settings import Settings
from trajad_core.services.opened import MOST_RUNS, Data, open_run, workspace
from trajad_core.tables import table_bytes
from trajad_core.words import ship_label

MOST_LISTED = 1000
EQUAL_SHARE = f"Its oddest {REVIEW_SHARE:.0%}"
TO_COMPARE = Settings(("ae", "dbscan", "gmm", "kmeans"))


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
