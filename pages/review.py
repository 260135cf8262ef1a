"""The brief, and a verdict on each case."""

import streamlit as st

from trajad_core.dashboard import state
from trajad_core.dashboard.review_page.desk import show_desk, what_is_open

above = st.container(key="above_desk")  # for spinners and messages, which must not make the desk start again
with above:
    opened = what_is_open()
show_desk(opened)  # also without data: it may hold a note that is being typed
with above:
    state.require_data()
