"""What the browser loads beside the page: files by URL, and components of our own."""

import hmac
import json
import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, Self
from urllib.parse import quote
from weakref import WeakValueDictionary

import streamlit as st
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from trajad_core.computing import computed_once
from trajad_core.dashboard import ASSETS
from trajad_core.dashboard.text import callback

# Files that the browser fetches by URL: map data, so that a rerun sends only what changed, and downloads.
#
# Data behind a URL is also never evaluated, as a string starting with "@@=" inside a map's description is.

_SECRET = secrets.token_bytes(32)
# A file is on offer for as long as a tab or a cache holds it.
_by_token: "WeakValueDictionary[str, HostedFile]" = WeakValueDictionary()


@dataclass(eq=False)
class HostedFile:
    content: bytes
    mimetype: str = "application/json"
    download_name: str = ""  # if given, the browser saves the file and does not show it
    was_fetched: bool = field(default=False, init=False)

    @classmethod
    def json(cls, value: Any) -> Self:
        return cls(json.dumps(value, separators=(",", ":"), allow_nan=False).encode())

    def url(self, slot: str) -> str:
        """The tab holds the file until another takes its slot. Equal map data has the same URL."""
        st.session_state.setdefault("hosted_files", {})[slot] = _by_token.setdefault(self._token, self)
        return f"files/{self._token}"

    @computed_once
    def _token(self) -> str:
        """Nobody can guess it, even from the content. On loopback the URL is the only permission."""
        if self.download_name:
            return secrets.token_hex(32)
        return hmac.digest(_SECRET, self.content, "sha256").hex()


def _send(request: Request) -> Response:
    if (file := _by_token.get(request.path_params["token"])) is None:
        return PlainTextResponse("This file is no longer on offer. Go back to the dashboard.", 404)
    file.was_fetched = True
    headers = {
        "Cache-Control": "private, max-age=86400, immutable",
        "Content-Encoding": "identity",  # compressing a map takes longer than sending it
        "Content-Security-Policy": "sandbox allow-downloads",
        "X-Content-Type-Options": "nosniff",
    }
    if file.download_name:
        disposition = f"attachment; filename*=UTF-8''{quote(file.download_name, safe='')}"
        headers |= {"Cache-Control": "no-store", "Content-Disposition": disposition}
    return Response(file.content, headers=headers, media_type=file.mimetype)


ROUTE = Route("/files/{token}", _send)


def component(name: str) -> Callable[..., Any]:
    """The one whose HTML, CSS and JavaScript in assets/ have this name."""
    return st.components.v2.component(name, **_sources(name))


@cache
def _sources(name: str) -> dict[str, Any]:
    return {path.suffix[1:]: path.read_text(encoding="utf-8") for path in ASSETS.glob(f"{name}.*")}


def mount(mounted: Callable[..., Any], key: str, shown: Any, **acts: Any) -> Mapping[str, Any]:
    """The browser gets `shown` as `data.json`. What it sends under a name goes to the act of that name."""

    def receive(name: str) -> None:
        if acts[name] and (sent := st.session_state[key].get(name)):
            acts[name](sent)

    callbacks = {f"on_{name}_change": callback(partial(receive, name)) for name in acts}
    # As text: Streamlit would load pandas to learn that the lists are no tables.
    return mounted(data={"json": json.dumps(shown, default=vars)}, key=key, **callbacks)
