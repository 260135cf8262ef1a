"""What surrounds every page: the header that names what is open, and the offer to mend the workspace."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, timedelta

import streamlit as st

from trajad_core.dashboard import ASSETS, actions, patches, sign_in, state
from trajad_core.dashboard.preparing import PREPARER
from trajad_core.dashboard.tab_jobs import follow_training
from trajad_core.dashboard.text import explained, plain, show_refusal
from trajad_core.dashboard.views.imported import follow_import
from trajad_core.dashboard.views.watch_list import show_appearances
from trajad_core.errors import TrajadError
from trajad_core.services.datasets import prepare_first_visit
from trajad_core.services.opened import usual_period, workspace
from trajad_core.store.period import Period
from trajad_core.words import count_text, days_text
from trajad_core.workspace.database import WorkspaceDamaged
from trajad_core.workspace.entries import DatasetEntry
from trajad_core.workspace.store import Workspace

LOGO = (ASSETS / "logo.svg").read_text(encoding="utf-8")
_SCRIPTS = f"""<script>if (!window.trajadDownload) {{
{(ASSETS / "actions.js").read_text(encoding="utf-8")}
{patches.HISTORY_SCRIPT}
{patches.RECONNECTING_SCRIPT}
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
    st.session_state[actions.DIALOG_IS_OPEN] = False
    st.logo(LOGO)
    st.html(ASSETS / "shell.css")
    with st.container(key="scripts"):
        st.html(_SCRIPTS, unsafe_allow_javascript=True)
        _run_again_after_a_restart()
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
            _show_who()
        if (opened := st.session_state["open"])["data"]:
            PREPARER.want(opened["data"], state.chosen_period(), opened["model"])
        page.run()
    if lost := actions.unanswered_clicks():
        lost.clear()  # or they would act if their buttons came back
        st.toast(_BUTTON_IS_GONE, icon=":material/error:", duration="long")


@st.fragment(run_every=timedelta(days=1))
def _run_again_after_a_restart() -> None:
    """A page with a timer runs again when it reconnects. Without that run, its next edit would be lost."""


def _show_who() -> None:
    if analyst := sign_in.signed_in():
        with st.popover(plain(analyst.name), icon=":material/person:", key="who", wrap=False):
            st.caption("Your verdicts and notes carry this name.")
            st.html(f"<a href='{sign_in.SIGN_OUT_PATH}' target='_self'>Sign out</a>")


def _show_deletion() -> None:
    if deleted := state.deleted_elsewhere():
        what = "data set" if deleted.kind == "data" else "model"
        with st.container(horizontal=True, vertical_alignment="center"):
            st.warning(
                f"The {what} **{plain(deleted.name)}** was deleted outside this tab. Verdicts are kept."
            )
            st.button("Carry on without it", key="cancel_deleted", on_click=state.move_on)
        st.html(_LAST_TYPED.replace("KIND", deleted.kind), unsafe_allow_javascript=True)


def offer_to_restore(damage: WorkspaceDamaged) -> None:
    st.subheader("The workspace needs mending", anchor=False)
    st.error(plain(damage))
    lost = "Verdicts given since the backup are" if damage.backup else "Verdicts, notes and thresholds are"
    st.write(f"{lost} lost. Data sets and models stay, and the damaged file is kept beside the new one.")
    label = f"Restore the backup of {damage.backup}" if damage.backup else "Start anew"
    if not sign_in.is_administrator():
        st.info("Ask an administrator to open the dashboard and mend it.")
    elif actions.button(plain(label), "restore", type="primary"):
        Workspace.restore(damage.folder, damage.backup)
        st.rerun()


_ANY_DAY = (date(1970, 1, 1), date(2199, 12, 31))


def show_what_is_open() -> None:
    opened = st.session_state["open"]
    if not opened["data"]:
        return
    data = workspace().dataset(opened["data"])
    model = workspace().model(opened["model"]).name if opened["model"] else "no model yet"
    st.caption(f"**{plain(data.label)}**  \n{plain(model.replace(f' on {data.label}', ''))}", width="stretch")
    if len(data.days) > 1 or state.chosen_period():
        _choose_period(data)


def _choose_period(data: DatasetEntry) -> None:
    days, usual = list(data.days) or [date.today()], usual_period(data)
    period = state.chosen_period() or usual or Period.of_days(days[0], days[-1])
    open_days = sum(period.first_day <= day <= period.last_day for day in data.days)
    share = f" · {open_days:,} of {len(days):,} days" if open_days < len(data.days) else ""
    # A new key closes the popover, and drops what its fields held.
    key = f"{data.id}_{period.first_day}_{period.last_day}"
    label = days_text(period.first_day, period.last_day) + share
    with st.popover(label, icon=":material/date_range:", key=f"period_{key}", wrap=False):
        st.caption(
            f"This data set has reports on {count_text(len(data.days), 'day')}, "
            f"{days_text(days[0], days[-1])}. Every page shows the days chosen here, in UTC.",
            width=330,
        )
        with st.container(horizontal=True, width=330):
            first, last = (
                st.date_input(name, day, *_ANY_DAY, key=f"{name}_{key}", format="YYYY-MM-DD")
                for name, day in {"First day": period.first_day, "Last day": period.last_day}.items()
            )
        with st.container(horizontal=True, width=330):
            if actions.button("Open these days", "open_period", type="primary"):
                if any(first <= day <= last for day in data.days):
                    state.use_period(Period.of_days(first, last))
                    st.rerun()
                st.warning("There is no report from that first day to that last day.")
            st.button(
                "The latest" if usual else "All", key="reset_period", on_click=state.use_period, args=(None,)
            )
