"""Go through the flagged trajectories and the events, and give each a verdict."""

import streamlit as st

from trajad_core.cases.review.queue import Queue
from trajad_core.dashboard import state
from trajad_core.dashboard.review_page.controls import choose_filter, export_menu, mute_menu
from trajad_core.dashboard.review_page.review_desk import show_desk
from trajad_core.dashboard.review_page.review_state import current_case, require_review

data = state.require_data()
with st.container():  # for its spinners, which must not shift the desk
    review = require_review(data)
with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
    queue = Queue.of(review.cases, choose_filter(data, review))
    case = current_case(review, queue)
    st.space("stretch")
    mute_menu(review)
    export_menu(data, review, queue, case)
show_desk(data, review, queue, case)
