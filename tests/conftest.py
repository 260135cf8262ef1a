import os
import shutil
import time
from functools import cache

import pytest
from browsing import CHROMIUM_FLAGS, FORBID_REWRITING, NO_PAINT, PATIENCE_S, ROUGH_PAINT, SharedServer, guard
from hypothesis import settings
from playwright.sync_api import expect, sync_playwright
from streamlit.runtime.pages_manager import PagesManager
from streamlit.testing.v1 import AppTest

from trajad_core.dashboard import patches
from trajad_core.machine import APP_DIR
from trajad_core.services import jobs
from trajad_core.services.opened import workspace

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")
exec(FORBID_REWRITING, {})
patches.skip_search_for_components()  # as `trajad serve` does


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
        # A test is over before optimised code would pay for its compiling.
        thrifty = ["--process-per-site", "--js-flags=--no-opt --no-maglev"]
        browser = playwright.chromium.launch(executable_path=path, args=[*CHROMIUM_FLAGS, *thrifty])
        yield browser
        browser.close()


@pytest.fixture(scope="session")
def shared_server():
    running = SharedServer(None)
    yield running
    running.kill()


@pytest.fixture
def server(shared_server, home):
    """`trajad serve` on this test's workspace. Fill the workspace first, then call `start()`."""
    shared_server.home = home
    yield shared_server
    if not shared_server.is_shared:
        shared_server.kill()


@pytest.fixture(scope="session")
def window(chromium, shared_server):
    """The browser's window that paints its maps, or the one that does not, and the problems it has met.

    A tab stays open in each. Its process then serves every later tab with the dashboard's code compiled,
    which halves the cost of opening a page.
    """

    @cache
    def opened(is_painted):
        context = chromium.new_context(viewport={"width": 1440, "height": 900})
        context.set_default_timeout(PATIENCE_S * 1000)
        context.add_init_script(ROUGH_PAINT if is_painted else NO_PAINT + ";" + ROUGH_PAINT)
        keeper = context.new_page()
        keeper.route("**", lambda route: route.fulfill(body=""))
        keeper.goto(shared_server.url)
        return context, guard(context)

    return opened


@pytest.fixture
def page(window, request):
    """A 1440×900 tab. The test fails on any request that would leave loopback, or any script error."""
    context, problems = window(bool(request.node.get_closest_marker("painted")))
    expect.set_options(timeout=PATIENCE_S * 1000)
    problems.clear()
    origins = set()

    def note_origin(sent):
        if sent.is_navigation_request():
            origins.add("/".join(sent.url.split("/")[:3]))

    context.on("request", note_origin)
    yield context.new_page()
    context.remove_listener("request", note_origin)
    keeper, *tabs = context.pages
    for tab in tabs:
        tab.close()
    context.clear_cookies()
    tools = context.new_cdp_session(keeper)
    for origin in origins:
        tools.send("Storage.clearDataForOrigin", {"origin": origin, "storageTypes": "local_storage"})
    tools.detach()
    assert problems == []


@pytest.fixture
def app(monkeypatch):
    """The dashboard without a browser, on an empty workspace. Call `run()`, `switch_page("pages/….py")`."""
    # As in `trajad serve`. Otherwise a switch of page would run that page alone, without app.py.
    monkeypatch.setattr(PagesManager, "is_pages_directory_enabled", False)
    workspace().remember("visited", True)
    return AppTest.from_file(str(APP_DIR / "app.py"), default_timeout=120)
