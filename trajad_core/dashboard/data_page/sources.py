"""Choosing what to import: uploads, a path on the server, or a sample."""

import streamlit as st
from streamlit.typing import UploadedFile

from trajad_core.dashboard.data_page import server_paths
from trajad_core.dashboard.text import callback, plain
from trajad_core.dashboard.uploads import Uploads, drop_box
from trajad_core.samples import SAMPLES
from trajad_core.services.datasets import FileSource
from trajad_core.services.opened import workspace

_NEW, _ADD = "New data set", "Add to this data"
_FORMATS = (
    "CSV, xlsx, Parquet, JSON, GeoJSON, GeoPackage, Shapefile, GPX or raw NMEA, also as zip, tar, gz or zst. "
    "Files given together are joined."
)


def choose_destination() -> str | None:
    """The open data set if files are to be added to it, or None if they make a new one."""
    data_id = st.session_state["open"]["data"]
    entry = workspace().dataset(data_id) if data_id else None
    can_grow = entry is not None and bool(entry.days or not entry.counts["reports"])  # it needs times
    chosen = st.segmented_control(
        "The files are",
        (_NEW, _ADD),
        default=_NEW,
        required=True,
        key=f"destination_{data_id}",
        disabled=not can_grow,
        persist_state="session",
        width="stretch",
        label_visibility="collapsed",
    )
    return data_id if chosen == _ADD else None


def offer_files() -> None:
    drop_box(
        "Upload AIS files", "ais", _take_uploads, accept_multiple_files=True, label_visibility="collapsed"
    )
    st.caption(_FORMATS)
    if not server_paths.paths_are_on():
        st.caption(plain(server_paths.PATHS_ARE_OFF))
        return
    where = "in the server's data folder" if server_paths.data_folder() else "on this machine"
    with st.form("path_form", border=False), st.container(horizontal=True, vertical_alignment="bottom"):
        st.text_input(
            f"Or a file or folder {where}",
            key="path",
            placeholder="2025/march" if server_paths.data_folder() else "~/Downloads/aisdk-2025-03-14.zip",
            help="Any size: it is read piece by piece. Set the filters first to keep only what you need.",
        )
        st.form_submit_button("Read", key="read_path", on_click=_take_path)


def offer_samples() -> None:
    st.html("<p class='data-label'>Or a sample</p>")
    with st.container(horizontal=True, gap="xsmall"):
        for key, sample in SAMPLES.items():
            source = FileSource.of_sample(key)
            st.button(sample.title, key=f"sample_{key}", help=sample.origin, on_click=_take, args=(source,))


def given_source() -> FileSource | None:
    """The files that the analyst has just given, once. Ask after the settings are drawn."""
    return st.session_state.pop("given_source", None)


def _take(source: FileSource) -> None:
    st.session_state["given_source"] = source


def _take_uploads(files: list[UploadedFile]) -> None:
    uploads = Uploads(files)
    more = f" and {len(files) - 1} more" if len(files) > 1 else ""
    _take(FileSource(uploads.names[0] + more, uploads.as_files))


@callback
def _take_path() -> None:
    _take(FileSource.of_path(server_paths.allowed_path(st.session_state["path"])))
