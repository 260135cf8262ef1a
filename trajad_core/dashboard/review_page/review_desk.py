"""The desk itself: queue, evidence and verdict on one screen.

It is one browser component, so that keys, zoom and the replay answer without a trip to the server. Its
map and charts are the very drawings that the report prints.
"""

from dataclasses import dataclass
from typing import Any

import polars as pl
import streamlit as st

from trajad_core.cases.drawings.case_charts import draw_timeline
from trajad_core.cases.drawings.case_map import TO_EXPLORE, draw_map
from trajad_core.cases.drawings.rendering import TEMPLATES, render
from trajad_core.cases.drawings.replay import replay
from trajad_core.cases.review.evidence import Case, Review
from trajad_core.cases.review.exports import verdict_table
from trajad_core.cases.review.queue import Queue
from trajad_core.cases.review.verdicts import LONGEST_NOTE, VERDICTS
from trajad_core.dashboard import ASSETS
from trajad_core.dashboard.errors import callback
from trajad_core.dashboard.review_page import review_state
from trajad_core.dashboard.review_page.review_state import Answer
from trajad_core.errors import TrajadError
from trajad_core.services.opened import Data, workspace
from trajad_core.words import time_span

CSS = "".join(path.read_text(encoding="utf-8") for path in (TEMPLATES / "parts.css", ASSETS / "review.css"))
JS = (ASSETS / "review.js").read_text(encoding="utf-8")
LISTED_AT_ONCE = 80


@dataclass(frozen=True)
class Window:
    """The part of the queue that is drawn, and the cases just beyond it."""

    cases: list[Case]
    first: int
    later: int
    before: str | None
    after: str | None


def show_desk(data: Data, review: Review, queue: Queue, case: Case) -> None:
    @callback
    def acted() -> None:
        if not (action := st.session_state.get("desk", {}).get("action")):
            return  # overtaken by the browser's Back button; a note stays in the tab as a draft
        try:
            answer = review_state.act(action, data, review, queue)
        except TrajadError as error:
            answer = Answer(f"Not saved. {error}", failed=True)
            if data.id not in {entry.id for entry in workspace().datasets()}:
                raise TrajadError("Not saved: that data set has been deleted.") from error
        st.session_state[f"desk_answer_{data.id}"] = (action["number"], answer)

    answers, answer = st.session_state.get(f"desk_answer_{data.id}", (None, Answer()))
    desk = st.components.v2.component("review_desk", html='<div class="desk"></div>', css=CSS, js=JS)
    shown = draw_desk(data, review, queue, case, answer) | {"answers": answers}
    desk(data=shown, key="desk", on_action_change=acted)


def draw_desk(data: Data, review: Review, queue: Queue, case: Case, answer: Answer) -> dict[str, Any]:
    evidence, timed = review.evidence(case), data.traffic.timed
    drawn = draw_map(review, evidence, TO_EXPLORE)
    html = render(
        "desk.html",
        queue=queue,
        window=_window(queue.listed, case),
        evidence=evidence,
        map=drawn,
        timed=timed,
        scored=review.model is not None,
        timeline=draw_timeline(evidence) if timed else None,
        verdicts=VERDICTS,
        longest_note=LONGEST_NOTE,
        judged_span=_judged_span(review, case) if timed else None,
        said=answer.said,
        failed=answer.failed,
        advice=review.retrain_advice,
        is_muted=("mmsi", case["mmsi"]) in workspace().mutes.all(),
    )
    return {
        "html": html,
        "case": case["case_id"],
        "verdict": case["verdict"],
        "replay": replay(data.traffic.reports, evidence, drawn.backdrop.sheet) if timed else None,
        "failed": answer.failed,
        "recorded": answer.recorded,
        "data_id": data.id,
    }


def _window(listed: pl.DataFrame, case: Case) -> Window:
    first = (listed["case_id"].index_of(case["case_id"]) or 0) // LISTED_AT_ONCE * LISTED_AT_ONCE
    stop = min(first + LISTED_AT_ONCE, len(listed))
    before = listed["case_id"][first - 1] if first else None
    after = listed["case_id"][stop] if stop < len(listed) else None
    return Window(listed[first:stop].to_dicts(), first, len(listed) - stop, before, after)


def _judged_span(review: Review, case: Case) -> str | None:
    """The span that the case's verdict was given for, if that is not the case's own."""
    if case["verdict_id"] is None:
        return None
    span = (
        verdict_table(review.standing.filter(pl.col("id") == case["verdict_id"]))
        .select("start", "end")
        .row(0)
    )
    return None if time_span(*span) == time_span(case["start"], case["end"]) else time_span(*span)
