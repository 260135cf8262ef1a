"""The threshold slider, and what the threshold catches."""

import html
import json
from functools import partial
from typing import Any

import numpy as np
import polars as pl
import streamlit as st

from trajad_core.calibration.manoeuvres import KINDS
from trajad_core.calibration.thresholds import REVIEW_SHARE, Caught
from trajad_core.cases.review.verdicts import ANOMALY, DISMISSED
from trajad_core.dashboard import actions
from trajad_core.dashboard.hosting import component
from trajad_core.dashboard.state import Scored
from trajad_core.dashboard.text import callback, plain
from trajad_core.dashboard.views.ranked_table import Ranking
from trajad_core.services import models
from trajad_core.services.opened import workspace
from trajad_core.words import score_text


def current_threshold(scored: Scored, ranking: Ranking) -> float:
    """The saved threshold, or where the slider is in the middle of a drag."""
    move = _last_move()
    return scored.threshold if move.get("released", True) else ranking.axis.score_at(move["place"])


def _last_move() -> dict[str, Any]:
    return st.session_state.get("slider", {}).get("move") or {}


def show_counts(ranking: Ranking, threshold: float, caught: Caught) -> None:
    flagged, total = ranking.flagged_count(threshold), len(ranking.order)
    st.html(
        '<div class="tallies">'
        f'<div><b id="real-flagged">{flagged:,}</b> of {total:,} <span>trajectories flagged</span></div>'
        f'<div><b id="random-caught">{caught.random_flagged}</b> of {caught.random_total} '
        "<span>random tracks caught</span></div></div>"
    )


def threshold_slider(scored: Scored, ranking: Ranking, threshold: float) -> None:
    """Real against random scores, with the slider as their axis. It reports while it is dragged."""
    axis, calibration = ranking.axis, ranking.calibration
    save = callback(partial(workspace().set_threshold, scored.model_id, scored.detector))

    def moved() -> None:
        # Once: the browser repeats its last move with every run, also when another detector is shown.
        if (move := _last_move()).get("released") and move["number"] != st.session_state.get("saved_move"):
            save(axis.score_at(move["place"]))
            st.session_state["saved_move"] = move["number"]

    shown = {
        **ranking.histograms,
        "place": float(axis.place(threshold)),
        "threshold": score_text(threshold),
        "calibrated": float(axis.place(calibration.random_threshold)),
        "ticks": [score_text(axis.score_at(place)) for place in np.linspace(0, 1, 5)],
        "answering": _last_move().get("number"),
    }
    # As text: Streamlit would load pandas to learn that the lists are no tables.
    component("slider")(data={"json": json.dumps(shown)}, key="slider", on_move_change=moved)

    flagged, total = ranking.flagged_count(threshold), len(ranking.order)
    # A typed share stays while it is true, because any other value replaces the field under the cursor.
    percent = st.session_state.get("typed_percent")
    if percent is None or round(percent / 100 * total) != flagged:
        percent = 100 * flagged / total

    def typed(percent: float) -> None:
        st.session_state["typed_percent"] = percent
        save(ranking.threshold_for(percent / 100, flagged))

    with st.container(
        key="share_row", horizontal=True, vertical_alignment="center", gap="xsmall", wrap=False
    ):
        st.markdown("% to review", width="content")
        st.number_input(
            "% to review",
            *(0.0, 100.0),
            step=max(0.5, 100 / total),
            format="%.1f",
            value=percent,
            label_visibility="collapsed",
            **actions.on_edit("share", percent, typed, is_shared=True),
        )
        st.button(
            "Calibrated",
            on_click=save,
            args=(calibration.random_threshold,),
            help="The paper's rule: the highest threshold that flags every random track, marked ▲.",
        )
        st.button(
            "Default",
            on_click=save,
            args=(None,),
            help=f"Calibrated for the paper's detectors; {REVIEW_SHARE:.0%} of traffic with Local habits.",
        )


def show_notes(*notes: str | None) -> None:
    for note in filter(None, notes):
        st.markdown(f":small[:orange[{plain(note)}]]")


def show_watch(scored: Scored) -> None:
    """Whether this is what the watch uses, and the way to make it so."""
    watch = models.watch_model(scored.data.id)
    if watch and watch.is_same_as(scored.model_id, scored.detector, scored.threshold):
        st.caption("The watch uses this model and threshold.")
        return
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", wrap=False):
        st.caption("On trial: Review shows these flags, and nothing is alerted.")
        st.button(
            "Use for the watch",
            key="use_for_watch",
            on_click=callback(models.choose),
            args=(scored.data.id, scored.model_id, scored.detector),
            help="What it flags at this threshold joins the cases, and is alerted from now on.",
        )


def show_reach(scored: Scored) -> None:
    if workspace().model(scored.model_id).dataset_id != scored.data.id:
        st.caption(":orange[A change here is saved with the model,] and applies to its other data too.")


def show_weakness(ranking: Ranking) -> None:
    if ranking.is_weak:
        st.caption(
            ":orange[Here this detector finds simulated manoeuvres little better than chance.] Train on "
            "more traffic, or see on the Compare page whether another does better."
        )


def show_verdict_counts(ranking: Ranking, threshold: float, verdicts: pl.Series) -> None:
    if verdicts.is_null().all():
        return
    flagged = verdicts.filter(pl.Series(ranking.run.flagged(ranking.detector, threshold)))
    confirmed, dismissed = (
        f"**{flagged.is_in(kinds).sum()} of {verdicts.is_in(kinds).sum()}**"
        for kinds in ([ANOMALY], [*DISMISSED])
    )
    st.markdown(f":small[Flags {confirmed} confirmed and {dismissed} dismissed cases.]")


def show_manoeuvres(at_threshold: Caught) -> None:
    if not (caught := at_threshold.manoeuvres):
        st.caption("Simulated manoeuvres are off: no trajectory is long enough to hold one.")
        return
    bars = "".join(
        f'<div style="--share:{caught[name]:.0%}" title="{html.escape(kind.description)}">'
        f"<span>{kind.label}</span><span>{caught[name]:.0%}</span></div>"
        for name, kind in KINDS.items()
        if name in caught
    )
    share = sum(caught.values()) / len(caught)
    # Its label changes with every move, and the key keeps it open meanwhile.
    with st.expander(f":small[Simulated manoeuvres caught: **{share:.0%}**]", key="manoeuvres"):
        st.caption("Planted in copies of the training trajectories, and never used in fitting.")
        st.html(f'<div class="shares">{bars}</div>')
