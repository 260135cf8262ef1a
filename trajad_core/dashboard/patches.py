"""All that reaches into Streamlit, for want of a public way. tests/dashboard/test_patches.py has a test of
each that fails when it stops working. The browser's half is assets/patches.js.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx
from streamlit.typing import UploadedFile

from trajad_core.dashboard import ASSETS


def release_uploads(files: Sequence[UploadedFile]) -> None:
    """Streamlit would keep every upload in memory for as long as the tab is open."""
    context: Any = get_script_run_ctx()
    for file in files:
        context.uploaded_file_mgr.remove_file(context.session_id, file.file_id)


def browser_script() -> str:
    # Streamlit fetches the map's 3 MB of code only when the first map arrives. This has the browser load
    # it while the server is still scoring.
    static = Path(st.__file__).parent / "static"
    files = [file.relative_to(static).as_posix() for file in static.glob("static/js/DeckGlJsonChart.*.js")]
    preload = f"for (const file of {files}) import(`./${{file}}`).catch(() => {{}});"
    return (ASSETS / "patches.js").read_text(encoding="utf-8") + preload
