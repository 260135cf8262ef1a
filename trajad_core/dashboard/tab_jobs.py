"""The background work that this tab follows: one import and one training, on whichever page it is."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import streamlit as st

from trajad_core.dashboard import state
from trajad_core.dashboard.text import plain
from trajad_core.errors import Cancelled, TrajadError
from trajad_core.services import jobs
from trajad_core.services.jobs import Job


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


@st.fragment(run_every=0.3)
def show_progress(job: Job, key: str) -> None:
    """A progress bar and a Cancel button. Reruns the page when the job ends."""
    if not job.running:
        st.rerun()
    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.progress(job.share, plain(job.doing))
        st.button("Cancel", key=f"cancel_{key}", on_click=job.cancel, icon=":material/close:")
