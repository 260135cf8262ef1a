"""The Export menu. A file holds what the screen and the workspace hold at the click."""

from dataclasses import dataclass
from typing import Any, Self

import polars as pl

from trajad_core.cases.review.casebook import Case, Review
from trajad_core.cases.review.exports import export_cases
from trajad_core.cases.review.queue import IS_LISTED, IS_REVIEWED, Queue
from trajad_core.cases.review.verdicts import ANOMALY
from trajad_core.dashboard.review_page.view import DeskView, one_of
from trajad_core.errors import TrajadError
from trajad_core.services.opened import workspace
from trajad_core.services.reporting import make_report
from trajad_core.tables import table_bytes

AS_FILTERED, ITS_EVENTS = "The list as filtered", "Its events, a row each"
CHOICES = ("All cases", "Reviewed", "Confirmed anomalies", AS_FILTERED, ITS_EVENTS, "This case")
FORMATS = {"html": "HTML report", "csv": "CSV", "geojson": "GeoJSON", "gpkg": "GeoPackage"}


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
        return cls(
            DeskView.from_json(sent["view"], analyst),
            choice,
            format,
            str(sent["title"]),
            str(sent["summary"]),
        )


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
        its = pl.col("event_id").is_in(cases["event_ids"].explode(empty_as_null=False).implode())
        events = review.events.filter(its)
        return table_bytes(events.filter(kind=kind) if (kind := view.filter.kind) else events, asked.format)
    return export_cases(review, cases, asked.format, workspace().dataset(data.id).label)
