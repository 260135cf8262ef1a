"""Handing a review over: as a table for a spreadsheet or a GIS, or as one HTML report.

The report has no script and no outside link, and one printed page per case.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

import polars as pl
import polars.selectors as cs

from trajad_core.ais.options import SEGMENTATION, Segmentation
from trajad_core.cases.drawings.area import area_sheet, draw_area
from trajad_core.cases.drawings.case_map import CaseMap, draw_map, draw_overview, sheet_of
from trajad_core.cases.drawings.rendering import render
from trajad_core.cases.drawings.sheet import TO_PRINT, TO_PRINT_SMALL
from trajad_core.cases.drawings.timeline import Timeline, draw_timeline
from trajad_core.cases.listing import shapes
from trajad_core.cases.review.casebook import Case, Review
from trajad_core.cases.review.evidence import Evidence, evidence_of
from trajad_core.cases.review.queue import IS_LISTED, IS_REVIEWED, IS_SET_ASIDE, UNREVIEWED
from trajad_core.cases.review.verdicts import ANOMALY, TRAJECTORY, UNSURE, VERDICTS
from trajad_core.cases.routine import ODD_TRACK
from trajad_core.detectors import catalogue
from trajad_core.events.settings import GROUPS
from trajad_core.features.choices import DPDS, REPRESENTATIONS
from trajad_core.model.model import Model
from trajad_core.services.findings import event_settings
from trajad_core.services.opened import Data, workspace
from trajad_core.services.reviewing import review_of
from trajad_core.shapes import lines_of
from trajad_core.tables import table_bytes
from trajad_core.waters.zones import ROLES

MOST_CASE_PAGES = 100
LEAST_CLOSE_UP = 3  # magnification; the close-up is printed at half the width

LEADING_KIND = pl.col("kinds").list.first().replace(ODD_TRACK, TRAJECTORY).fill_null(TRAJECTORY)
HAS_TRACK = pl.col("row").is_not_null() & pl.col("trajectory_ids").list.contains(pl.col("trajectory_id"))


def make_report(
    data: Data,
    model_id: str | None = None,
    detector: str | None = None,
    *,
    title: str = "",
    summary: str = "",
    case_ids: Sequence[str] | None = None,
) -> str:
    """The text of one HTML file on the cases of a data set, with the verdicts and notes saved now.

    Args:
        data: from `open_data`.
        model_id: a saved model, whose odd tracks are then cases too.
        detector: one of that model's, by default the one saved with it.
        title, summary: the analyst's own, for the first page.
        case_ids: the cases, in order. By default all that are reviewed or not set aside, by rank.
    """
    review, entry = review_of(data, model_id, detector), workspace().dataset(data.id)
    if case_ids is None:
        cases = review.cases.filter(IS_LISTED)
    else:
        wanted = pl.DataFrame({"case_id": case_ids}, {"case_id": pl.String})
        cases = wanted.join(review.cases, "case_id", maintain_order="left")
    cover = Cover(entry.label, entry.origin, title.strip(), summary.strip())
    return html_report(review, cases, cover, _settings(data, review, model_id))


def _settings(data: Data, review: Review, model_id: str | None) -> dict[str, dict[str, Any]]:
    """Everything that decides the result, under headings."""
    entry, summary = workspace().dataset(data.id), data.traffic.summary
    options = dict(entry.options)
    segmentation = Segmentation.from_dict(options.pop("segmentation", None) or {}).to_dict()
    thresholds = event_settings(data.id)
    sections = {
        "Data": {
            "files": ", ".join(summary.files),
            "rows read": f"{summary.rows_read:,}",
            **{name: f"{count:,}" for name, count in entry.counts.items()},
            **{name.replace("_", " "): value for name, value in options.items() if value},
        },
        "Splitting into trajectories": {
            label: segmentation[name] for name, (label, _) in SEGMENTATION.items()
        },
        "Model": _model_settings(review.model, model_id) if review.model and model_id else {},
        **{
            group: {each.label: getattr(thresholds, each.name) for each in its}
            for group, its in GROUPS.items()
            if summary.timed
        },
        "Zones": {label: ", ".join(names) for label, names in _zone_names(review).items() if names},
    }
    return {heading: values for heading, values in sections.items() if values}


def _zone_names(review: Review) -> dict[str, list[str]]:
    """By role. A chart has hundreds, so those are counted."""
    names = {}
    for role, label in ROLES.items():
        zones = [zone for zone in review.zones if zone.role == role and not zone.is_only_drawn]
        names[label] = list(dict.fromkeys(zone.name for zone in zones if not zone.chart))
        names[label] += [f"{count:,} from a chart"] if (count := sum(bool(x.chart) for x in zones)) else []
    return names


def _model_settings(model: Model, model_id: str) -> dict[str, Any]:
    chosen, encoding = model.settings, model.settings.encoding
    vectors = {
        "diagnostic points": DPDS[encoding.dpd][0],
        "representation": REPRESENTATIONS[encoding.representation][0],
        "K": encoding.k,
        "σ": encoding.sigma,
    }
    return {
        "name": workspace().model(model_id).name,
        "detectors": ", ".join(map(catalogue.title, chosen.detectors)),
        **(vectors if chosen.reads("vectors") else {}),
        **({"dimensions": encoding.dims} if chosen.reads("points") or chosen.reads("vectors") else {}),
        **({"auto-encoder depth": chosen.ae_depth} if "ae" in chosen.detectors else {}),
        "seed": chosen.seed,
        "random tracks": chosen.random_count,
        "trained on": f"{len(model.calibrations[model.chosen].real):,} trajectories",
        "ranked by": catalogue.title(model.chosen),
        "threshold": f"{model.threshold():.9g}",
    }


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


def export_cases(review: Review, cases: pl.DataFrame, format: str, source: str) -> bytes:
    """Rows of `review.cases` as "csv", "geojson" or "gpkg". `source` names the data set in every row."""
    trajectories, model = review.book.trajectories, review.model
    is_voyage = (LEADING_KIND == TRAJECTORY) & pl.col("row").is_not_null()
    is_episode = pl.col("is_case") | pl.col("flagged")
    table = cases.select(
        LEADING_KIND.alias("kind"),
        *("trajectory_id", "mmsi", "name", "ship_type"),
        start=pl.when(is_voyage).then("voyage_start").otherwise("start"),
        end=pl.when(is_voyage).then("voyage_end").otherwise("end"),
        **{name: pl.when(HAS_TRACK).then(name) for name in ("score", "p_value")},
        flagged=is_episode,
        reason="sentence",
        odd_start=pl.when(is_episode).then("start"),
        odd_end=pl.when(is_episode).then("end"),
        **{name: name for name in ("verdict", "note", "outside_share", "other_mmsi", "zone", "lat", "lon")},
        detector=pl.when(HAS_TRACK).then(pl.lit(model.chosen if model else None, pl.String)),
        threshold=pl.when(HAS_TRACK).then(pl.lit(model.threshold() if model else None, pl.Float64)),
        data_set=pl.lit(source),
        **{name: name for name in ("rank", "case_id", "count", "set_aside")},
        **{name: pl.col(name).list.join(",") for name in ("kinds", "ships")},
        **{name: name for name in ("author", "withdrawn", "incident")},
    )
    if not trajectories.timed:
        table = table.with_columns(pl.when(False).then(cs.datetime()).name.keep())
    if format == "csv":
        return table_bytes(table, format)

    as_line = cases.select(HAS_TRACK).to_series().to_numpy()
    geometry = shapes(cases)
    if as_line.any():
        geometry[as_line] = lines_of(trajectories.take(cases["row"].filter(as_line).to_numpy()))
    return table_bytes(table, format, geometry)
