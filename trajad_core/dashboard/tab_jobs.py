"""The background work that this tab follows, on whichever page it is: one import and one training."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import streamlit as st

from trajad_core.dashboard import actions, state
from trajad_core.dashboard.text import plain
from trajad_core.errors import Cancelled, TrajadError
from trajad_core.model.settings import Settings
from trajad_core.services import jobs, models
from trajad_core.services.jobs import Job
from trajad_core.services.opened import Data, workspace


def follow(kind: str, job: Job | None) -> None:
    """The URL names the job too, so that a refresh finds it again."""
    st.session_state.setdefault("jobs", {})[kind] = job
    state.set_in_url(kind, job.id if job else None)


def followed(kind: str) -> Job | None:
    """Running, or finished and not yet collected."""
    known = st.session_state.get("jobs", {})
    follow(kind, job := known[kind] if kind in known else jobs.find(st.query_params.get(kind)))
    return job


@contextmanager
def collecting(kind: str) -> Iterator[None]:
    """Stop following a job once its result is dealt with. After an interruption, the next run does so."""
    try:
        yield
    except Exception:  # which Streamlit's interruptions are not
        follow(kind, None)
        raise
    follow(kind, None)


def result_or_notice(job: Job, cancelled: str) -> Any:
    """A finished job's result, or None after saying why it has none."""
    try:
        return job.result()
    except Cancelled:
        st.info(cancelled)
    except TrajadError as error:
        st.error(plain(error))
    return None


@st.fragment(run_every=0.5)  # each run costs the browser a twentieth of a second
def show_progress(job: Job, key: str) -> None:
    """A progress bar and a Cancel button. Reruns the page once the job has ended and no dialog is open."""
    if not (job.running or st.session_state[actions.DIALOG_IS_OPEN]):
        st.rerun()
    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.progress(job.share, plain(job.doing))
        st.button("Cancel", key=f"cancel_{key}", on_click=job.cancel, icon=":material/close:")


def choose_leaving_out(data: Data) -> int:
    """The one switch that every Train button obeys. Returns how many trajectories it leaves out."""
    if not (confirmed := int(models.confirmed_anomalies(data).sum())):
        return 0
    is_on = st.checkbox(
        f"Leave out confirmed anomalies ({confirmed:,})",
        value=True,
        key="leave_out_confirmed",
        help="They are still scored, but the detectors do not learn them as normal.",
        persist_state="session",
    )
    return confirmed if is_on else 0


def start_training(data: Data, settings: Settings, open_map: bool = True) -> None:
    """Every page then shows its progress. Call it from the page and not from a callback."""
    if is_training():
        st.toast("This tab is already training a model. Wait for it, or cancel it.")
        return
    job = models.start_training(data, settings, st.session_state.get("leave_out_confirmed", True))
    follow("training", job)
    st.session_state["stay_after_training"] = not open_map
    st.rerun()


def is_training() -> bool:
    return followed("training") is not None


def follow_training(on_a_training_page: bool) -> None:
    """Show this tab's training while it runs, and take up its model when it ends."""
    if (job := followed("training")) and job.running:
        show_progress(job, "training")
    elif job:
        with collecting("training"):
            if model_id := result_or_notice(job, "Training was cancelled. Nothing has changed."):
                _take_up(model_id, on_a_training_page and not st.session_state.get("stay_after_training"))
    else:
        _follow_default_training()
    if st.session_state.pop("map_is_due", False) and on_a_training_page:
        _open_map()


def _take_up(model_id: str, open_map: bool) -> None:
    entry = workspace().model(model_id)
    if entry.dataset_id != st.session_state["open"]["data"]:
        st.toast(f"**{plain(entry.name)}** is trained, and saved in the workspace.")
        return
    state.use_model(model_id)
    if open_map:
        state.look_up(None)  # on what the new model flags, and not on the last case
        st.session_state["map_is_due"] = True


def _follow_default_training() -> None:
    """In any tab that has the data open without a model."""
    opened = st.session_state["open"]
    job = models.default_training(opened["data"]) if opened["data"] and not opened["model"] else None
    if job and job.running:
        show_progress(job, "default_training")
    elif job and not state.deleted_elsewhere():
        # It has failed, or ended since this run began.
        jobs.forget(job)
        if result_or_notice(job, "Training was cancelled. The Train page can start it again."):
            st.rerun()


def _open_map() -> None:
    """Only once the browser has answered this run, and so has stopped asking for progress.

    Such a request that crosses a change of page undoes the change, or leaves the page blank.
    """
    script = "export default ({ setTriggerValue }) => { setTriggerValue('seen', true); }"
    if st.components.v2.component("echo", js=script)(key="echo", on_seen_change=lambda: None).seen:
        st.switch_page("pages/map.py")
    st.session_state["map_is_due"] = True
