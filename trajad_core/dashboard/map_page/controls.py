"""The controls above the score map."""

from dataclasses import dataclass

import streamlit as st

from trajad_core.dashboard import state
from trajad_core.dashboard.errors import callback
from trajad_core.dashboard.state import Scored
from trajad_core.detectors.catalogue import title
from trajad_core.services.opened import workspace


@dataclass(frozen=True)
class MapOptions:
    random: bool
    events: bool
    online: bool


def model_switch(scored: Scored) -> None:
    """Between the models of this data, if it has several."""
    names = {entry.id: entry.name for entry in state.models_of(scored.data)}
    if len(names) > 1:
        chosen = st.selectbox(
            "Model",
            names,
            list(names).index(scored.model_id),
            format_func=names.__getitem__,
            key=f"model_{scored.model_id}",
            label_visibility="collapsed",
            width=280,
        )
        if chosen != scored.model_id:
            state.use_model(chosen)
            st.rerun()  # the whole page: its header names the model


def detector_switch(scored: Scored) -> None:
    @callback
    def switched() -> None:
        workspace().choose_detector(scored.model_id, st.session_state["detector"])

    st.session_state["detector"] = scored.detector
    st.segmented_control(
        "Detector",
        scored.run.model.names,
        format_func=title,
        required=True,
        key="detector",
        on_change=switched,
        label_visibility="collapsed",
    )


def map_options() -> MapOptions:
    def toggle(label: str, key: str, help_: str) -> bool:
        return st.toggle(label, key=key, help=help_, persist_state="session")

    return MapOptions(
        toggle(
            "Random tracks", "show_random", "The simulated tracks that the threshold is calibrated against."
        ),
        toggle("Events", "show_events", "Gaps, jumps, loitering and the other named events."),
        toggle(
            "Online tiles", "show_online", "Fetches a street map from CARTO, which then sees where you look."
        ),
    )
