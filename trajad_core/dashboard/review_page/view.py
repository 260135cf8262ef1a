"""What one tab shows on the Review page. The browser keeps it, and sends it with every request."""

import math
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Any, Self

import polars as pl

from trajad_core.cases.drawings.sheet import Sheet
from trajad_core.cases.review.casebook import Case, Review
from trajad_core.cases.review.queue import HANDOVER, SCOPES, Filter, Queue
from trajad_core.services.handover import Handover, last_looked_s
from trajad_core.services.history import mmsis_numbered
from trajad_core.services.opened import Data, open_data
from trajad_core.services.reviewing import review_of
from trajad_core.store.period import Period


@dataclass(frozen=True)
class DeskView:
    data_id: str
    model_id: str | None = None
    detector: str | None = None
    period: Period | None = None
    filter: Filter = field(default_factory=Filter)
    case_ids: tuple[str, ...] = ()  # the open case, or the ids of what a link asks for: see `Review.case`
    move: str | None = None  # from that case: see `screen._destination`
    first: int = 0  # the place in the list of the brief's first line
    sheet: Sheet | None = None  # where the analyst has taken the map
    is_whole: bool = False  # a case's whole track, and not the close-up of what happened
    stamp: str | None = None  # of the screen that the tab has, if it asks only for changes
    since_s: float | None = None  # the hour chosen for the handover; None is the analyst's last look
    analyst: str | None = None  # set by the server

    @classmethod
    def from_json(cls, sent: dict[str, Any], analyst: str | None) -> Self:
        asked = sent["filter"]
        first_day, last_day = (
            date.fromisoformat(day) if (day := asked[end]) else None for end in ("first_day", "last_day")
        )
        wanted = Filter(
            one_of(asked["scope"], SCOPES),
            text_or_none(asked["set_aside"]),
            text_or_none(asked["verdict"]),
            str(asked["ship"]),
            tuple(map(str, asked["ship_types"])),
            first_day,
            last_day,
            **{name: text_or_none(asked.get(name)) for name in ("incident", "kind", "zone")},
            mmsis=mmsis_numbered(str(asked["ship"])),
        )
        return cls(
            data_id=str(sent["data_id"]),
            **{name: text_or_none(sent.get(name)) for name in ("model_id", "detector", "move", "stamp")},
            period=Period(*map(datetime.fromisoformat, sent["period"])) if sent.get("period") else None,
            filter=wanted,
            since_s=finite(asked["since"]) if asked.get("since") else None,
            analyst=analyst,
            case_ids=tuple(map(str, sent.get("case_ids", ()))),
            is_whole=bool(sent.get("is_whole")),
            first=max(int(sent.get("first", 0)), 0),
            sheet=Sheet(*map(finite, sent["sheet"])) if sent.get("sheet") else None,
        )

    def open(self) -> tuple[Data, Review]:
        data = open_data(self.data_id, self.period)
        return data, review_of(data, self.model_id, self.detector)

    def case(self, review: Review) -> Case | None:
        return next(filter(None, map(review.case, self.case_ids)), None)

    def queue(self, review: Review, handover: Handover | None = None) -> Queue:
        cases = review.cases
        if self.filter.scope == HANDOVER:
            case_ids = (handover or self.handover(review)).case_ids
            cases = cases.with_columns(is_handed_over=pl.col("case_id").is_in(case_ids))
        return Queue.of(cases, self.filter)

    def handover(self, review: Review) -> Handover:
        since_s = self.since_s or last_looked_s(self.data_id, self.analyst)
        return Handover.of(self.data_id, review.cases, self.analyst, since_s)


def text_or_none(value: Any) -> str | None:
    return str(value) if value else None


def finite(value: Any) -> float:
    if not math.isfinite(number := float(value)):
        raise ValueError(value)
    return number


def one_of(value: Any, choices: Any) -> Any:
    if value not in choices:
        raise ValueError(value)
    return value
