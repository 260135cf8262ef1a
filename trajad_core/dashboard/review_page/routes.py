"""The addresses at which the Review page asks the server. Each takes JSON."""

import json
from collections.abc import Callable
from functools import partial
from typing import Any, get_args

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from trajad_core.cases.listing import NormalRule
from trajad_core.cases.review.verdicts import LONGEST_INCIDENT, ODD_STRETCH, VERDICTS, Muted, Subject
from trajad_core.dashboard.review_page import screen
from trajad_core.dashboard.review_page.view import DeskView, Export, export, finite, one_of, text_or_none
from trajad_core.errors import TrajadError
from trajad_core.services.findings import ledger_of
from trajad_core.services.opened import workspace
from trajad_core.workspace.verdicts import JudgedCase, ReviewActions, checked_note, system_user

# Saving the actions that the browser sends. They name what they are about, and need no open data.

Action = Callable[[ReviewActions], dict[str, bool]]


def from_json(sent: dict[str, Any]) -> Action:
    token = str(sent["token"])
    match one_of(sent["do"], ("judge", "mute", "incident", "withdraw", "seen", "undo")):
        case "judge":
            verdict = one_of(sent.get("verdict"), (*VERDICTS, None))
            cases = [_judged_case(each, int(sent["seen_id"])) for each in sent["cases"]]
            for case in cases:
                one_of(verdict or case.verdict, VERDICTS)
            note = None if sent.get("note") is None else checked_note(_text(sent["note"]))
            rule = _rule(sent["rule"]) if sent.get("rule") else None
            return _changing(ReviewActions.judge, token, cases, verdict, note, str(sent["given_on"]), rule)
        case "mute":
            what = one_of(sent["what"], get_args(Muted))
            mute = (what, str(sent["value"]), bool(sent["muted"]), str(sent.get("data_id") or ""))
            return _changing(ReviewActions.set_muted, token, *mute)
        case "incident":
            incident = " ".join(_text(sent["incident"]).split())[:LONGEST_INCIDENT]
            case_ids = list(map(str, sent["ids"]))
            return _changing(ReviewActions.set_incident, token, str(sent["data_id"]), case_ids, incident)
        case "seen":
            return partial(
                _mark_as_seen, str(sent["data_id"]), list(map(str, sent["ids"])), int(sent["up_to"])
            )
        case "withdraw":
            return _changing(ReviewActions.withdraw_rule, token, int(sent["rule_id"]))
    return partial(_undo, token, str(sent["undoes"]))


def save(action: Action, author: str | None) -> dict[str, bool]:
    return action(ReviewActions(workspace().database, author))


def _changing(method: Callable[..., bool], *arguments: Any) -> Action:
    return lambda actions: {"changed": method(actions, *arguments)}


def _mark_as_seen(data_id: str, case_ids: list[str], up_to: int, _: ReviewActions) -> dict[str, bool]:
    is_there = any(entry.id == data_id for entry in workspace().datasets())
    return {"changed": is_there and ledger_of(data_id).mark_as_seen(case_ids, up_to)}


def _undo(token: str, undone_token: str, actions: ReviewActions) -> dict[str, bool]:
    return {"overruled": actions.is_overruled(undone_token), "changed": actions.undo(token, undone_token)}


def _judged_case(sent: dict[str, Any], seen_id: int) -> JudgedCase:
    its_case = (str(sent["data_id"]), str(sent["id"])) if sent.get("data_id") else ()
    return JudgedCase(
        list(map(_subject, sent["subjects"])), sent["verdict"], _text(sent["note"]), seen_id, *its_case
    )


def _subject(sent: dict[str, Any]) -> Subject:
    values: dict[str, Any] = {name: str(sent[name]) for name in ("kind", "mmsi", "counterpart")}
    values |= {name: finite(sent[name]) for name in ("start_s", "end_s", "seen_s", "lat", "lon")}
    values |= {name: text_or_none(sent.get(name)) for name in ("name", "reason", "figures")}
    values |= {name: finite(sent[name]) for name in (*ODD_STRETCH, "priority") if sent.get(name) is not None}
    return Subject(**values, timed=bool(sent["timed"]))


def _rule(sent: dict[str, Any]) -> NormalRule:
    lat, lon, radius_nm = (finite(sent[name]) for name in ("lat", "lon", "radius_nm"))
    return NormalRule(str(sent["mmsi"]), str(sent["kind"]), lat, lon, radius_nm, text_or_none(sent["name"]))


def _text(value: Any) -> str:
    """A browser can send half of an emoji, which no database stores."""
    return str(value).encode(errors="replace").decode()


MOST_BYTES = 20_000_000  # a page of dismissed cases is a few hundred kilobytes
NEVER_VALID, NOT_NOW = 400, 409  # the browser sends an action again after any answer but the first


async def _answer(request: Request) -> Response:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MOST_BYTES:
            return JSONResponse({"error": "That is too much at once. Choose fewer cases."}, NEVER_VALID)
    return await run_in_threadpool(
        respond, request.path_params["job"], bytes(body), request.scope.get("analyst")
    )


def respond(job: str, body: bytes, analyst: str | None = None) -> Response:
    analyst = analyst or system_user()
    # For each job: what reads the request, and what does the work.
    jobs: dict[str, tuple[Callable[[Any], Any], Callable[[Any], Any]]] = {
        "screen": (partial(DeskView.from_json, analyst=analyst), screen.draw),
        "act": (from_json, partial(save, author=analyst)),
        "export": (partial(Export.from_json, analyst=analyst), export),
    }
    try:
        read, work = jobs[job]
        asked = read(json.loads(body))
    except (TrajadError, LookupError, TypeError, ValueError, AttributeError) as error:
        why = error if isinstance(error, TrajadError) else "trajad cannot read this request. Reload the page."
        return JSONResponse({"error": str(why)}, NEVER_VALID)
    try:
        result = work(asked)
    except TrajadError as error:
        return JSONResponse({"error": str(error)}, NOT_NOW)
    if isinstance(result, bytes):
        return Response(result, media_type="application/octet-stream")
    return JSONResponse(result)


ROUTES = [Route("/review-desk/{job}", _answer, methods=["POST"])]
