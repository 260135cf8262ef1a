"""Starting the dashboard's server, and keeping other websites out of it."""

import gc
import importlib.util
import os
import sys
import threading
import tomllib
import webbrowser
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any

import streamlit as st
from starlette.datastructures import Headers
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from trajad_core.dashboard import hosting, patches, sign_in
from trajad_core.dashboard.preparing import PREPARER
from trajad_core.dashboard.review_page import routes as review_routes
from trajad_core.dashboard.text import show_uncaught
from trajad_core.errors import TrajadError
from trajad_core.machine import APP_DIR, is_loopback
from trajad_core.services.datasets import prepare_first_visit
from trajad_core.services.watch.watching import end_feeds
from trajad_core.workspace import analysts


def serve(host: str, port: int | None, host_names: Sequence[str], open_browser: bool) -> None:
    names = ["localhost", "127.0.0.1", "::1", host, *host_names]
    if wrong := next((name for name in names if "*" in name.removeprefix("*.") and name != "*"), None):
        raise TrajadError(f'The host name "{wrong}" may have a * only at its start, as in *.example.org.')

    is_shared = not all(map(is_loopback, names))
    if is_shared and not analysts.everyone():
        print("Others can reach this server, so it needs a sign-in. Get a link with: trajad analyst add NAME")

    @asynccontextmanager
    async def lifespan(app: st.App) -> AsyncIterator[None]:
        _announce(host, open_browser)
        yield

    threading.Thread(target=_warm_up, daemon=True).start()
    patches.skip_search_for_components()
    app = st.App(
        _entry_point(),
        routes=[hosting.ROUTE, *review_routes.ROUTES],
        # Streamlit checks the host only where a tab connects, and not on any other route.
        middleware=[
            Middleware(TrustedHostMiddleware, allowed_hosts=list(map(_in_url, names)), www_redirect=False),
            Middleware(_same_origin_only),
            *([Middleware(sign_in.analysts_only)] if is_shared else []),
        ],
        lifespan=lifespan,
        on_script_error=show_uncaught,
    )
    chosen = {"server.address": host, "server.allowedHosts": names, "server.port": port}
    with suppress(KeyboardInterrupt):
        try:
            app.run(config=_pinned_settings() | chosen)
        finally:
            end_feeds(print)


def _pinned_settings() -> dict[str, Any]:
    """Given to the server directly, they beat the environment and every other config.toml."""
    sections = tomllib.loads((APP_DIR / ".streamlit" / "config.toml").read_text(encoding="utf-8"))
    return {f"{section}.{name}": value for section in sections for name, value in sections[section].items()}


def _entry_point() -> Callable[[], None]:
    """A function and not the script: given a script, a link straight to a page would skip app.py."""
    spec: Any = importlib.util.spec_from_file_location("trajad_app", APP_DIR / "app.py")
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module.main


def _same_origin_only(app: ASGIApp) -> ASGIApp:
    """Streamlit would admit pages on other local ports, and ask an outside service about the rest."""

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(raw=scope.get("headers", []))
        if "origin" not in headers or headers["origin"].partition("://")[2] == headers.get("host"):
            await app(scope, receive, send)
        elif scope["type"] == "websocket":
            await WebSocketClose()(scope, receive, send)
        else:
            await PlainTextResponse("Other websites may not use this dashboard.", 403)(scope, receive, send)

    return guarded


def _in_url(host: str) -> str:
    return f"[{host}]" if ":" in host else host


def _announce(host: str, open_browser: bool) -> None:
    scheme = "https" if st.get_option("server.sslCertFile") else "http"
    shown = "localhost" if host in ("0.0.0.0", "::") else _in_url(host)
    url = f"{scheme}://{shown}:{st.get_option('server.port')}"
    print(f"trajad is at {url}. Press Ctrl+C to stop it.", flush=True)
    # Without a desktop, Python would open a text browser in this terminal.
    has_desktop = sys.platform != "linux" or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    if open_browser and has_desktop:
        threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()


def _warm_up() -> None:
    """Get the first map ready while the browser is still starting, and then the other pages."""
    with suppress(TrajadError):  # the page meets it again and shows it
        prepare_first_visit()
    gc.freeze()  # or a full collection, which stalls a drag of the slider, would walk all that is loaded
    PREPARER.work()
