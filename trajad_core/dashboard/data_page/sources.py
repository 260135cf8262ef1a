"""Choosing what to import: uploads, a path on the server, or a sample."""

import glob
import os
from pathlib import Path

import streamlit as st
from streamlit.typing import UploadedFile

from trajad_core.dashboard.sign_in import listens_on_loopback_alone
from trajad_core.dashboard.text import callback, plain
from trajad_core.dashboard.uploads import Uploads, drop_box
from trajad_core.errors import TrajadError
from trajad_core.samples import SAMPLES
from trajad_core.services.datasets import FileSource
from trajad_core.services.opened import workspace

# Which of the server's files a visitor may name by path.

FOLDER_VARIABLE = "TRAJAD_DATA_FOLDER"
PATHS_ARE_OFF = (
    "Reading by path is off, because other machines can reach this server. "
    "Its operator can allow one folder with: trajad serve --data-folder FOLDER"
)


def confine_to(folder: Path) -> None:
    if not folder.is_dir():
        raise TrajadError(f'The data folder "{folder}" does not exist.')
    os.environ[FOLDER_VARIABLE] = str(folder.resolve())


def data_folder() -> Path | None:
    return Path(folder).resolve() if (folder := os.environ.get(FOLDER_VARIABLE)) else None


def paths_are_on() -> bool:
    return data_folder() is not None or listens_on_loopback_alone()


def allowed_path(typed: str) -> Path:
    """The file or folder that the visitor typed, if they may read it and all that it leads to."""
    if not paths_are_on():
        raise TrajadError(PATHS_ARE_OFF)
    typed = typed.strip().strip("\"'")  # as file managers copy a path
    if not typed or "\0" in typed:
        raise TrajadError("Type the path of a file or a folder.")
    if (folder := data_folder()) is None:
        return Path(os.path.expanduser(typed))  # noqa: PTH111 - pathlib's raises on an unknown user

    def confined(path: Path) -> Path:
        if not (real := Path(os.path.realpath(path))).is_relative_to(folder):
            raise TrajadError("That path leads outside the data folder. Give one inside it.")
        return real

    path = confined(folder / typed)
    # Links inside a folder, or beside a Shapefile, are followed too.
    beside = path.parent.glob(glob.escape(path.stem) + ".*") if path.suffix.lower() == ".shp" else ()
    for reached in path.rglob("*") if path.is_dir() else beside:
        confined(reached)
    return path


# Choosing what to import: uploads, a path on the server, or a sample.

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
    if not paths_are_on():
        st.caption(plain(PATHS_ARE_OFF))
        return
    where = "in the server's data folder" if data_folder() else "on this machine"
    with st.form("path_form", border=False), st.container(horizontal=True, vertical_alignment="bottom"):
        st.text_input(
            f"Or a file or folder {where}",
            key="path",
            placeholder="2025/march" if data_folder() else "~/Downloads/aisdk-2025-03-14.zip",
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
    _take(FileSource.of_path(allowed_path(st.session_state["path"])))
