"""All that reaches into Streamlit, for want of a public way.

Each has a test that fails when it stops working: see tests/dashboard/test_patches.py.
"""

from collections.abc import Sequence
from typing import Any

from streamlit.components.v2.component_manager import BidiComponentManager
from streamlit.runtime.scriptrunner import get_script_run_ctx
from streamlit.typing import UploadedFile


def release_uploads(files: Sequence[UploadedFile]) -> None:
    """Streamlit would keep every upload in memory for as long as the tab is open."""
    context: Any = get_script_run_ctx()
    for file in files:
        context.uploaded_file_mgr.remove_file(context.session_id, file.file_id)


def skip_search_for_components() -> None:
    """As it starts, Streamlit would read every installed package's metadata. trajad declares its own."""
    manager: Any = BidiComponentManager
    manager.discover_and_register_components = lambda self, **options: None


# Streamlit makes a step in the browser's history of every change to the URL, such as choosing a track.
# Back should lead to the last page.
HISTORY_SCRIPT = """
const push = history.pushState.bind(history);
history.pushState = (state, title, url) =>
  new URL(url, location.href).pathname === location.pathname
    ? history.replaceState(state, title, url)
    : push(state, title, url);
"""

# A restarted server knows no widget until it has run the page, so an edit or a click before that would look
# accepted and be lost. Until then the page is dimmed and takes none. Review keeps its own work meanwhile,
# so there it stays in use, and the dialog that would swallow its keys is closed.
RECONNECTING_SCRIPT = """
let isWaiting = false, hasRun = false;
new MutationObserver(() => {
  const state = document.querySelector("[data-testid=stApp]")?.dataset;
  if (state?.testConnectionState !== "CONNECTED") [isWaiting, hasRun] = [true, false];
  else if (state.testScriptState === "running") hasRun = true;
  else if (hasRun && state.testScriptState === "notRunning") isWaiting = false;
  const page = document.querySelector("[data-testid=stMain]"), desk = document.querySelector(".st-key-desk");
  if (page) [page.inert, page.style.opacity] = isWaiting && !desk ? [true, 0.5] : [false, ""];
  if (isWaiting && desk) document.querySelector("[role=dialog] [aria-label=Close]")?.click();
}).observe(document.body, {
  subtree: true,
  childList: true,
  attributeFilter: ["data-test-connection-state", "data-test-script-state"],
});
"""
