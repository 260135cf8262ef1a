"""What surrounds every page."""

from collections.abc import Iterator
from contextlib import contextmanager

import streamlit as st

from trajad_core.dashboard import ASSETS, actions, patches, state
from trajad_core.dashboard.data_page.importing import follow_import
from trajad_core.dashboard.errors import explained, show_refusal
from trajad_core.dashboard.heading import show_what_is_open
from trajad_core.dashboard.preparing import PREPARER
from trajad_core.dashboard.ships_page.watch_list import show_appearances
from trajad_core.dashboard.text import plain
from trajad_core.dashboard.train_page.training import follow_training
from trajad_core.dashboard.workspace_page.restoring import offer_to_restore
from trajad_core.errors import TrajadError
from trajad_core.services.samples import prepare_first_visit
from trajad_core.workspace.backups import WorkspaceDamaged

LOGO = (ASSETS / "logo.svg").read_text(encoding="utf-8")
_SCRIPTS = f"""<script>if (!window.trajadDownload) {{
{(ASSETS / "actions.js").read_text(encoding="utf-8")}
{patches.HISTORY_SCRIPT}
}}</script>"""
_BUTTON_IS_GONE = "That click did nothing: what it was for has been deleted or changed meanwhile."
# A script runs again only if its element differs, hence the kind.
_LAST_TYPED = """<p class="last-typed KIND"></p><script>if (window.trajadLastTyped)
document.querySelector(".last-typed").textContent = `You last typed: ${trajadLastTyped}`</script>"""


@contextmanager
def drawing() -> Iterator[None]:
    """Round all that draws: a page, or a fragment that reruns alone."""
    with PREPARER.held_back():
        show_refusal()
        with explained():
            try:
                yield
            except WorkspaceDamaged as damage:
                offer_to_restore(damage)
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
    heading = st.container(key="what_is_open", horizontal=True, vertical_alignment="center", wrap=False)
    notices = st.container(key="notices")
    with drawing():
        if "open" not in st.session_state:
            with notices, st.spinner("Training on the simulated Gulf of Gdansk sample"):
                prepare_first_visit()
        state.restore()
        with notices:
            follow_import(page.title)
            follow_training(on_a_training_page=page.title in ("Train", "Compare"))
            _show_deletion()
            show_appearances()
        with heading:
            show_what_is_open()
        if (opened := st.session_state["open"])["data"]:
            PREPARER.want(opened["data"], state.chosen_period(), opened["model"])
        page.run()
    if lost := actions.unanswered_clicks():
        lost.clear()  # or they would act if their buttons came back
        st.toast(_BUTTON_IS_GONE, icon=":material/error:", duration="long")


def _show_deletion() -> None:
    if deleted := state.deleted_elsewhere():
        what = "data set" if deleted.kind == "data" else "model"
        with st.container(horizontal=True, vertical_alignment="center"):
            st.warning(
                f"The {what} **{plain(deleted.name)}** was deleted outside this tab. Verdicts are kept."
            )
            st.button("Carry on without it", key="cancel_deleted", on_click=state.move_on)
        st.html(_LAST_TYPED.replace("KIND", deleted.kind), unsafe_allow_javascript=True)
