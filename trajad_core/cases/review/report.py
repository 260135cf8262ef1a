"""One HTML file that hands a review over: no script, no outside link, and one printed page per case."""

from dataclasses import asdict
from importlib.metadata import version
from typing import Any

import polars as pl

from trajad_core.ais.options import Segmentation
from trajad_core.cases.drawings.case_charts import Timeline, draw_timeline
from trajad_core.cases.drawings.case_map import TO_PRINT, CaseMap, draw_map, draw_overview
from trajad_core.cases.drawings.rendering import render
from trajad_core.cases.review.evidence import Case, Evidence, Review
from trajad_core.cases.review.queue import IS_EVENT, UNREVIEWED
from trajad_core.cases.review.verdicts import ANOMALY, UNSURE, VERDICTS
from trajad_core.detectors import catalogue
from trajad_core.events.settings import EventSettings
from trajad_core.model.model import Model
from trajad_core.workspace.database import now
from trajad_core.workspace.store import DatasetEntry

MOST_CASE_PAGES = 100
LEAST_CLOSE_UP = 3  # magnification; the close-up is printed at half the width


def html_report(
    review: Review,
    cases: pl.DataFrame,
    data: DatasetEntry,
    model_name: str = "",
    event_settings: EventSettings | None = None,
) -> str:
    """A report on these rows of `review.cases`. All are listed, and the gravest get a page each."""
    cases = cases.with_row_index("number", 1)
    gravest = cases.sort(
        pl.col("verdict").ne_missing(ANOMALY), pl.col("verdict").ne_missing(UNSURE), maintain_order=True
    )
    detailed = gravest.head(MOST_CASE_PAGES).sort("number").to_dicts()
    verdicts = cases["verdict"].fill_null(UNREVIEWED)
    return render(
        "report.html",
        data=data,
        made=now(),
        version=version("trajad"),
        timed=review.book.traffic.timed,
        scored=review.model is not None,
        cases=cases.to_dicts(),
        event_count=len(cases.filter(IS_EVENT)),
        tally={name: int((verdicts == name).sum()) for name in (*VERDICTS, UNREVIEWED)},
        overview=draw_overview(review, detailed) if detailed else None,
        pages=[_page(review, case) for case in detailed],
        with_page={case["number"] for case in detailed},
        settings=_settings(review, data, model_name, event_settings),
    )


def _page(review: Review, case: Case) -> tuple[Evidence, CaseMap, CaseMap | None, Timeline | None]:
    evidence = review.evidence(case)
    whole = draw_map(review, evidence, TO_PRINT)
    # Paper cannot be zoomed.
    close_up = draw_map(review, evidence, TO_PRINT, close_up=True) if whole.odd else None
    if close_up and close_up.backdrop.sheet.units_per_nm < LEAST_CLOSE_UP * whole.backdrop.sheet.units_per_nm:
        close_up = None
    return evidence, whole, close_up, draw_timeline(evidence) if evidence.track.timed else None


def _settings(
    review: Review, data: DatasetEntry, model_name: str, event_settings: EventSettings | None
) -> dict[str, dict[str, Any]]:
    """Everything that decides the result, under headings."""
    summary, options = review.book.traffic.summary, dict(data.options)
    segmentation = options.pop("segmentation", None) or Segmentation().to_dict()
    sections = {
        "Data": {
            "files": ", ".join(summary.files),
            "rows read": f"{summary.rows_read:,}",
            **{name: f"{count:,}" for name, count in data.counts.items()},
            **{name: value for name, value in options.items() if value},
        },
        "Segmentation": segmentation,
        "Model": _model_settings(review.model, model_name) if review.model else {},
        "Warning": {"model": advice} if (advice := review.retrain_advice) else {},
        "Events": asdict(event_settings) if event_settings and summary.timed else {},
        "Zones": {"names": ", ".join(zone.name for zone in review.zones)} if review.zones else {},
    }
    return {heading: values for heading, values in sections.items() if values}


def _model_settings(model: Model, name: str) -> dict[str, Any]:
    chosen = model.settings
    return {
        "name": name,
        "detectors": ", ".join(chosen.detectors),
        **(asdict(chosen.encoding) if chosen.reads("vectors") else {}),
        **({"dims": chosen.encoding.dims} if chosen.reads("points") else {}),
        **({"auto-encoder depth": chosen.ae_depth} if "ae" in chosen.detectors else {}),
        "seed": chosen.seed,
        "random tracks": chosen.random_count,
        "trained on": f"{len(model.calibrations[model.chosen].real):,} trajectories",
        "ranked by": catalogue.title(model.chosen),
        "threshold": f"{model.threshold():.9g}",
    }
