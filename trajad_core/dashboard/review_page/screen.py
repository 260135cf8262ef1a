"""Drawing the Review page: the brief, or one case beside the queue."""

import time
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from typing import Any

import polars as pl

from trajad_core.cases.drawings.area import area_sheet, draw_area
from trajad_core.cases.drawings.case_map import draw_map, draw_overview, sheet_of
from trajad_core.cases.drawings.rendering import render_slots
from trajad_core.cases.drawings.sheet import TO_EXPLORE
from trajad_core.cases.drawings.timeline import draw_timeline, replay
from trajad_core.cases.listing import NormalRule
from trajad_core.cases.review.casebook import Case, Review
from trajad_core.cases.review.evidence import Evidence, evidence_of
from trajad_core.cases.review.queue import (
    ALL_TRAJECTORIES,
    CASES,
    FLAGGED,
    FULL_LOG,
    HANDOVER,
    NEW,
    NO_TYPE,
    SET_ASIDE,
    Filter,
    Queue,
)
from trajad_core.cases.review.verdicts import AS_JUDGED, DECISION, DISMISSED, verdict_table
from trajad_core.dashboard.review_page.view import DeskView, export_counts
from trajad_core.detectors import catalogue
from trajad_core.services.findings import event_log, is_begun_anew, ledger_of, word_on
from trajad_core.services.models import model_id_of, refresh_note
from trajad_core.services.opened import Data, workspace
from trajad_core.services.reviewing import Handover, note_look, review_of
from trajad_core.services.watch.health import health_of
from trajad_core.services.watch.status import STILL_LEARNING
from trajad_core.units import DAY_S, HOUR_S
from trajad_core.words import time_span
from trajad_core.workspace import analysts

LISTED_AT_ONCE = 100
Screen = dict[str, Any]  # JSON for desk.js


