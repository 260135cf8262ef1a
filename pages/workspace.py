"""Everything saved: data sets, models and verdicts."""

import streamlit as st

from trajad_core.dashboard.text import plain
from trajad_core.dashboard.views.saved import (
    score_if_asked,
    show_datasets,
    show_fit,
    show_models,
    show_verdicts,
)
from trajad_core.services.opened import workspace

summary = st.container()
datasets, models = st.columns(2, gap="medium")
with datasets, st.container(gap="xsmall"):
    show_datasets()
with models, st.container(gap="xsmall"):
    show_models()
with summary:
    score_if_asked()
    show_fit()
show_verdicts()
st.caption(
    f"Everything is saved as it is made, in {plain(workspace().folder)}. Copy that folder to back it up."
)
