"""The addresses at which the Review page asks the server. Each takes JSON."""

import json
from collections.abc import Callable
from functools import partial
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from trajad_core.errors import TrajadError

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
    # Imported here, so that the server listens before the library has loaded.
    from trajad_core.dashboard.review_page import acting, exporting, screen
    from trajad_core.dashboard.review_page.view import DeskView
    from trajad_core.workspace.verdicts import system_user

    analyst = analyst or system_user()
    # For each job: what reads the request, and what does the work.
    jobs: dict[str, tuple[Callable[[Any], Any], Callable[[Any], Any]]] = {
        "screen": (partial(DeskView.from_json, analyst=analyst), screen.draw),
        "act": (acting.from_json, partial(acting.save, author=analyst)),
        "export": (partial(exporting.Export.from_json, analyst=analyst), exporting.export),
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
