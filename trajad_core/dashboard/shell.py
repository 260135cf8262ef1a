"""What surrounds every page."""

from collections.abc import Iterator
from contextlib import contextmanager

import streamlit as st

from trajad_core.dashboard import ASSETS, actions, patches, state
from trajad_core.dashboard.ahead import AHEAD
from trajad_core.dashboard.errors import explained, show_refusal
from trajad_core.dashboard.samples import prepare_first_visit
from trajad_core.dashboard.text import plain
from trajad_core.dashboard.train_page.training import follow_training
from trajad_core.errors import TrajadError
from trajad_core.services.opened import workspace

LOGO = (ASSETS / "logo.svg").read_text(encoding="utf-8")
_SCRIPTS = f"""<script>if (!window.trajadDownload) {{
{(ASSETS / "actions.js").read_text(encoding="utf-8")}
{patches.browser_script()}
}}</script>"""
_LAST_TYPED = """<p class="last-typed"></p><script>if (window.trajadLastTyped)
document.querySelector(".last-typed").textContent = `You last typed: ${trajadLastTyped}`</script>"""


@contextmanager
def drawing() -> Iterator[None]:
    """Round all that draws: a page, or a fragment that reruns alone."""
    with AHEAD.held_back():
        show_refusal()
        with explained():
            try:
                yield
            except TrajadError:
                if state.has_lost_something():
                    st.rerun()  # the whole page, which says what was deleted
                raise
        show_refusal()
        actions.start_downloads()


def show(page: st.Page) -> None:
    st.set_page_config(page_title=f"{page.title} · trajad")
    st.logo(LOGO)
    st.html(ASSETS / "shell.css")
    with st.container(key="scripts"):
        st.html(_SCRIPTS, unsafe_allow_javascript=True)
    if st.session_state.get("page") != page.title:
        st.session_state["page"] = page.title
        actions.unanswered_clicks().clear()
    # Always two containers, so that the page below keeps its place, and its map its pan and zoom.
    heading, notices = st.container(key="what_is_open"), st.container(key="notices")
    with drawing():
        if "open" not in st.session_state:
            with notices, st.spinner("Training on the simulated Gulf of Gdansk sample"):
                prepare_first_visit()
        if not state.restore():
            st.toast("The data set in this link is not in this workspace.")
        with notices:
            _show_deletion()
            follow_training(open_map=page.title in ("Train", "Compare"))
        heading.caption(_what_is_open())
        if (opened := st.session_state["open"])["data"]:
            AHEAD.want(opened["data"], opened["model"])
        page.run()
    actions.unanswered_clicks().clear()  # their buttons are gone, and must not act if they come back


def _show_deletion() -> None:
    if deleted := state.deleted_elsewhere():
        what = "data set" if deleted.kind == "data" else "model"
        with st.container(horizontal=True, vertical_alignment="center"):
            st.warning(f"The {what} **{plain(deleted.name)}** was deleted in another tab. Verdicts are kept.")
            st.button("Carry on without it", key="cancel_deleted", on_click=state.move_on)
        st.html(_LAST_TYPED, unsafe_allow_javascript=True)


def _what_is_open() -> str:
    opened = st.session_state["open"]
    if not opened["data"]:
        return ""
    data = workspace().dataset(opened["data"])
    model = plain(workspace().model(opened["model"]).name) if opened["model"] else "no model yet"
    return f"**{plain(data.label)}**  \n{model}"
