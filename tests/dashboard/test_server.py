"""Other websites stay out of the server, whatever settings lie about on the machine."""

import http.client
import json
import tomllib

import pytest
from browsing import Server

from trajad_core.machine import APP_DIR
from trajad_core.workspace import analysts
from trajad_core.workspace.store import Workspace

LAX_SETTINGS = """
[server]
enableCORS = false
enableXsrfProtection = false
corsAllowedOrigins = ["http://elsewhere.example"]
allowedHosts = ["*"]
enableAgentApi = true
baseUrlPath = "moved"
[client]
allowedOrigins = ["http://elsewhere.example"]
"""
# The server notes any attempt to learn its own address, in place of making it.
WATCH_LOOKUPS = """
from streamlit import net_util
net_util.get_external_ip = net_util.get_internal_ip = lambda: open("looked-up", "w").close()
"""
WEBSOCKET = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==",
}


@pytest.fixture(scope="module")
def lax(tmp_path_factory):
    """A server started where the home folder, the current one and the environment all lower its guard."""
    folder = tmp_path_factory.mktemp("lax")
    for place in (folder, folder / "user"):
        (place / ".streamlit").mkdir(parents=True)
        (place / ".streamlit" / "config.toml").write_text(LAX_SETTINGS)
    Workspace(folder / "home").remember("visited", True)
    server = Server(folder / "home")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(folder / "user"))
        patch.setenv("STREAMLIT_SERVER_ENABLE_CORS", "false")
        patch.setenv("TRAJAD_HOME", str(server.home))
        link = analysts.add("Day desk")
        server.start(WATCH_LOOKUPS, ["--host-name", "ais.example"], folder)
    server.cookie = ""
    server.cookie = ask(server, link[link.index("/sign-in") :]).getheader("Set-Cookie").partition(";")[0]
    yield server
    server.kill()
    assert not (folder / "looked-up").exists()


def ask(server, path, method="GET", **headers):
    connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=120)
    connection.request(method, path, headers=headers | {"Cookie": server.cookie})
    return connection.getresponse()


@pytest.mark.parametrize("origin", ["http://elsewhere.example", "http://localhost:1", "null"])
def test_only_the_dashboards_own_page_may_connect(lax, origin):
    assert ask(lax, "/_stcore/stream", Origin=lax.url, **WEBSOCKET).status == 101
    assert ask(lax, "/_stcore/stream", Origin=origin, **WEBSOCKET).status == 403
    assert ask(lax, "/files/any", Origin=origin).status == 403


@pytest.mark.parametrize("path", ["/", "/files/any", "/_stcore/health", "/media/any"])
def test_every_route_checks_the_host(lax, path):
    assert ask(lax, path, Host="elsewhere.example").status == 400
    for host in ("localhost", "[::1]:8501", "ais.example"):
        assert ask(lax, path, Host=host).status in (200, 404)


def test_the_lax_settings_have_no_effect(lax):
    assert ask(lax, "/_stcore/health").getheader("Access-Control-Allow-Origin") is None
    assert json.load(ask(lax, "/_stcore/host-config"))["allowedOrigins"] == []
    assert ask(lax, "/_stcore/upload_file/session/file", "PUT").status == 403


def test_every_switch_that_streamlits_server_has_is_pinned():
    """So that one added by a new Streamlit is noticed."""
    from streamlit import config

    pinned = tomllib.loads((APP_DIR / ".streamlit" / "config.toml").read_text(encoding="utf-8"))["server"]
    switches = {name for name in config.get_options_for_section("server") if name.startswith("enable")}
    assert switches - set(pinned) == {"enableExpensiveMemoryStats", "enableWebsocketCompression"}
