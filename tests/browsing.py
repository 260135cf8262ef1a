"""A real server and a guarded browser, for the browser tests and the dashboard benchmark."""

import io
import os
import socket
import subprocess
import sys
import time
import weakref
from urllib.parse import urlsplit

import numpy as np
from PIL import Image
from playwright.sync_api import expect
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg

CHROMIUM_FLAGS = [
    "--use-angle=swiftshader",
    "--disable-gpu-compositing",  # on an emulated GPU, it costs more than all else that a page does
    "--enable-unsafe-swiftshader",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
# Without a GPU, painting a map takes both cores for up to a second. After this script, WebGL draws nothing.
NO_PAINT = """for (const draw of ["Arrays", "Elements", "ArraysInstanced", "ElementsInstanced"])
  WebGL2RenderingContext.prototype["draw" + draw] = () => {}; null"""
# A map that is painted without smoothing its edges takes a quarter less time.
ROUGH_PAINT = """const context = HTMLCanvasElement.prototype.getContext;
HTMLCanvasElement.prototype.getContext = function (kind, options) {
  return context.call(this, kind, { ...options, antialias: false });
}; null"""

# Only a failing test waits this long, so it can allow for a very busy machine.
PATIENCE_S = int(os.environ.get("TEST_PATIENCE_S", 120))
# Whatever a test does, with a browser or without: a page that writes to a widget's key fails it.
FORBID_REWRITING = """
from streamlit.runtime.state.session_state_proxy import SessionStateProxy, get_session_state

def set_unless_a_widget(proxy, key, value, write=SessionStateProxy.__setitem__):
    assert key not in get_session_state()._state._key_id_mapper, f"{key} is a widget's: use actions.on_edit"
    write(proxy, key, value)

SessionStateProxy.__setitem__ = set_unless_a_widget
"""
SERVE = f"{FORBID_REWRITING}\nfrom trajad_core.cli import main; main()"
# The server would search each test's data for Review, also where the test never goes there.
NO_PREPARING = """
from trajad_core.dashboard import preparing
preparing.IdleWorker.work = lambda worker: None
"""
# Each line of its input names the workspace to serve, once the work on the last one has ended.
FOLLOW_HOME = """
import os, pathlib, threading, time
from trajad_core.services import jobs

def follow_home():
    for line in open(0, closefd=False):
        while jobs.any_running():
            time.sleep(0.01)
        os.environ["TRAJAD_HOME"] = line.strip()
        pathlib.Path(line.strip()).with_name("moved").touch()

threading.Thread(target=follow_home, daemon=True).start()
"""
# Until a run ends, Streamlit keeps the last run's widgets beside the new ones, and loads their code late.
AT_REST = """() => {
  const app = document.querySelector("[data-testid=stApp]")?.dataset;
  return app?.testConnectionState === "CONNECTED" && app.testScriptState === "notRunning"
    && !document.querySelector("[data-stale=true], [data-testid=stSkeleton], [data-testid=stAppSkeleton]");
}"""


class Server:
    def __init__(self, home):
        self.home, self.process = home, None
        # On Linux the port stays bound, so that nothing else is given it before a start or a restart.
        self._claim = socket.socket()
        self._claim.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._claim.bind(("127.0.0.1", 0))
        self.port = self._claim.getsockname()[1]
        if sys.platform != "linux":
            self._claim.close()
        weakref.finalize(self, self._claim.close)
        self.url = f"http://127.0.0.1:{self.port}"

    def start(self, first="", options=(), folder=None):
        """`first` is Python for the server to run before it starts, in `folder`, with these `options`."""
        command = [
            sys.executable,
            "-c",
            f"{first}\n{SERVE}",
            "serve",
            "--port",
            str(self.port),
            "--no-browser",
            *options,
        ]
        environment = os.environ | {"TRAJAD_HOME": str(self.home)}
        self.process = subprocess.Popen(command, env=environment, cwd=folder, stdin=subprocess.PIPE)
        deadline = time.monotonic() + PATIENCE_S
        while self.process.poll() is None and time.monotonic() < deadline:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", self.port)) == 0:
                    return self
            time.sleep(0.05)
        raise RuntimeError("The server did not start.")

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()
            self.process.stdin.close()


class SharedServer(Server):
    """One process for many tests, each on its own workspace: a start and a first map take seconds."""

    is_shared = False

    def start(self, first="", **options):
        """With anything of its own to run `first`, it is a new process that no later test gets."""
        if first or options or not (self.is_shared and self.process.poll() is None):
            self.kill()
            self.is_shared = not (first or options)
            return super().start(NO_PREPARING + FOLLOW_HOME if self.is_shared else first, **options)
        (moved := self.home.with_name("moved")).unlink(missing_ok=True)
        self.process.stdin.write(f"{self.home}\n".encode())
        self.process.stdin.flush()
        deadline = time.monotonic() + PATIENCE_S
        while not moved.exists():
            assert time.monotonic() < deadline, "The server's work did not end."
            time.sleep(0.01)
        return self


def settle(page):
    """Wait for the run to end. First wait for something that it shows, or it may not have begun."""
    page.wait_for_function(AT_REST, polling=50)


def shown(locator):
    """The locator, once it is the only one of its kind, and visible, on a page at rest."""
    expect(locator.first).to_be_visible()
    settle(locator.page)
    expect(locator).to_have_count(1)
    return locator


def go(page, title):
    """Change page, and wait until the new one is drawn and the old one is gone."""
    shown(page.get_by_test_id("stHeader").get_by_role("link", name=title)).click()
    expect(page).to_have_title(f"{title} · trajad")  # which the new page's run sets
    settle(page)


class SlowLink:
    """While `is_holding`, nothing from the server reaches the tab, which so falls behind. Make it first."""

    def __init__(self, page):
        self.page, self.is_holding, self._held = page, False, []
        page.route_web_socket(lambda url: not leaves_loopback(url), self._connect)

    def _connect(self, tab):
        self._tab = tab
        tab.connect_to_server().on_message(
            lambda sent: (self._held.append if self.is_holding else tab.send)(sent)
        )

    def await_runs(self, count):
        """Until the server has ended so many runs that the tab knows nothing of."""
        kinds = lambda: [ForwardMsg.FromString(sent).WhichOneof("type") for sent in self._held]  # noqa: E731
        until(self.page, lambda: kinds().count("script_finished"), lambda ended: ended >= count)

    def release(self):
        while self._held:
            self._tab.send(self._held.pop(0))
        self.is_holding = False


def save_download(button):
    """Click it, and return the name and the content of the file that the browser saves."""
    with button.page.expect_download() as started:
        button.click()
    return started.value.suggested_filename, started.value.path().read_bytes()


def until(page, look, accept):
    """What `look` returns, once `accept` takes it. For canvases, which tell nobody when they are painted."""
    deadline = time.monotonic() + PATIENCE_S
    while not accept(seen := look()):
        assert time.monotonic() < deadline, f"Still {seen!r}"
        page.wait_for_timeout(100)  # time.sleep would stall the guard, through which all messages pass
    return seen


def pixels(locator, less_bottom_px=0):
    """Rows of red, green and blue, and the position of the first on the page."""
    box = shown(locator).bounding_box()
    picture = locator.page.screenshot(clip=box | {"height": box["height"] - less_bottom_px})
    return np.asarray(Image.open(io.BytesIO(picture)).convert("RGB"), int), (box["x"], box["y"])


def leaves_loopback(url):
    parts = urlsplit(url)
    return parts.scheme not in ("data", "blob") and parts.hostname != "127.0.0.1"


def guard(context):
    """The list of all requests that would leave loopback, and of script errors.

    CHROMIUM_FLAGS make those requests fail. To route them would pass every request through this process.
    """
    problems = []

    def note(request):
        if leaves_loopback(request.url):
            problems.append(request.url)

    context.on("request", note)
    context.on("page", lambda page: page.on("websocket", note))
    context.on("weberror", lambda error: problems.append(str(error.error)))
    return problems
