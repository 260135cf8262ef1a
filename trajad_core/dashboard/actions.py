"""Buttons, downloads and saved fields that act on what is on screen at the moment of the click.

A callback's arguments, and the data of Streamlit's own download button, are those of the run that drew the
button. They miss a value typed just before the click, and whatever another tab has saved since. These act
in the run that the click starts, so draw them after the fields that they depend on.

assets/actions.js refuses the click on any button while a field shows a value that it does not accept,
unless the button's key starts with `cancel_` or `reset_`.
"""

import json
import re
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial, wraps
from pathlib import Path
from typing import Any

import polars as pl
import streamlit as st
from streamlit.typing import UploadedFile

from trajad_core.dashboard.hosting import HostedFile
from trajad_core.dashboard.patches import release_uploads
from trajad_core.dashboard.text import callback, refuse
from trajad_core.errors import TrajadError
from trajad_core.services.opened import workspace
from trajad_core.tables import FORMATS, table_bytes

MOST_LISTED = 8
DIALOG_IS_OPEN = "dialog_is_open"  # in the session, until the whole page runs again


def button(label: str, key: str, *, disabled: bool = False, **options: Any) -> bool:
    """True once per click, also if a further click interrupts the run before it gets here."""
    clicked = unanswered_clicks()
    st.button(label, key=key, disabled=disabled, on_click=clicked.add, args=(key,), **options)
    if key not in clicked:
        return False
    clicked.discard(key)
    return not disabled


def dialog(title: str, **options: Any) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """As `st.dialog`, but known to be open. A run of the whole page would close it, so timers start none."""

    def decorate(draw: Callable[..., None]) -> Callable[..., None]:
        @st.dialog(title, on_dismiss="rerun", **options)
        @wraps(draw)
        def opened(*given: Any) -> None:
            st.session_state[DIALOG_IS_OPEN] = True
            draw(*given)

        return opened

    return decorate


def download(label: str, make: Callable[[], bytes | str], file_name: str, key: str, **options: Any) -> None:
    """A button that calls `make` after the click and saves the result, or shows why it could not."""
    if not button(label, key, **options):
        return
    # Nothing between here and the queue lets Streamlit interrupt the run, so the file cannot be lost.
    queue = st.session_state.setdefault("downloads", [])
    try:
        content = make()
    except TrajadError as error:
        refuse(f"Nothing was downloaded. {error}")
    else:
        content = content.encode() if isinstance(content, str) else content
        queue.append(HostedFile(content, "application/octet-stream", file_name))


def table_downloads(table: pl.DataFrame, stem: str, key: str) -> None:
    with st.popover("Download", icon=":material/download:", disabled=table.is_empty()):
        for format_ in FORMATS:
            name = f"{stem}.{format_}"
            download(name, partial(table_bytes, table, format_), name, f"{key}_{format_}", width="stretch")


def removable(
    labels: dict[Any, str], what: str, key_of: Callable[[Any], str], remove: Callable[..., None]
) -> None:
    """A few things, each with a button that hands it to `remove`. Of more, a search finds the rest."""
    if len(labels) > MOST_LISTED:
        wanted = st.text_input(f"Find a {what}", key=f"{what.split()[0]}_search").strip().lower()
        labels = {thing: label for thing, label in labels.items() if wanted in label.lower()}
    remove = callback(remove)
    with st.container(gap=None):
        for thing, label in list(labels.items())[:MOST_LISTED]:
            # Keyed by the thing and not by its place, so that a double click cannot remove the next one too.
            key = key_of(thing)
            with st.container(key=f"listed_{key}", horizontal=True, vertical_alignment="center", wrap=False):
                st.text(label, width="stretch")
                st.button("Remove", f"remove_{key}", on_click=remove, args=(thing,), type="tertiary")
    if len(labels) > MOST_LISTED:
        st.button(
            f"Remove all {len(labels):,} found", on_click=remove, args=tuple(labels), icon=":material/delete:"
        )


