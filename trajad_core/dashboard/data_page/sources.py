"""Choosing what to import: uploads, a path on the server, or a sample."""

import streamlit as st
from streamlit.typing import UploadedFile

from trajad_core.dashboard import state
from trajad_core.dashboard.data_page import server_paths
from trajad_core.dashboard.data_page.importing import Source, forget_attempt, uploaded_source
from trajad_core.dashboard.errors import callback
from trajad_core.dashboard.samples import add_sample
from trajad_core.dashboard.text import plain
from trajad_core.dashboard.uploads import drop_box
from trajad_core.errors import TrajadError
from trajad_core.samples import SAMPLES

_FORMATS = (
    "CSV, xlsx, Parquet, JSON, GeoJSON, GeoPackage, Shapefile, GPX or raw NMEA, also as zip, tar, gz or zst. "
    "Files given together are joined."
)


def choose_source() -> Source | None:
    """The files that the analyst has just given, if any."""
    uploaded, named = _upload(), _path()
    return uploaded or named


def _upload() -> Source | None:
    def take(files: list[UploadedFile]) -> None:
        st.session_state["uploaded_source"] = uploaded_source(files)

    drop_box("Upload AIS files", "ais", take, accept_multiple_files=True, label_visibility="collapsed")
    st.caption(_FORMATS)
    return st.session_state.pop("uploaded_source", None)


def _path() -> Source | None:
    if not server_paths.paths_are_on():
        st.caption(plain(server_paths.PATHS_ARE_OFF))
        return None
    where = "in the server's data folder" if server_paths.data_folder() else "on this machine"
    with st.form("path_form", border=False), st.container(horizontal=True, vertical_alignment="bottom"):
        typed = st.text_input(
            f"Or a file or folder {where}",
            key="path",
            placeholder="2025/march" if server_paths.data_folder() else "~/Downloads/aisdk-2025-03-14.zip",
            help="Any size: it is read piece by piece. Set the filters first to keep only what you need.",
        )
        if not st.form_submit_button("Read", key="read_path"):
            return None
    try:
        path = server_paths.allowed_path(typed)
    except TrajadError as error:
        st.error(plain(error))
        return None
    return Source(path.name[-80:] or "Data", [path])


def offer_samples() -> None:
    @callback
    def open_sample(key: str) -> None:
        forget_attempt()
        state.use_data(add_sample(key))

    st.html("<p class='data-label'>Or a sample</p>")
    with st.container(horizontal=True, gap="xsmall"):
        for key, sample in SAMPLES.items():
            st.button(
                sample.title, key=f"sample_{key}", help=sample.origin, on_click=open_sample, args=(key,)
            )
