"""Taking files from the browser."""

import re
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import streamlit as st
from streamlit.typing import UploadedFile

from trajad_core.dashboard.patches import release_uploads
from trajad_core.services.opened import workspace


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
