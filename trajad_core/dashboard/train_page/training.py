"""Training from the dashboard: in the background, saved as soon as it ends."""

from dataclasses import replace
from functools import partial

import numpy as np
import streamlit as st

from trajad_core.dashboard import jobs, state
from trajad_core.dashboard.text import plain
from trajad_core.model.settings import Settings
from trajad_core.model.training import train
from trajad_core.progress import Progress, part
from trajad_core.services.opened import Data, workspace


def train_and_save(
    data: Data, settings: Settings, progress: Progress, leave_out: np.ndarray | None = None
) -> str:
    run = train(data.trajectories, settings, part(progress, 0, 0.97), leave_out)
    progress(0.97, "Saving")
    entry = workspace().dataset(data.id)
    model = replace(run.model, segmentation=entry.options.get("segmentation", {}))
    model_id = workspace().add_model(model, f"{settings.title} on {entry.label}", data.id)
    workspace().save_scores(data.id, model_id, run.scores)
    workspace().remember(f"model/{data.id}", model_id)
    return model_id


def start_training(data: Data, settings: Settings, leave_out: np.ndarray | None = None) -> None:
    """Every page then shows its progress, and the map opens when it ends."""
    work = partial(train_and_save, data, settings, leave_out=leave_out)
    st.session_state["training"] = jobs.start(("training", data.id), work)


def is_training() -> bool:
    return "training" in st.session_state


def follow_training(open_map: bool) -> None:
    """Show the open data's training while it runs, and take up its model when it ends."""
    data_id = st.session_state["open"]["data"]
    current, in_url = jobs.find(("training", data_id)), st.query_params.get("training")
    is_running = current is not None and current.running
    # The URL says so too, for a refresh during which the training ends.
    was_following = st.session_state.pop("training", None) is current or in_url == data_id
    state.set_in_url("training", data_id if is_running else None)
    if current and is_running:
        st.session_state["training"] = current
        jobs.show_progress(current, "training")
    elif current and was_following:
        if current.error:
            st.error(plain(current.error))
        elif current.cancelled:
            st.info("Training was cancelled. Nothing has changed.")
        else:
            state.use_model(current.result)
            if open_map:  # on what the new model flags, and not on the last case
                state.look_up(None)
            st.session_state["map_is_due"] = True
    if st.session_state.pop("map_is_due", False) and open_map:
        _open_map()


def _open_map() -> None:
    """Only once the browser has answered this run, and so has stopped asking for progress.

    Such a request that crosses a change of page undoes the change, or leaves the page blank.
    """
    script = "export default ({ setTriggerValue }) => { setTriggerValue('seen', true); }"
    if st.components.v2.component("echo", js=script)(key="echo", on_seen_change=lambda: None).seen:
        st.switch_page("pages/map.py")
    st.session_state["map_is_due"] = True
