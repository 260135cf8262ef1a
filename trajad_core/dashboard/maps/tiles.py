"""Online tiles, from a server that the analyst names. With no default, no map calls anybody unasked."""

from urllib.parse import urlsplit

import streamlit as st

from trajad_core.dashboard.text import callback
from trajad_core.errors import TrajadError
from trajad_core.services.opened import workspace

EXAMPLE = "https://tiles.example.org/{z}/{x}/{y}.png"


def tiles_in_use() -> dict[str, str] | None:
    """The server's `url` and `credit`, once this tab has turned tiles on."""
    return workspace().recall("tile_server") if st.session_state.get("tiles_on") else None


def checked_tile_url(url: str) -> str:
    try:
        parts = urlsplit(url)
        is_web = parts.scheme in ("http", "https") and bool(parts.hostname)
    except ValueError:
        is_web = False
    if not (is_web and "{z}" in url and "{x}" in url and ("{y}" in url or "{-y}" in url)):
        raise TrajadError(f"A tile server's address needs {{z}}, {{x}} and {{y}}, as in {EXAMPLE}")
    return url


def tile_settings() -> None:
    @callback
    def show() -> None:
        url, credit = (st.session_state[key].strip() for key in ("tile_url", "tile_credit"))
        workspace().remember("tile_server", {"url": checked_tile_url(url), "credit": credit})
        st.session_state["tiles_on"] = True

    server = workspace().recall("tile_server", {})
    with st.form("tile_server", border=False):
        st.text_input(
            "Online tiles",
            server.get("url", ""),
            key="tile_url",
            placeholder=EXAMPLE,
            help="A server of picture tiles that you may use. It sees where you look.",
        )
        st.text_input("Credit that its terms ask for", server.get("credit", ""), 200, key="tile_credit")
        with st.container(horizontal=True):
            st.form_submit_button("Show tiles", on_click=show)
            st.form_submit_button(
                "Hide tiles",
                on_click=lambda: st.session_state.update(tiles_on=False),
                disabled=not tiles_in_use(),
            )
