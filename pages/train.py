"""Choose detectors and their settings, and train."""

import streamlit as st

from trajad_core.dashboard import actions, state
from trajad_core.dashboard.tab_jobs import choose_leaving_out, is_training, start_training
from trajad_core.dashboard.text import plain
from trajad_core.dashboard.views import train_form
from trajad_core.dashboard.views.train_form import scaling_of, show_preview
from trajad_core.errors import TrajadError

data = state.require_enough_to_train()
train_form.start_from(state.current_scored())

controls, preview = st.columns([2, 3], gap="medium")
with controls, st.container(gap="xsmall"):
    st.subheader("1. Detectors", anchor=False, help=train_form.DETECTOR_HELP)
    detectors = train_form.choose_detectors()
    st.subheader(
        "2. Representation", anchor=False, help="For the auto-encoder, DBSCAN, GMM, K-means and SOM."
    )
    encoding = train_form.choose_encoding(detectors, scaling_of(data).area.side_nm)
    st.subheader("3. Calibrate and train", anchor=False)
    settings = train_form.choose_rest(detectors, encoding)
    left_out = choose_leaving_out(data)
    try:
        settings.check(data.trajectories.timed)
        is_valid = True
    except TrajadError as error:
        is_valid = False
        st.warning(plain(error))
    if is_valid and settings.unused_encoding:
        st.caption(f":orange[{settings.unused_encoding}]")
    label = f"Train on {len(data.trajectories) - left_out:,} trajectories"
    if actions.button(
        label, "train", type="primary", width="stretch", disabled=not is_valid or is_training()
    ):
        start_training(data, settings)
with preview:
    show_preview(data, encoding, settings.seed)
