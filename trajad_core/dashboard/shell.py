"""What surrounds every page."""

from collections.abc import Iterator
from contextlib import contextmanager

import streamlit as st

from trajad_core.dashboard import ASSETS, state
from trajad_core.dashboard.ahead import AHEAD
from trajad_core.dashboard.errors import explained, show_refusal
from trajad_core.dashboard.samples import prepare_first_visit
from trajad_core.dashboard.server import preload_script
from trajad_core.dashboard.text import plain
from trajad_core.dashboard.train_page.training import follow_training
from trajad_core.services.opened import workspace

LOGO = (ASSETS / "logo.svg").read_text(encoding="utf-8")


@contextmanager
def drawing() -> Iterator[None]:
    """Round all that draws: a page, or a fragment that reruns alone."""
    with AHEAD.held_back(), explained():
        show_refusal()
        yield


def show(page: st.Page) -> None:
    st.set_page_config(page_title=f"{page.title} · trajad")
    st.logo(LOGO)
    st.html(ASSETS / "shell.css")
    with st.container(key="scripts"):
        st.html(ASSETS / "clicks.html", unsafe_allow_javascript=True)
        st.html(ASSETS / "history.html", unsafe_allow_javascript=True)
        st.html(preload_script(), unsafe_allow_javascript=True)
    # Always two containers, so that the page below keeps its place, and its map its pan and zoom.
    heading, notices = st.container(key="what_is_open"), st.container(key="notices")
    with drawing():
        if is_new_tab := "open" not in st.session_state:
            with notices, st.spinner("Training on the simulated Gulf of Gdansk sample"):
                prepare_first_visit()
        if not state.restore() and is_new_tab:
            st.toast("The data set in this link is not in this workspace.")
        with notices:
            follow_training(open_map=page.title in ("Train", "Compare"))
        heading.caption(_what_is_open())
        if (opened := st.session_state["open"])["data"]:
            AHEAD.want(opened["data"], opened["model"])
        page.run()


def _what_is_open() -> str:
    opened = st.session_state["open"]
    if not opened["data"]:
        return ""
    data = workspace().dataset(opened["data"])
    model = plain(workspace().model(opened["model"]).name) if opened["model"] else "no model yet"
    return f"**{plain(data.label)}**  \n{model}"
