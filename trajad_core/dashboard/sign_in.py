"""Who is at the dashboard. A server that others can reach answers only analysts who have signed in."""

import hashlib

import streamlit as st
from starlette.requests import HTTPConnection
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from trajad_core import machine
from trajad_core.machine import is_loopback
from trajad_core.workspace import analysts
from trajad_core.workspace.analysts import Analyst

SIGNED_IN_FOR_S = 400 * 86_400  # the longest that browsers keep a cookie
SIGN_OUT_PATH = "/sign-out"
POLICY_VIOLATION = 1008  # the code that a socket closes with
_PAGE = """<!doctype html><html lang="en"><meta charset="utf-8"><title>Sign in · trajad</title>
<meta name="viewport" content="width=device-width"><link rel="icon" href="data:,">
<body style="max-width:32em;margin:20vh auto;padding:0 1em;font:17px/1.5 system-ui,sans-serif;color:#16262e">
<h1 style="color:#0b6380">trajad</h1><p><b>{}</b></p>
<p>An administrator makes a link on the server with <code>trajad analyst add NAME</code>.</p>"""


def listens_on_loopback_alone() -> bool:
    """Whether only this machine can reach the server. A further host name means a proxy, so others can."""
    return all(
        map(is_loopback, [st.get_option("server.address") or "", *st.get_option("server.allowedHosts")])
    )


def signed_in() -> Analyst | None:
    """The analyst of this tab. None on loopback, where nobody signs in."""
    return None if listens_on_loopback_alone() else analysts.holder_of(st.context.cookies.get(_cookie()))


def is_administrator() -> bool:
    """Only they are shown what deletes data or starts a feed. A disabled button could still be sent."""
    return listens_on_loopback_alone() or bool((analyst := signed_in()) and analyst.is_administrator)


def analysts_only(app: ASGIApp) -> ASGIApp:
    """Round every route and socket. It puts the analyst's name into the scope."""

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await app(scope, receive, send)
        connection = HTTPConnection(scope)
        token = connection.cookies.get(_cookie())

        async def until_removed() -> Message:
            message = await receive()
            if analysts.holder_of(token) or message["type"] != "websocket.receive":
                return message
            await send({"type": "websocket.close", "code": POLICY_VIOLATION})
            return {"type": "websocket.disconnect", "code": POLICY_VIOLATION}

        is_socket = scope["type"] == "websocket"
        if not is_socket and scope["path"] in (analysts.SIGN_IN_PATH, SIGN_OUT_PATH):
            await _sign_in_or_out(connection)(scope, receive, send)
        elif analyst := analysts.holder_of(token):
            await app({**scope, "analyst": analyst.name}, until_removed if is_socket else receive, send)
        elif is_socket:
            await WebSocketClose(POLICY_VIOLATION)(scope, receive, send)
        else:
            await _refusal("Open your personal link to sign in.")(scope, receive, send)

    return guarded


def _sign_in_or_out(connection: HTTPConnection) -> Response:
    if connection.url.path == SIGN_OUT_PATH:
        response = _refusal("You have signed out. Your personal link signs you in again.")
        response.delete_cookie(_cookie())
        return response
    if not analysts.holder_of(token := connection.query_params.get("token", "")):
        return _refusal("This link is incomplete, or has been replaced or revoked.")
    response = RedirectResponse("/", 303, {"Cache-Control": "no-store"})  # takes the token out of the address
    is_secure = "https" in (connection.url.scheme, connection.headers.get("x-forwarded-proto"))
    # Lax, so that an alert's link works from a chat.
    response.set_cookie(_cookie(), token, SIGNED_IN_FOR_S, secure=is_secure, httponly=True, samesite="lax")
    return response


def _refusal(text: str) -> Response:
    return HTMLResponse(_PAGE.format(text), 401, {"Cache-Control": "no-store"})


def _cookie() -> str:
    """Its name. Browsers share cookies among a host's ports, where another workspace may be served."""
    return f"trajad-{hashlib.sha256(bytes(machine.home().resolve())).hexdigest()[:12]}"
