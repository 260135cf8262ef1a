"""The review in this tab: its cases, the one on screen, and what the analyst's actions do."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import streamlit as st

from trajad_core import coast
from trajad_core.cases.review.evidence import Case, Casebook, Review, subject_of
from trajad_core.cases.review.queue import Queue
from trajad_core.cases.review.similar import Routes
from trajad_core.dashboard import state
from trajad_core.dashboard.events_page.event_state import current_events, current_zones
from trajad_core.model.model import Run
from trajad_core.services.opened import Data, kept, workspace


def require_review(data: Data) -> Review:
    """Events can be reviewed without a model. With neither, the page stops and says what to do."""
    events, standing = current_events(data).table, workspace().verdicts.standing()
    scored = state.current_scored() if len(events) else state.require_run()
    book = casebook_of(data, scored.run if scored else None)
    tuning = workspace().tuning(scored.model_id) if scored else None
    return Review(book, standing, events, current_zones(), tuning)


@kept(2)
def casebook_of(data: Data, run: Run | None) -> Casebook:
    return Casebook(data.traffic, run, *_backdrop(data))


@kept()
def _backdrop(data: Data) -> tuple[np.ndarray, Routes | None]:
    routes = Routes.of(data.trajectories) if len(data.trajectories) else None
    return coast.all_land(*data.frame.coast_box), routes


def current_case(review: Review, queue: Queue) -> Case:
    """The one in the URL, else the one last seen here or chosen on the map, else the queue's first."""
    linked, selected = st.query_params.get("case"), st.session_state["open"]["trajectory"]
    last = review.case(st.session_state.get("review_case"))
    case = review.case(linked)
    if linked and not case:
        st.toast("The case in this link is not in the open data.")
    case = case or (last if last and last["trajectory_id"] == selected else review.case(selected))
    refiltered = st.session_state.pop("review_refiltered", False)
    if not case or (refiltered and case["case_id"] not in queue.listed["case_id"]):
        # With nothing in the queue, the oddest trajectory is still worth a look.
        case = review.case(queue.next_to_review(None)) or case or review.cases.row(0, named=True)
    _go_to(case["case_id"])
    if case["trajectory_id"] != selected:
        st.session_state.pop("looked_up", None)  # or the Map page would still be looking at another ship
        state.select(case["trajectory_id"])
    return case


@dataclass(frozen=True)
class Answer:
    said: str = ""  # a few words on what was done
    recorded: tuple[int, str] | None = None  # the verdict and its case, which the tab keeps for its Undo
    failed: bool = False


def act(action: dict[str, Any], data: Data, review: Review, queue: Queue) -> Answer:
    """Do what the desk asks. `review` and `queue` are as they were when it was drawn."""
    if action["do"] == "undo":
        workspace().verdicts.undo(int(action["verdict_id"]))
        _go_to(action["case"] if review.case(action["case"]) else None)
        return Answer("Undone")
    if (case := review.case(action["case"])) is None:
        return Answer("That case is no longer in the open data.", failed=True)
    if action["do"] in ("judge", "note"):
        return _record(action, case, data, review, queue)
    return Answer(_move(action["do"], case, queue))


def _record(action: dict[str, Any], case: Case, data: Data, review: Review, queue: Queue) -> Answer:
    """An action holds only what the analyst changed, so the rest of another tab's verdict is kept."""
    case_id, ship = case["case_id"], case["name"] or case["mmsi"]
    now = case
    if not (standing := workspace().verdicts.standing()).equals(review.standing):
        now = replace(review, standing=standing).case(case_id) or case
    verdict: Any = action.get("verdict") or now["verdict"] or case["verdict"]
    note: Any = action.get("note", now["note"] or "")
    subject, given_on = subject_of(case, data.trajectories), workspace().dataset(data.id).label
    recorded = (workspace().verdicts.record(subject, verdict, note, given_on), case_id)
    if action["do"] == "note":
        return Answer(f"Saved the note: {ship}", recorded)
    _go_to(queue.next_to_review(case_id))
    if queue.unreviewed == [case_id]:
        return Answer("Saved. That was the last to review.", recorded)
    return Answer(f"Saved as {verdict}: {ship}", recorded)


def _move(what: str, case: Case, queue: Queue) -> str:
    case_id, ship = case["case_id"], case["name"] or case["mmsi"]
    match what:
        case "mute" if ("mmsi", case["mmsi"]) in workspace().mutes.all():
            workspace().mutes.remove("mmsi", case["mmsi"])
            return f"Unmuted: {ship}"
        case "mute":
            workspace().mutes.add("mmsi", case["mmsi"])
            _go_to(queue.next_ship(case_id))
            return f"Muted: {ship}"
        case "next" | "previous" as way:
            _go_to(neighbour := queue.step(case_id, 1 if way == "next" else -1))
            return "" if neighbour else f"There is no {way} case."
        case "open":
            _go_to(case_id)
    return ""


def _go_to(case_id: str | None) -> None:
    if case_id is not None:
        st.session_state["review_case"] = case_id
        state.set_in_url("case", case_id)
