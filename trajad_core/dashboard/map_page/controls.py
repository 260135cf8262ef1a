"""The controls above the score map."""

from dataclasses import dataclass
from functools import partial

import streamlit as st

from trajad_core.dashboard import actions, state
from trajad_core.dashboard.maps.tiles import tile_settings
from trajad_core.dashboard.state import Scored
from trajad_core.dashboard.text import plain
from trajad_core.detectors.catalogue import title


@dataclass(frozen=True)
class MapOptions:
    random: bool
    events: bool


def model_switch(scored: Scored) -> None:
    """Between the models of this data, if it has several. A select box would cut their long names."""
    if len(labels := state.model_labels(scored.data)) < 2:
        return
    with st.popover("Model", key=f"models_{scored.model_id}"):
        for model_id, label in labels.items():
            is_open = model_id == scored.model_id
            icon = f":material/radio_button_{'checked' if is_open else 'unchecked'}:"
            if st.button(plain(label), f"use_{model_id}", icon=icon, type="tertiary", wrap=True):
                state.use_model(model_id)
                st.rerun()  # the whole page: its header names the model


def detector_switch(scored: Scored) -> None:
    st.segmented_control(
        "Detector",
        scored.run.model.names,
        format_func=title,
        required=True,
        default=scored.detector,
        label_visibility="collapsed",
        **actions.on_edit("detector", scored.detector, partial(state.look_with, scored.model_id)),
    )


def map_options() -> MapOptions:
    def toggle(label: str, key: str, help_: str) -> bool:
        return st.toggle(label, key=key, help=help_, persist_state="session")

    options = MapOptions(
        toggle(
            "Random tracks", "show_random", "The simulated tracks that the threshold is calibrated against."
        ),
        toggle("Events", "show_events", "Gaps, jumps, loitering and the other named events, unless routine."),
    )
    # Drawn only while it is open: its form would add a sixth to every move of the slider.
    if (menu := st.popover("Tiles", icon=":material/layers:", key="tile_menu", on_change="rerun")).open:
        with menu, st.container(width=420):
            tile_settings()
    return options