@dataclass
class _Field:
    key: str
    value: Any  # as it was drawn, or last edited
    save: Callable[[Any], object]
    replacements: int = 0

    def save_if_edited(self) -> bool:
        # Streamlit also calls back when a browser that is a run behind repeats a replaced widget's value.
        if (value := st.session_state.get(self.key, self.value)) == self.value:
            return False
        callback(self.save)(value)
        self.value = value
        return True


def on_edit(name: str, saved: Any, save: Callable[[Any], object], is_shared: bool = False) -> dict[str, Any]:
    """The key and callback for a widget that shows a saved value. Give it `saved` as its default too.

    Only an edit calls `save`, with this field's value alone. When the saved value changes in any other way
    the widget is replaced. Never write to a widget's key: the browser's older value would count as an edit.
    """
    fields = st.session_state.setdefault("fields", {})
    field = fields.setdefault(name, _Field(name, saved, save))
    # A further click has cut its callback short, or the server has restarted. After a restart the browser's
    # value may be older than what another tab has saved, if it `is_shared`.
    if not is_shared and field.save_if_edited():
        st.rerun()
    if st.session_state.get(field.key, saved) != saved:
        count = field.replacements + 1
        field = fields[name] = _Field(f"{name}-{count}", saved, save, count)
    field.value, field.save = saved, save

    def changed() -> None:
        field.save_if_edited()

    return {"key": field.key, "on_change": changed}


def start_downloads() -> None:
    """At the end of a run, outside any popover, whose content the browser ignores while it is closed."""
    queue = st.session_state.setdefault("downloads", [])
    for file in [file for file in queue if file.was_fetched]:
        queue.remove(file)
    if queue:
        urls = [file.url(f"download {place}") for place, file in enumerate(queue)]
        script = f"<i class='script-only'></i><script>{json.dumps(urls)}.forEach(trajadDownload)</script>"
        st.html(script, unsafe_allow_javascript=True)


def unanswered_clicks() -> set[str]:
    """The keys of buttons that were clicked, and that no run has reached since."""
    return st.session_state.setdefault("clicked_buttons", set())


class Uploads:
    """Uploads kept for another import, in a file without a name: however trajad ends, they go with it."""

    def __init__(self, files: Sequence[UploadedFile]) -> None:
        self.names: list[str] = []
        self._sizes: list[int] = []
        self._lock = threading.Lock()  # a cancelled import may still be reading
        self._content = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._content.close)
        for number, file in enumerate(files, 1):
            name = re.sub(r'[\x00-\x1f/\\:*?"<>|]', "_", file.name).lstrip(".")[-60:] or "upload"
            is_taken = name.casefold() in map(str.casefold, self.names)
            self.names.append(f"{number}-{name}" if is_taken else name)
            self._sizes.append(self._content.write(file.getvalue()))

    @contextmanager
    def as_files(self) -> Iterator[list[Path]]:
        """Side by side under their own names, as a Shapefile's parts must be."""
        with workspace().scratch() as folder:
            with self._lock:
                self._content.seek(0)
                for name, size in zip(self.names, self._sizes, strict=True):
                    (folder / name).write_bytes(self._content.read(size))
            yield [folder / name for name in self.names]


def drop_box(label: str, name: str, take: Callable[[list[UploadedFile]], None], **options: Any) -> None:
    """An uploader that hands its files to `take`, and is then empty again."""
    # Only a new key empties an uploader. The browser keeps the old one until the run ends, and a file
    # dropped on it would be lost, so shell.css hides it.
    key = f"drop_box_{name}_{st.session_state.setdefault(f'{name}_taken', 0)}"

    def changed() -> None:
        given = st.session_state[key]
        listed = given if isinstance(given, list) else [given]
        if files := [file for file in listed if isinstance(file, UploadedFile)]:  # not yet released
            st.session_state[f"{name}_taken"] += 1
            release_uploads(files)
            take(files)

    st.file_uploader(label, key=key, on_change=changed, **options)
