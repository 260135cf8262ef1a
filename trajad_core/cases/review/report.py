"""One HTML file that hands a review over: no script, no outside link, and one printed page per case."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

import polars as pl

from trajad_core.cases.drawings.area import area_sheet, draw_area
from trajad_core.cases.drawings.case_charts import Timeline, draw_timeline
from trajad_core.cases.drawings.case_map import CaseMap, draw_map, draw_overview, sheet_of
from trajad_core.cases.drawings.rendering import render
from trajad_core.cases.drawings.sheet import TO_PRINT, TO_PRINT_SMALL
from trajad_core.cases.review.casebook import Case, Review
from trajad_core.cases.review.evidence import Evidence, evidence_of
from trajad_core.cases.review.queue import IS_LISTED, IS_REVIEWED, IS_SET_ASIDE, UNREVIEWED
from trajad_core.cases.review.verdicts import ANOMALY, UNSURE, VERDICTS

MOST_CASE_PAGES = 100
LEAST_CLOSE_UP = 3  # magnification; the close-up is printed at half the width


@dataclass(frozen=True)
class Cover:
    data_name: str
    origin: str = ""  # a sentence on the data, such as that it is simulated
    title: str = ""  # the analyst's own, like the summary
    summary: str = ""


def html_report(
    review: Review, cases: pl.DataFrame, cover: Cover, settings: Mapping[str, Mapping[str, Any]]
) -> str:
    """A report on these rows of `review.cases`. All are listed, and the gravest get a page each."""
    # As in the brief, so that a number means one case to everyone. Those without a rank follow.
    after_the_ranks = pl.lit(review.cases["rank"].max() or 0) + pl.col("rank").is_null().cum_sum()
    cases = cases.with_columns(number=pl.coalesce("rank", after_the_ranks)).with_row_index("order")
    gravest = cases.sort(
        pl.col("verdict").ne_missing(ANOMALY), pl.col("verdict").ne_missing(UNSURE), maintain_order=True
    )
    detailed = gravest.head(MOST_CASE_PAGES).sort("order").to_dicts()
    pages = [_page(*held) for case in detailed if (held := review.round(case))]
    areas = [
        (case, draw_area(review, case, area_sheet(case), TO_PRINT)) for case in detailed if case["outline"]
    ]
    listed = review.cases.filter(IS_LISTED | pl.col("case_id").is_in(cases["case_id"].implode()))
    verdicts = listed.select(pl.when(IS_REVIEWED).then("verdict").otherwise(pl.lit(UNREVIEWED))).to_series()
    timed = review.book.traffic.timed
    return render(
        "report.html",
        cover=cover,
        made=datetime.now(UTC),
        version=version("trajad"),
        timed=timed,
        scored=review.model is not None,
        extent=review.book.extent,
        voyage_count=len(review.voyages),
        set_aside=review.cases.filter(IS_SET_ASIDE)["set_aside"].value_counts(sort=True).rows(),
        advice=review.advice,
        cases=(cases.sort("start", "number") if timed else cases).to_dicts(),
        tally={name: int((verdicts == name).sum()) for name in (*VERDICTS, UNREVIEWED)},
        listed_count=len(listed),
        overview=draw_overview(review, detailed, TO_PRINT) if detailed else None,
        pages=pages,
        areas=areas,
        with_page={evidence.case["number"] for evidence, *_ in pages} | {case["number"] for case, _ in areas},
        settings=settings,
    )


def _page(review: Review, case: Case) -> tuple[Evidence, CaseMap, CaseMap | None, Timeline | None]:
    evidence = evidence_of(review, case)
    whole, close = sheet_of(evidence), sheet_of(evidence.close_up())
    needs_close_up = close.units_per_deg >= LEAST_CLOSE_UP * whole.units_per_deg  # paper cannot be zoomed
    return (
        evidence,
        draw_map(review, evidence, whole, TO_PRINT),
        draw_map(review, evidence, close, TO_PRINT_SMALL) if needs_close_up else None,
        draw_timeline(evidence) if evidence.track.timed else None,
    )
