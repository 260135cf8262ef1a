"""What one tab shows on the Review page, and exports of it. The browser sends it with every request."""

import math
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Any, Self

import polars as pl

from trajad_core.cases.drawings.sheet import Sheet
from trajad_core.cases.review.casebook import Case, Review
from trajad_core.cases.review.queue import HANDOVER, IS_LISTED, IS_REVIEWED, SCOPES, Filter, Queue
from trajad_core.cases.review.verdicts import ANOMALY
from trajad_core.errors import TrajadError
from trajad_core.services.history import mmsis_numbered
from trajad_core.services.opened import Data, open_data, workspace
from trajad_core.services.reporting import export_cases, make_report
from trajad_core.services.reviewing import Handover, last_looked_s, review_of
from trajad_core.store.period import Period
from trajad_core.tables import table_bytes
from trajad_core.words import count_text

AS_FILTERED, ITS_EVENTS = "The list as filtered", "Its events, a row each"
CHOICES = ("All cases", "Reviewed", "Confirmed anomalies", AS_FILTERED, ITS_EVENTS, "This case")
FORMATS = {"html": "HTML report", "csv": "CSV", "geojson": "GeoJSON", "gpkg": "GeoPackage"}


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


@dataclass(frozen=True)
class Export:
    view: DeskView
    choice: str
    format: str
    title: str
    summary: str

    @classmethod
    def from_json(cls, sent: dict[str, Any], analyst: str | None) -> Self:
        choice, format = one_of(sent["choice"], CHOICES), one_of(sent["format"], FORMATS)
        view = DeskView.from_json(sent["view"], analyst)
        return cls(view, choice, format, str(sent["title"]), str(sent["summary"]))


def choices_of(review: Review, queue: Queue, case: Case | None) -> dict[str, pl.DataFrame]:
    cases = review.cases
    chosen = (
        cases.filter(IS_LISTED),
        cases.filter(IS_REVIEWED),
        cases.filter(verdict=ANOMALY),
        queue.listed,
        queue.listed,
        cases.filter(case_id=case["case_id"]) if case else cases.clear(),
    )
    return dict(zip(CHOICES, chosen, strict=True))


def export_counts(view: DeskView, review: Review, queue: Queue, case: Case | None) -> dict[str, str]:
    counts = {name: count_text(len(cases), "case") for name, cases in choices_of(review, queue, case).items()}
    return counts | {ITS_EVENTS: count_text(len(_events_of(queue.listed, review, view)), "event")}


def _events_of(cases: pl.DataFrame, review: Review, view: DeskView) -> pl.DataFrame:
    its = pl.col("event_id").is_in(cases["event_ids"].explode(empty_as_null=False).implode())
    return review.events.filter(its, pl.col("kind") == view.filter.kind if view.filter.kind else True)


def export(asked: Export) -> bytes:
    view = asked.view
    data, review = view.open()
    cases = choices_of(review, view.queue(review), view.case(review))[asked.choice]
    if asked.format == "html":
        incident = view.filter.incident if asked.choice == AS_FILTERED else None
        words = {"title": asked.title or incident or "", "summary": asked.summary}
        case_ids = cases["case_id"].to_list()
        return make_report(data, view.model_id, view.detector, case_ids=case_ids, **words).encode()
    if cases.is_empty():
        raise TrajadError(f'"{asked.choice}" holds no case.')
    if asked.choice == ITS_EVENTS:
        return table_bytes(_events_of(cases, review, view), asked.format)
    return export_cases(review, cases, asked.format, workspace().dataset(data.id).label)
