import os
import shutil
import time

import pytest
from browsing import CHROMIUM_FLAGS, FORBID_REWRITING, NO_PAINT, PATIENCE_S, Server, guard
from hypothesis import settings
from playwright.sync_api import expect, sync_playwright
from streamlit.runtime.pages_manager import PagesManager
from streamlit.testing.v1 import AppTest

from trajad_core.machine import APP_DIR
from trajad_core.services import jobs
from trajad_core.services.opened import workspace

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")
exec(FORBID_REWRITING, {})


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """No test touches the real workspace."""
    monkeypatch.setenv("TRAJAD_HOME", str(tmp_path / "home"))
    yield tmp_path / "home"
    while jobs.any_running():  # such as the default model after an import
        time.sleep(0.02)


@pytest.fixture(scope="session")
def chromium():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        message = "Browser tests need Chromium on PATH."
        pytest.fail(message) if os.environ.get("CI") else pytest.skip(message)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=CHROMIUM_FLAGS)
        yield browser
        browser.close()


@pytest.fixture
def server(home):
    """`trajad serve` on this test's workspace. Fill the workspace first, then call `start()`."""
    running = Server(home)
    yield running
    running.kill()


@pytest.fixture
def page(chromium, request):
    """A 1440×900 tab. The test fails on any request that would leave loopback, or any script error."""
    context = chromium.new_context(viewport={"width": 1440, "height": 900})
    context.set_default_timeout(PATIENCE_S * 1000)
    expect.set_options(timeout=PATIENCE_S * 1000)
    problems = guard(context)
    if not request.node.get_closest_marker("painted"):
        context.add_init_script(NO_PAINT)
    yield context.new_page()
    context.close()
    assert problems == []


@pytest.fixture
def app(monkeypatch):
    """The dashboard without a browser, on an empty workspace. Call `run()`, `switch_page("pages/….py")`."""
    # As in `trajad serve`. Otherwise a switch of page would run that page alone, without app.py.
    monkeypatch.setattr(PagesManager, "is_pages_directory_enabled", False)
    workspace().remember("visited", True)
    return AppTest.from_file(str(APP_DIR / "app.py"), default_timeout=120)