@dataclass(frozen=True)
class Window:
    """The part of a list that is drawn."""

    listed: pl.DataFrame
    first: int
    size: int = LISTED_AT_ONCE

    @classmethod
    def holding(cls, listed: pl.DataFrame, place: int) -> "Window":
        return cls(listed, max(min(place, len(listed) - 1), 0) // LISTED_AT_ONCE * LISTED_AT_ONCE)

    @property
    def cases(self) -> list[Case]:
        return self.listed.slice(self.first, self.size).to_dicts()

    @property
    def later(self) -> int:
        return max(len(self.listed) - self.first - self.size, 0)

    @property
    def before(self) -> str:
        return self.listed["case_id"][self.first - 1]

    @property
    def after(self) -> str:
        return self.listed["case_id"][self.first + self.size]


def draw(view: DeskView) -> Screen:
    """`slots` holds the HTML of the parts of the page. Nothing is drawn if the tab's screen is current."""
    data, review = view.open()
    if not view.stamp:  # with one, the tab only renews itself, and nobody need be there
        note_look(data.id, view.analyst)
    health = health_of(data.id)
    advice = [STILL_LEARNING] if health and health.is_learning else review.advice
    if (stamp := _stamp(data, review, advice)) == view.stamp:
        return {}
    handover = view.handover(review) if view.filter.scope == HANDOVER else None
    queue = view.queue(review, handover)
    shared = {"timed": data.traffic.timed, "scored": review.model is not None, "advice": advice}
    here = view.case(review)
    case, said = _destination(view, review, queue, here)
    if case:
        screen = _case(view, review, queue, case, shared)
    elif view.case_ids and not here and view.move is None:
        # A trajectory that the open days no longer hold. The analyst may be writing on it, so it stays.
        screen = {"slots": _queue_slots(queue, None, shared), "has_left": True}
    else:
        screen = _brief(view, review, queue, handover, shared)
    screen["slots"] |= _menu_slots(data.id, review)
    return screen | {
        "stamp": stamp,
        "own_model_id": model_id_of(data.id),
        "unseen": {"ids": queue.unseen["case_id"].to_list(), "up_to": queue.unseen["unseen"].max()},
        "said": said,
        "kind_counts": queue.kinds,
        "timed": data.traffic.timed,
        "data_name": workspace().dataset(data.id).label,
        "seen_id": review.standing["id"].max() or 0,
        "export_counts": export_counts(view, review, queue, case),
    }


def warm_up(data: Data, model_id: str | None) -> None:
    """Work out what the page will need. It does not count as the analyst's look."""
    review = review_of(data, model_id)
    if len(review.cases) and (held := review.round(review.cases.row(0, named=True))):
        evidence = evidence_of(*held).close_up()
        draw_map(held[0], evidence, sheet_of(evidence), TO_EXPLORE)


def _stamp(data: Data, review: Review, advice: list[str]) -> str:
    """Differs whenever the screen would: new reports, another threshold, or another tab's verdict."""
    found = (ledger_of(data.id).version(), review.found["provisional"].sum(), model_id_of(data.id))
    saved = (
        review.standing["id"].to_list(),
        word_on(data.id),
        review.found["incident"].to_list(),
        review.tuning,
        review.is_trial,
    )
    return str(hash(repr((data.view, found, saved, advice))))


def _destination(view: DeskView, review: Review, queue: Queue, here: Case | None) -> tuple[Case | None, str]:
    """The case to show, or None for the brief, and what to tell the analyst."""
    here_id = here["case_id"] if here else None
    match view.move:
        case "open" if not here:
            return None, "That case is not in this data set."
        case "next" | "previous" as way:
            there = queue.step(here_id, 1 if way == "next" else -1) if here_id else queue.next_to_review(None)
            return review.case(there) or here, "" if there else f"There is no {way} case."
        case "onward":
            is_done = queue.total and queue.reviewed == queue.total
            return review.case(queue.next_to_review(here_id)) or here, "All are reviewed." if is_done else ""
        case "filter" if view.case_ids and not queue.is_listed(here_id):
            return review.case(queue.next_to_review(None)), ""
    return here, ""


def _brief(
    view: DeskView, review: Review, queue: Queue, handover: Handover | None, shared: dict[str, Any]
) -> Screen:
    window, wanted = Window.holding(queue.listed, view.first), view.filter
    cases = window.cases
    overview = draw_overview(
        review, [case | {"number": case["rank"]} for case in cases], TO_EXPLORE, view.sheet
    )
    nouns = {
        ALL_TRAJECTORIES: ("trajectory", "trajectories"),
        FLAGGED: ("flagged trajectory", "flagged trajectories"),
        NEW: ("new case",),
    }
    entry, log = workspace().dataset(view.data_id), event_log(view.data_id)
    slots = render_slots(
        "brief.html",
        **shared,
        queue=queue,
        dismissed=DISMISSED,
        window=window,
        overview=overview,
        extent=review.book.extent,
        whole=entry if review.shown is None and entry.first else None,
        beside=queue.beside_the_cases if wanted.scope == CASES else {},
        on_trial=catalogue.title(review.model.chosen) if review.is_trial and review.model else None,
        rules_off=log.off,
        rules_limited=log.limited,
        search_notes=log.notes,
        is_begun_anew=is_begun_anew(view.data_id),
        voyage_count=len(review.voyages),
        refreshed=refresh_note(view.model_id) if view.model_id else None,
        noun=nouns.get(wanted.scope, ("case",)),
        scope_note={SET_ASIDE: " set aside", FULL_LOG: ", listed or set aside"}.get(wanted.scope, ""),
        chosen_zone=wanted.zone,
        is_narrowed=wanted != Filter(),
        chosen_set_aside=wanted.set_aside,
        handover=(handover or view.handover(review)) if entry.has_grown or analysts.everyone() else None,
        chosen_since_s=view.since_s,
        hours_s=range(hour_s := int(time.time()) // HOUR_S * HOUR_S, hour_s - DAY_S, -HOUR_S),
        incidents=review.incidents,
        chosen_incident=wanted.incident,
    )
    return {"slots": slots, "sheet": astuple(overview.backdrop.sheet), "lines": _to_judge(review, cases)}


def _case(view: DeskView, review: Review, queue: Queue, case: Case, shared: dict[str, Any]) -> Screen:
    timed, (to_judge,) = shared["timed"], _to_judge(review, [case])
    is_muted = ("mmsi", case["mmsi"]) in workspace().mutes.all(view.data_id)
    about: dict[str, Any] = {
        "history": review.history(case["case_id"]),
        "given_for": _given_for(review, case) if timed else None,
        "is_muted": is_muted,
        "said": workspace().verdicts.log_behind(case["verdict_ids"] or [case["verdict_id"]]),
    }
    screen: Screen = {"replay": None}
    if case["outline"]:
        sheet, rule = view.sheet or area_sheet(case), None
        about |= {"case": case, "area": draw_area(review, case, sheet, TO_EXPLORE)}
    elif held := review.round(case):
        (round_it, _), evidence = held, evidence_of(*held)
        whole, evidence = sheet_of(evidence), evidence if view.is_whole else evidence.close_up()
        sheet, rule = view.sheet or sheet_of(evidence), _rule_for(evidence)
        drawn, timeline = draw_map(round_it, evidence, sheet, TO_EXPLORE), timed and draw_timeline(evidence)
        about |= {"case": evidence.case, "evidence": evidence, "drawn": drawn, "timeline": timeline}
        if timed:
            screen["replay"] = replay(round_it.book.traffic.reports, evidence, whole)
    else:
        overview = draw_overview(review, [case | {"number": case["rank"]}], TO_EXPLORE, view.sheet)
        sheet, rule = overview.backdrop.sheet, None
        about |= {"case": case, "evidence": None, "overview": overview}
    return screen | {
        "slots": render_slots("area.html" if case["outline"] else "case.html", **shared, **about)
        | _queue_slots(queue, case["case_id"], shared),
        "sheet": astuple(sheet),
        "case": to_judge
        | {"is_muted": is_muted, "rule": rule, "previous_id": queue.step(case["case_id"], -1)},
    }


def _queue_slots(queue: Queue, open_id: str | None, shared: dict[str, Any]) -> dict[str, str]:
    listed = queue.listed
    window = Window.holding(listed, listed["case_id"].index_of(open_id) or 0)
    return render_slots("queue.html", **shared, queue=queue, window=window, open_id=open_id)


def _menu_slots(data_id: str, review: Review) -> dict[str, str]:
    mutes, cases = workspace().mutes.all(data_id), review.cases
    ship_types = cases["ship_type"].drop_nulls().unique().sort().to_list()

    def described(what: str, value: str) -> tuple[str, str, Any, Any]:
        its = cases.filter(pl.col(what) == value)
        return what, value, its["name"].max() if what == "mmsi" else None, its["is_case"].sum()

    return render_slots(
        "menus.html",
        ship_types=[*ship_types, NO_TYPE],
        types_to_mute=[name for name in ship_types if ("ship_type", name) not in mutes],
        muted=[described(*mute) for mute in mutes],
        incidents=review.incidents,
        normal_rules=workspace().normal_rules.all(data_id),
    )


def _to_judge(review: Review, cases: Sequence[Case]) -> list[dict[str, Any]]:
    """With all that a verdict is stored for, so that it can be saved even when the data is gone."""
    return [
        {
            "id": case["case_id"],
            "data_id": review.dataset_id,
            # A trajectory's line gives way to a case, once it is an odd track of one.
            "ids": [case["case_id"], *([] if case["is_case"] else case["trajectory_ids"])],
            "label": case["name"] or case["mmsi"],
            "note": case["note"] or "",
            "subjects": list(map(vars, subjects)),
            **{
                name: case[name]
                for name in ("mmsi", "trajectory_id", "verdict", "in_part", "incident", "is_case")
            },
        }
        for case, subjects in zip(cases, review.subjects(cases), strict=True)
    ]


def _rule_for(evidence: Evidence) -> dict[str, Any] | None:
    case = evidence.case
    if not case["is_case"]:
        return None
    return vars(
        NormalRule(case["mmsi"], case["kinds"][0], case["lat"], case["lon"], evidence.here_nm, case["name"])
    )


def _given_for(review: Review, case: Case) -> str | None:
    """The span that the case's verdict was given for, if that is not the case's own."""
    if case["verdict_id"] is None:
        return None
    given = review.standing.filter((pl.col("id") == case["verdict_id"]).any().over(DECISION))
    (subjects,) = review.subjects([case])
    spans = {(each.odd_start_s or each.start_s, each.odd_end_s or each.end_s) for each in subjects}
    if spans == set(given.select(AS_JUDGED["start_s"], AS_JUDGED["end_s"]).rows()):
        return None
    return time_span(*verdict_table(given).select("start", "end").row(0))
