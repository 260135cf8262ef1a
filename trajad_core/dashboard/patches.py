"""All that reaches into Streamlit, for want of a public way.

tests/dashboard/test_patches.py has a test of each that fails when it stops working.
"""

from collections.abc import Sequence
from typing import Any

from streamlit.runtime.scriptrunner import get_script_run_ctx
from streamlit.typing import UploadedFile


def release_uploads(files: Sequence[UploadedFile]) -> None:
    """Streamlit would keep every upload in memory for as long as the tab is open."""
    context: Any = get_script_run_ctx()
    for file in files:
        context.uploaded_file_mgr.remove_file(context.session_id, file.file_id)


# Streamlit makes a step in the browser's history of every change to the URL, such as choosing a track.
# Back should lead to the last page.
HISTORY_SCRIPT = """
const push = history.pushState.bind(history);
history.pushState = (state, title, url) =>
  new URL(url, location.href).pathname === location.pathname
    ? history.replaceState(state, title, url)
    : push(state, title, url);
"""
