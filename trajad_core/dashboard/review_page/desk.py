"""Putting the Review page's component on the page, and following what it opens."""

import hashlib
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
import streamlit as st

from trajad_core.cases.changes import kind_label
from trajad_core.cases.drawings.rendering import TEMPLATES
from trajad_core.cases.review.queue import SCOPES, UNREVIEWED
from trajad_core.cases.review.verdicts import LONGEST_INCIDENT, LONGEST_NOTE, VERDICTS
from trajad_core.cases.routine import ODD_TRACK
from trajad_core.dashboard import state
from trajad_core.dashboard.review_page.view import CHOICES, FORMATS
from trajad_core.dashboard.sign_in import signed_in
from trajad_core.events.rules import RULES
from trajad_core.services.opened import workspace
from trajad_core.services.reviewing import review_of

BROWSER = Path(__file__).parent / "browser"


def what_is_open() -> dict[str, Any]:
    """The start of a `DeskView`. The long work is done here, where Streamlit can show a spinner."""
    if (data := state.current_data()) is None:
        return {"data_id": None}
    with st.spinner("Looking for cases"):
        scored = state.current_scored()
        model_id, detector = (scored.model_id, scored.detector) if scored else (None, None)
        if len(data.traffic.reports):  # a feed that has just started has none
            review_of(data, model_id, detector)
    period = [chosen.start.isoformat(), chosen.end.isoformat()] if (chosen := state.chosen_period()) else None
    return {"data_id": data.id, "model_id": model_id, "detector": detector, "period": period}


def show_desk(opened: dict[str, Any]) -> None:
    # The browser keeps unsaved work by address, and two workspaces may take turns on one port.
    workspace_key = hashlib.sha256(bytes(workspace().folder.resolve())).hexdigest()[:12]
    if analyst := signed_in():  # and two analysts at one desk
        workspace_key += f"/{analyst.name}"
    links = {"linked": st.query_params.get("case"), "zone": st.query_params.get("in")}
    desk = st.components.v2.component("review_desk", **_sources())(
        data={"opened": opened, "workspace": workspace_key} | links,
        key="desk",
        on_shows_change=_follow,
        on_ship_change=lambda: None,
    )
    if desk.ship:
        st.switch_page("pages/ships.py", query_params={"ship": desk.ship})


def _follow() -> None:
    """The address reopens the open case, and the Map page marks its trajectory."""
    if shows := st.session_state.get("desk", {}).get("shows"):
        state.set_in_url("case", shows.get("id"))
        state.set_in_url("in", None)
        state.set_in_url("ship", None)  # left there by a visit to the Ships page
        if shows.get("id") and shows["trajectory_id"] != st.session_state["open"]["trajectory"]:
            st.session_state.pop("looked_up", None)  # or the Map page would still be looking at another ship
            state.select(shows["trajectory_id"])


@cache
def _sources() -> dict[str, Any]:
    def joined(*paths: Path) -> str:
        return "\n".join(path.read_text(encoding="utf-8") for path in paths)

    html = jinja2.Template(joined(BROWSER / "desk.html"), autoescape=True).render(
        scopes=SCOPES,
        kinds=sorted(((kind, kind_label(kind)) for kind in (*RULES, ODD_TRACK)), key=lambda each: each[1]),
        unreviewed=UNREVIEWED,
        verdicts=VERDICTS,
        longest_note=LONGEST_NOTE,
        longest_incident=LONGEST_INCIDENT,
        export_choices=CHOICES,
        export_formats=FORMATS,
    )
    css = joined(TEMPLATES / "parts.css", BROWSER / "desk.css")
    return {"html": html, "css": css, "js": joined(*sorted(BROWSER.glob("*.js")))}
